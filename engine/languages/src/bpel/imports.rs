//! Follows a process's imports through the files of its deployment (rules SA00011 to SA00013).
//!
//! Nothing is ever fetched: a location that is absent, stale or a URL is looked for by namespace and file name, among
//! the files of the deployment or library that has the import. Each file is parsed once and read once per process, so
//! cycles end.

mod loader;
mod unimported;

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use baton_model::{
    bundle::Bundle,
    diagnostic::Diagnostics,
    location::library_of,
    wsdl::{Definitions, ns},
};
use baton_xml::{Document, Node, ParseError, QName, SourceError, SourceNode, schema::Schemas};
use loader::Loader;

use super::document::{Edition, ProcessDocument};

/// The attributes by which a process refers to what WSDL and XML Schema define.
const NAMING_ATTRIBUTES: [&str; 9] = [
    "partnerLinkType",
    "portType",
    "messageType",
    "element",
    "type",
    "faultMessageType",
    "faultElement",
    "property",
    "properties",
];

/// The WSDL and XML Schema files of one deployment and its libraries, shared by its processes.
pub struct Importer<'b> {
    bundle: &'b Bundle,
    files: BTreeMap<&'b str, OnceCell<Result<Node, ParseError>>>,
    /// A number for each path, which files with the same bytes share.
    contents: HashMap<&'b str, usize>,
    /// For each library, and under `None` for the deployment's own files.
    indexes: BTreeMap<Option<&'b str>, OnceCell<Index>>,
}

/// What documents define, themselves or in an embedded schema.
#[derive(Default)]
struct Index {
    by_namespace: HashMap<Arc<str>, Vec<SourceNode>>,
    /// The first to define each name.
    by_name: HashMap<QName, SourceNode>,
}

impl<'b> Importer<'b> {
    pub fn new(bundle: &'b Bundle) -> Self {
        let files = bundle.files().map(|(path, _)| (path, OnceCell::new())).collect();
        let mut numbers = HashMap::new();
        let numbered = bundle.files().enumerate();
        let contents =
            numbered.map(|(number, (path, bytes))| (path, *numbers.entry(bytes).or_insert(number))).collect();
        let indexes = bundle.files().map(|(path, _)| (library_of(path), OnceCell::new())).collect();
        Self { bundle, files, contents, indexes }
    }

    /// What a process imports, directly or through other documents. A name that it uses without importing it
    /// is taken, with a warning, from a file of the deployment that defines it.
    pub fn definitions(&self, process: &ProcessDocument, diagnostics: &mut Diagnostics) -> Definitions {
        let mut loader = Loader::new(self, diagnostics);
        loader.dialect = process.dialect;
        loader.expects_imports = process.edition != Edition::Bpel4ws;
        for import in process.root.members_named("import") {
            loader.follow_later(process.origin(&import), "");
        }
        loader.follow_all();
        for node in process.constructs() {
            for name in NAMING_ATTRIBUTES.iter().flat_map(|attribute| node.qnames(attribute)) {
                loader.supply(&name, process.origin(node));
            }
        }
        if process.edition == Edition::Bpel4ws {
            loader.supply_without_imports(process);
        }
        process.dialect.amend(&mut loader.definitions);
        loader.definitions
    }

    /// What every WSDL file in the deployment defines. A deployment descriptor may name a service whose file no
    /// process imports.
    pub fn all_definitions(&self) -> Definitions {
        let mut unreported = Diagnostics::default();
        let mut loader = Loader::new(self, &mut unreported);
        for document in self.documents(None).filter(|document| is_wsdl(&document.node)) {
            loader.read(&document, "");
        }
        loader.follow_all();
        loader.definitions
    }

    /// What one WSDL file defines and imports. The error goes after the file's name.
    pub fn wsdl(&self, path: &str, diagnostics: &mut Diagnostics) -> Result<Definitions, String> {
        let node = match self.parsed(path) {
            Some(Ok(root)) if is_wsdl(root) => root.clone(),
            Some(Err(error)) => return Err(format!("is not XML: {error}")),
            _ => return Err("is not WSDL 1.1, whose root is <definitions>".to_owned()),
        };
        Ok(self.read([&SourceNode { file: path.into(), node }], diagnostics))
    }

    /// What some WSDL files or schemas define and import.
    pub fn read<'d>(
        &self,
        documents: impl IntoIterator<Item = &'d SourceNode>,
        diagnostics: &mut Diagnostics,
    ) -> Definitions {
        let mut loader = Loader::new(self, diagnostics);
        for document in documents {
            loader.read(document, "");
        }
        loader.follow_all();
        loader.definitions
    }

    fn parsed(&self, path: &str) -> Option<&Result<Node, ParseError>> {
        let bytes = self.bundle.get(path)?;
        Some(self.files.get(path)?.get_or_init(|| Document::parse(bytes).map(|document| document.root_element())))
    }

    fn documents(&self, library: Option<&str>) -> impl Iterator<Item = SourceNode> {
        let candidates = self.files.keys().filter(move |path| library_of(path) == library).filter(|path| {
            let extension = path.rsplit('.').next().unwrap_or_default();
            ["wsdl", "xsd", "xml"].iter().any(|known| known.eq_ignore_ascii_case(extension))
        });
        let parsed = candidates.filter_map(|path| {
            Some(SourceNode { file: (*path).into(), node: self.parsed(path)?.as_ref().ok()?.clone() })
        });
        parsed.filter(|document| is_wsdl(&document.node) || is_schema(&document.node))
    }

    /// Of the deployment or library that a file is in.
    fn index(&self, around: &str) -> Option<&Index> {
        let (library, index) = self.indexes.iter().find(|(library, _)| **library == library_of(around))?;
        Some(index.get_or_init(|| {
            let mut index = Index::default();
            for document in self.documents(*library) {
                for root in embedded_schemas(&document.node).chain([document.node.clone()]) {
                    let namespace: Arc<str> = root.target_namespace().into();
                    for local in root.elements().filter_map(|node| node.token("name").map(Arc::<str>::from)) {
                        index.by_name.entry(QName::new(namespace.clone(), local)).or_insert_with(|| document.clone());
                    }
                    let defining = index.by_namespace.entry(namespace).or_default();
                    if defining.last().is_none_or(|last| last.file != document.file) {
                        defining.push(document.clone());
                    }
                }
            }
            index
        }))
    }

    fn content(&self, document: &SourceNode) -> Option<usize> {
        self.contents.get(&*document.file).copied()
    }
}

/// All the schemas that were read, ready for validation.
pub fn compile_schemas(definitions: &Definitions, bundle: &Bundle) -> Result<Schemas, SourceError> {
    let (references, roots) = (&definitions.references, &definitions.schemas.roots);
    let is_included = |origin: &SourceNode| {
        references.iter().any(|it| it.target == origin.file && it.origin.node.local_name() != "import")
    };
    let listed: Vec<_> = roots.iter().map(|it| &it.origin).filter(|it| !is_included(it)).cloned().collect();
    Schemas::compile(&listed, &mut |from, location| {
        let mut written = references.iter().filter(|it| &*it.origin.file == from);
        let target = &written.find(|it| it.origin.node.token("schemaLocation") == Some(location))?.target;
        let content = bundle.get(target);
        Some(roots.iter().find(|root| bundle.get(&root.origin.file) == content)?.origin.clone())
    })
}

fn is_wsdl(root: &Node) -> bool {
    root.is(ns::WSDL, "definitions")
}

fn is_schema(root: &Node) -> bool {
    root.is(ns::XSD, "schema")
}

fn embedded_schemas(root: &Node) -> impl Iterator<Item = Node> + use<> {
    root.members_named("types").flat_map(|types| types.elements()).filter(is_schema)
}
