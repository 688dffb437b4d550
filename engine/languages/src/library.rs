//! Checks a library by itself, so that what is wrong in it is reported there and not in each process that imports it.

mod contracts;

use std::collections::{BTreeSet, HashSet};

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostic, Diagnostics, Position},
    library::{self, MANIFEST},
    location::LIBRARY,
    value::{JSON, Value},
    wsdl::ns,
};
use baton_xml::{Document, Node, SourceError, SourceNode, xslt::Stylesheet};
use bytes::Bytes;

use self::contracts::Contracts;
use crate::query::Loader;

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

    /// A file that another includes may lack what that one supplies, so it is compiled only as a part of it.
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
        let is_contract = |it: &&SourceNode| it.node.is(ns::XSD, "schema") || it.node.is(ns::WSDL, "definitions");
        let (mut contracts, mut modules) = (Contracts::new(self.bundle), HashSet::new());
        contracts.check(&Vec::from_iter(outer.iter().copied().filter(is_contract)), &mut self.diagnostics);
        // An inner one that has not been reached is in a circle.
        for document in outer.into_iter().chain(inner) {
            if is_stylesheet(&document.node) && !modules.contains(&*document.file) {
                modules.extend(self.stylesheet(document));
            } else if is_contract(&document)
                && referred.contains(&*document.file)
                && !contracts.read.contains(&*document.file)
            {
                contracts.check(&[document], &mut self.diagnostics);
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
}

fn is_stylesheet(root: &Node) -> bool {
    root.namespace() == XSLT || root.attribute_ns(XSLT, "version").is_some()
}
