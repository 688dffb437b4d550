//! One walk through the imports: finds the document that each import means, reads it, and reports what is amiss.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use baton_model::{
    diagnostic::Diagnostics,
    location::LIBRARY,
    nesting,
    wsdl::{Definitions, Reference, Schema, ns},
};
use baton_xml::{QName, SourceNode};

use super::{Importer, embedded_schemas, is_schema, is_wsdl};
use crate::bpel::dialect::{BUILT_IN, Dialect, Standard};

/// How many imports and includes one process may lead to.
const MOST_REFERENCES: usize = 20_000;

/// An element that refers to another document.
struct Import {
    origin: SourceNode,
    /// The namespace that it asks for; for `include` and `redefine`, that of the schema it stands in.
    namespace: String,
}

impl Import {
    fn location(&self) -> Option<&str> {
        let node = &self.origin.node;
        node.token("location").or_else(|| node.token("schemaLocation")).filter(|location| !location.is_empty())
    }

    /// Its location can mean only one file, so no other stands in for that.
    fn names_library(&self) -> bool {
        self.location().is_some_and(|location| location.starts_with(LIBRARY))
    }

    fn is_in_schema(&self) -> bool {
        self.origin.node.namespace() == ns::XSD
    }

    fn is_inclusion(&self) -> bool {
        self.origin.node.local_name() != "import"
    }

    fn wants_schema(&self) -> bool {
        self.is_in_schema() || self.origin.node.token("importType") == Some(ns::XSD)
    }
}

pub(super) struct Loader<'a, 'b> {
    pub importer: &'a Importer<'b>,
    diagnostics: &'a mut Diagnostics,
    pub definitions: Definitions,
    pub dialect: &'static dyn Dialect,
    pub expects_imports: bool,
    located: VecDeque<Import>,
    /// Followed last, since a document found by location may supply the namespace.
    unlocated: VecDeque<Import>,
    /// Documents already read, by content, so that two copies of one file are one document.
    seen: HashSet<(Option<usize>, String)>,
    schema_namespaces: HashSet<String>,
    followed: usize,
}

impl<'a, 'b> Loader<'a, 'b> {
    pub fn new(importer: &'a Importer<'b>, diagnostics: &'a mut Diagnostics) -> Self {
        Self {
            importer,
            diagnostics,
            definitions: Definitions::default(),
            dialect: &Standard,
            expects_imports: true,
            located: VecDeque::new(),
            unlocated: VecDeque::new(),
            seen: HashSet::new(),
            schema_namespaces: HashSet::new(),
            followed: 0,
        }
    }

    pub fn follow_all(&mut self) {
        while let Some(import) = self.located.pop_front().or_else(|| self.unlocated.pop_front()) {
            self.followed += 1;
            if self.followed.max(self.definitions.references.len()) > MOST_REFERENCES {
                let message = format!("the process leads to more than {MOST_REFERENCES} imports; remove repeated ones");
                return self.error(&import, "import", message);
            }
            self.follow(&import);
        }
    }

    /// Reads the file that defines a name, if the imports did not lead to it.
    pub fn supply(&mut self, name: &QName, used_at: SourceNode) {
        if self.definitions.defines(name) {
            return;
        }
        let Some(document) = self.importer.index(&used_at.file).and_then(|index| index.by_name.get(name)) else {
            return;
        };
        if self.read(document, "") {
            let message = format!("`{name}` is defined in `{}`, which is not imported; add an <import>", document.file);
            if self.expects_imports && !document.file.starts_with(BUILT_IN) {
                self.diagnostics.warning(&used_at.file, used_at.node.position(), "import", message);
            }
            self.follow_all();
        }
    }

    pub fn follow_later(&mut self, origin: SourceNode, schema_namespace: &str) {
        let is_import = origin.node.local_name() == "import";
        let namespace = if is_import { origin.node.token("namespace").unwrap_or_default() } else { schema_namespace };
        let import = Import { namespace: namespace.to_owned(), origin };
        if self.path_of(&import).is_some() { self.located.push_back(import) } else { self.unlocated.push_back(import) }
    }

    /// By its location, or else by what a catalog has for its namespace.
    fn path_of(&self, import: &Import) -> Option<Arc<str>> {
        let (bundle, from) = (self.importer.bundle, &*import.origin.file);
        if let Some((path, _)) = import.location().and_then(|location| bundle.resolve(from, location)) {
            return Some(path.into());
        } else if import.is_inclusion() || import.names_library() {
            return None;
        }
        let is_wanted = if import.wants_schema() { is_schema } else { is_wsdl };
        let fits = |path: &&str| *path != from && matches!(self.importer.parsed(path), Some(Ok(it)) if is_wanted(it));
        bundle.resolve_namespace(from, &import.namespace).into_iter().find(fits).map(Arc::from)
    }

    fn follow(&mut self, import: &Import) {
        let found = match self.path_of(import) {
            Some(path) => self.open(import, path).into_iter().collect(),
            None => self.search(import),
        };
        if !import.is_in_schema() && import.origin.node.namespace() != ns::WSDL {
            self.check_process_import(import, found.first());
        }
        for document in found {
            let reference = Reference { origin: import.origin.clone(), target: Arc::clone(&document.file) };
            self.definitions.references.push(reference);
            self.read(&document, if import.is_inclusion() { &import.namespace } else { "" });
        }
    }

    fn open(&mut self, import: &Import, file: Arc<str>) -> Option<SourceNode> {
        match self.importer.parsed(&file)? {
            Ok(root) if is_wsdl(root) || is_schema(root) => return Some(SourceNode { file, node: root.clone() }),
            Ok(root) => {
                let message = format!(
                    "`{file}` is neither WSDL 1.1 nor XML Schema: its root is <{}> in the namespace `{}`; import a \
                     document of one of those kinds",
                    root.local_name(),
                    root.namespace()
                );
                self.error(import, "SA00013", message);
            }
            Err(error) => self.diagnostics.error(&file, error.position, "malformedXml", error.message.as_str()),
        }
        None
    }

    /// Finds what an import means when its location is no help.
    fn search(&mut self, import: &Import) -> Vec<SourceNode> {
        let namespace = import.namespace.as_str();
        let lacking = import.location().and_then(|it| self.importer.bundle.lacking_in_library(&import.origin.file, it));
        if let Some(cause) = lacking.as_ref().filter(|_| import.names_library()) {
            self.error(import, "import", cause.clone());
            return Vec::new();
        }
        let candidates = self.candidates(import);
        if !candidates.is_empty() && candidates.iter().all(|document| document.file.starts_with(BUILT_IN)) {
            return candidates;
        }
        let wanted = import.location().map(file_name);
        let named: Vec<_> = candidates.iter().filter(|c| Some(file_name(&c.file)) == wanted).cloned().collect();
        let supplied = import.wants_schema() && self.schema_namespaces.contains(namespace);
        if named.is_empty() && (ns::is_well_known(namespace) || supplied && !import.is_inclusion()) {
            return Vec::new();
        }
        let found = if !named.is_empty() || import.is_inclusion() { named } else { candidates };
        let files = found.iter().take(5).map(|document| format!("`{}`", document.file)).collect::<Vec<_>>().join(", ");
        let content = |document: &SourceNode| self.importer.content(document);
        let is_clear = found.iter().all(|document| content(document) == content(&found[0]));
        match import.location() {
            // Without a location, an import asks for all that is known of a namespace.
            None if !found.is_empty() => {
                if !import.is_in_schema() {
                    self.warning(import, format!("the import of `{namespace}` has no location; using {files}"));
                }
                return found;
            }
            None => self.warning(import, format!("no file in the deployment defines the namespace `{namespace}`")),
            Some(location) if found.is_empty() => {
                let message = lacking.unwrap_or_else(|| {
                    format!(
                        "`{location}` is not in the deployment, and nothing is fetched from outside it; add the file"
                    )
                });
                // A schema may import what the process never uses; a name that it does use is reported there.
                if import.is_in_schema() {
                    self.warning(import, message)
                } else {
                    self.error(import, "import", message)
                }
            }
            Some(location) if is_clear => {
                self.warning(import, format!("`{location}` is not in the deployment; using `{}`", found[0].file));
                return found.into_iter().take(1).collect();
            }
            Some(location) => {
                let message = format!(
                    "`{location}` is not in the deployment, and could mean any of {files}; correct the location"
                );
                self.error(import, "import", message);
            }
        }
        Vec::new()
    }

    /// The other documents that could satisfy an import, going by namespace and kind.
    fn candidates(&self, import: &Import) -> Vec<SourceNode> {
        let Some(index) = self.importer.index(&import.origin.file) else { return Vec::new() };
        let defining = |namespace: &str| index.by_namespace.get(namespace).cloned().unwrap_or_default();
        let mut candidates = defining(&import.namespace);
        if import.is_inclusion() && !import.namespace.is_empty() {
            candidates.extend(defining(""));
        }
        candidates.retain(|document| document.file != import.origin.file);
        let fits = |document: &SourceNode| {
            is_schema(&document.node) == import.wants_schema()
                && (import.is_inclusion() || document.node.target_namespace() == import.namespace)
        };
        if import.is_inclusion() || candidates.iter().any(fits) {
            candidates.retain(fits);
        }
        candidates
    }

    fn check_process_import(&mut self, import: &Import, document: Option<&SourceNode>) {
        let node = &import.origin.node;
        let needed = document.map(|document| if is_wsdl(&document.node) { ns::WSDL } else { ns::XSD });
        match (node.token("importType"), needed) {
            (Some(given), Some(needed)) if given != needed => {
                let message = format!("importType is `{given}`, but the imported document needs `{needed}`; change it");
                self.error(import, "SA00013", message);
            }
            (Some(given), None) if given != ns::WSDL && given != ns::XSD => {
                let message = format!("importType `{given}` is not supported; use `{}` or `{}`", ns::WSDL, ns::XSD);
                self.error(import, "SA00013", message);
            }
            _ => {}
        }
        let Some(SourceNode { file, node: root }) = document else { return };
        let actual = root.target_namespace();
        // A stored process may have been deployed when its location led nowhere.
        if actual == import.namespace || self.path_of(import).is_none() || nesting::is_lifted() {
            return;
        }
        if import.namespace.is_empty() {
            let message = format!("the import names no namespace, but `{file}` has one; add namespace=\"{actual}\"");
            self.error(import, "SA00012", message);
        } else {
            let message = format!(
                "the import names the namespace `{}`, but the targetNamespace of `{file}` is `{actual}`; make them agree",
                import.namespace
            );
            self.error(import, "SA00011", message);
        }
    }

    /// Reads a document, and says whether it was new. A schema without a namespace takes `adopted`.
    pub fn read(&mut self, document: &SourceNode, adopted: &str) -> bool {
        let root = &document.node;
        let namespace = Some(root.target_namespace()).filter(|own| !own.is_empty()).unwrap_or(adopted);
        if !self.seen.insert((self.importer.content(document), namespace.to_owned())) {
            return false;
        }
        if is_schema(root) {
            self.read_schema(document.clone(), namespace);
            return true;
        }
        self.definitions.add_wsdl(document);
        for import in root.members_named("import") {
            self.follow_later(document.at(&import), "");
        }
        for schema in embedded_schemas(root) {
            self.read_schema(document.at(&schema), schema.target_namespace());
        }
        true
    }

    fn read_schema(&mut self, origin: SourceNode, namespace: &str) {
        for node in origin.node.members().filter(|node| matches!(node.local_name(), "import" | "include" | "redefine"))
        {
            self.follow_later(origin.at(&node), namespace);
        }
        if origin.node.members().any(|node| !matches!(node.local_name(), "import" | "annotation")) {
            self.schema_namespaces.insert(namespace.to_owned());
        }
        self.definitions.schemas.add(Schema { namespace: namespace.to_owned(), origin });
    }

    fn error(&mut self, import: &Import, code: &'static str, message: String) {
        let SourceNode { file, node } = &import.origin;
        if let Some(severity) = self.dialect.severity(code, node) {
            self.diagnostics.add(severity, file, node.position(), code, message);
        }
    }

    fn warning(&mut self, import: &Import, message: String) {
        self.diagnostics.warning(&import.origin.file, import.origin.node.position(), "import", message);
    }
}

/// The last segment of a path or URL, in lower case, since files move between systems that disagree on case.
fn file_name(location: &str) -> String {
    location.rsplit(['/', '\\', '=']).next().unwrap_or(location).to_lowercase()
}
