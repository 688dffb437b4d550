//! Checks a library by itself, so that what is wrong in it is reported there and not in each process that imports it.

use std::collections::{BTreeSet, HashSet};

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostic, Diagnostics, Position, Severity},
    library::{self, MANIFEST},
    location::{LIBRARY, library_of},
    value::{JSON, Value},
    wsdl::{Definitions, ns},
};
use baton_xml::{Document, Node, SourceError, SourceNode, xslt::Stylesheet};
use bytes::Bytes;

use crate::{
    bpel::imports::{Importer, compile_schemas},
    query::Loader,
};

const XML_EXTENSIONS: [&str; 8] = ["xml", "xsd", "wsdl", "xsl", "xslt", "dvm", "xref", "bpel"];
const QUERY_EXTENSIONS: [&str; 4] = ["xq", "xqy", "xquery", "xqm"];
const XSLT: &str = "http://www.w3.org/1999/XSL/Transform";

/// A library without errors.
pub struct Checked {
    pub warnings: Vec<Diagnostic>,
    /// The names of the other libraries that it imports from.
    pub imports: BTreeSet<String>,
}

/// The bundle has the library, and those that it mentions. Diagnostics name its own files by their paths inside it.
pub fn check(bundle: &Bundle, name: &str) -> Result<Checked, Vec<Diagnostic>> {
    let top = format!("{LIBRARY}{name}/");
    let mut checker = Checker { bundle, name, diagnostics: Diagnostics::default() };
    if bundle.files_of(Some(name)).all(|(path, _)| path.strip_prefix(&top) == Some(MANIFEST)) {
        let message = "the library has no files; give it its schemas, WSDL, stylesheets, queries or value tables";
        checker.diagnostics.error(MANIFEST, Position::START, "emptyLibrary", message);
    }
    let documents = Vec::from_iter(bundle.files_of(Some(name)).filter_map(|(path, bytes)| checker.read(path, bytes)));
    checker.documents(&documents);

    let has_errors = checker.diagnostics.error_count() > 0;
    let mut found = checker.diagnostics.into_sorted();
    for diagnostic in &mut found {
        diagnostic.message = diagnostic.message.replace(&top, "");
        diagnostic.file = diagnostic.file.strip_prefix(&top).unwrap_or(&diagnostic.file).to_owned();
    }
    if has_errors { Err(found) } else { Ok(Checked { warnings: found, imports: library::imports(bundle, name) }) }
}

struct Checker<'a> {
    bundle: &'a Bundle,
    name: &'a str,
    diagnostics: Diagnostics,
}

impl Checker<'_> {
    /// Checks what one file can be checked for alone, and gives it if it is XML.
    fn read(&mut self, path: &str, content: &Bytes) -> Option<SourceNode> {
        let extension = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        if QUERY_EXTENSIONS.contains(&extension.as_str()) {
            if let Err(SourceError { file, position, message }) = Loader::new(self.bundle).check(path) {
                self.diagnostics.error(&file, position, "query", message);
            }
            return None;
        } else if extension == "json" {
            if let Err(error) = Value::received(Some(JSON), content.clone()) {
                let at = serde_json::from_slice::<serde_json::Value>(content).err();
                let position = at.map(|at| Position { line: at.line() as u32, column: at.column().max(1) as u32 });
                self.diagnostics.error(path, position.unwrap_or(Position::START), "malformedJson", error.to_string());
            }
            return None;
        }
        let root = match Document::parse(content) {
            Ok(document) => document.root_element(),
            Err(error) if XML_EXTENSIONS.contains(&extension.as_str()) => {
                self.diagnostics.error(path, error.position, "malformedXml", error.message);
                return None;
            }
            Err(_) => return None,
        };
        let expected = match extension.as_str() {
            "xsd" if !root.is(ns::XSD, "schema") => Some(("schema", ns::XSD)),
            "wsdl" if !root.is(ns::WSDL, "definitions") => Some(("definitions", ns::WSDL)),
            "xsl" | "xslt" if !is_stylesheet(&root) => Some(("stylesheet", XSLT)),
            _ => None,
        };
        if let Some((local, namespace)) = expected {
            let message = format!("expected <{local}> in the namespace `{namespace}`, found {}", root.name());
            self.diagnostics.error(path, root.position(), "unknownElement", message);
        } else if root.is(library::NAMESPACE, "library") {
            self.manifest(path, &root);
        } else if root.local_name() == "process" && (extension == "bpel" || root.namespace() == crate::NAMESPACE) {
            let message = "a library holds no processes; deploy this one by itself";
            self.diagnostics.error(path, root.position(), "unknownElement", message);
        } else if root.local_name() == "dvm" {
            self.value_table(path, &root);
        }
        Some(SourceNode::new(path, root))
    }

    fn manifest(&mut self, path: &str, root: &Node) {
        self.diagnostics.check_attributes(path, root, &["name"]);
        let (name, given) = (self.name, root.token("name").unwrap_or_default());
        let message = if path != format!("{LIBRARY}{name}/{MANIFEST}") {
            format!("expected <library> only in {MANIFEST} at the top of a library; deploy each library by itself")
        } else if given != name {
            format!("this names the library `{given}`, but it is deployed as `{name}`; make them agree")
        } else {
            return;
        };
        self.diagnostics.error(path, root.position(), "invalidName", message);
    }

    /// Oracle's domain value map.
    fn value_table(&mut self, path: &str, root: &Node) {
        let columns = root.listed("columns").count();
        for row in root.listed("rows") {
            let cells = row.members_named("cell").count();
            if cells != columns {
                let message = format!("expected a <cell> for each of the {columns} columns, found {cells}");
                self.diagnostics.error(path, row.position(), "invalidValue", message);
            }
        }
    }

    /// A file that another includes may lack what that one supplies, so it is compiled only as a part of it. That also
    /// spares compiling a large set of schemas once for each of them.
    fn documents(&mut self, documents: &[SourceNode]) {
        let referred = HashSet::<&str>::from_iter(documents.iter().flat_map(|document| {
            let references = document.node.descendants().filter(|node| node.is_element());
            let references = references.filter(|it| matches!(it.local_name(), "import" | "include" | "redefine"));
            references.filter_map(|node| {
                let location = ["schemaLocation", "location", "href"].iter().find_map(|name| node.token(name))?;
                Some(self.bundle.resolve(&document.file, location)?.0)
            })
        }));
        let (inner, outer): (Vec<_>, Vec<_>) = documents.iter().partition(|it| referred.contains(&*it.file));
        let (importer, mut done) = (Importer::new(self.bundle), HashSet::new());
        for document in outer.into_iter().chain(inner) {
            if done.contains(&*document.file) {
                continue;
            } else if is_stylesheet(&document.node) {
                done.extend(self.stylesheet(document));
            } else if document.node.is(ns::XSD, "schema") || document.node.is(ns::WSDL, "definitions") {
                let errors_before = self.diagnostics.error_count();
                let definitions = importer.read(document, &mut self.diagnostics);
                done.extend(definitions.files().into_iter().map(String::from));
                if self.diagnostics.error_count() == errors_before {
                    self.schemas(&definitions);
                    self.wsdl_names(&definitions);
                }
            }
        }
    }

    /// Gives the paths of the files that it is made of.
    fn stylesheet(&mut self, main: &SourceNode) -> Vec<String> {
        let (bundle, mut read, mut lacking) = (self.bundle, Vec::new(), None);
        let compiled = Stylesheet::compile(main, &mut |from, location| {
            let Some((path, content)) = bundle.resolve(from, location) else {
                lacking = bundle.lacking_in_library(from, location);
                return None;
            };
            read.push(path.to_owned());
            Some(SourceNode::new(path, Document::parse(content).ok()?.root_element()))
        });
        compiled.iter().for_each(|stylesheet| crate::untyped::report(stylesheet, &mut self.diagnostics));
        if let Err(SourceError { file, position, message }) = compiled {
            let message = lacking.map_or_else(|| message.clone(), |cause| format!("{message} ({cause})"));
            self.diagnostics.error(&file, position, "stylesheet", message);
        }
        read
    }

    fn schemas(&mut self, definitions: &Definitions) {
        let Err(SourceError { file, position, message }) = compile_schemas(definitions, self.bundle) else { return };
        // Such a schema describes a service well enough, though nothing can be validated against it.
        let roots = &definitions.schemas.roots;
        let is_presumed = |namespace: &str| {
            ns::is_well_known(namespace)
                && namespace != baton_xml::XML_NAMESPACE
                && roots.iter().all(|root| root.namespace != namespace)
        };
        let mut imports = roots.iter().flat_map(|root| root.origin.node.members_named("import"));
        let presumes = imports.any(|import| import.token("namespace").is_some_and(is_presumed));
        let severity = if presumes { Severity::Warning } else { Severity::Error };
        self.diagnostics.add(severity, &file, position, "invalidSchema", message);
    }

    /// What the messages and operations of its WSDL refer to must be defined.
    fn wsdl_names(&mut self, definitions: &Definitions) {
        for document in definitions.documents.iter().filter(|it| library_of(&it.file) == Some(self.name)) {
            for node in document.node.descendants().filter(|node| node.is_element() && node.namespace() == ns::WSDL) {
                let names = ["element", "type", "message"].iter().flat_map(|attribute| node.qnames(attribute));
                for name in names.filter(|name| !definitions.defines(name) && !ns::is_well_known(&name.namespace)) {
                    let message =
                        format!("nothing that this file imports defines `{name}`; correct it, or add an import");
                    self.diagnostics.error(&document.file, node.position(), "SA00010", message);
                }
            }
        }
    }
}

fn is_stylesheet(root: &Node) -> bool {
    root.namespace() == XSLT || root.attribute_ns(XSLT, "version").is_some()
}
