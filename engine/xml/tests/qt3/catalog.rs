//! Reads the suite's catalog, and sets up the environment of a case.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use baton_xml::xpath::Item;
use baton_xml::xquery::{Import, ImportKind, Input, Options, Source};
use baton_xml::{Document, Node, QName};

const NAMESPACE: &str = "http://www.w3.org/2010/09/qt-fots-catalog";

/// An element of the catalog or of a set, with the file that its paths are relative to.
#[derive(Clone)]
pub struct Entry {
    pub node: Node,
    file: Arc<Path>,
}

impl Entry {
    fn read(file: &Path) -> Self {
        let document = Document::parse(&std::fs::read(file).expect("a file of the catalog"));
        Self { node: document.expect("a well-formed catalog").root_element(), file: file.into() }
    }

    pub fn children(&self) -> impl Iterator<Item = Self> {
        self.node.elements().map(|node| Self { node, file: self.file.clone() })
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.node.is(NAMESPACE, name))
    }

    pub fn get(&self, attribute: &str) -> &str {
        self.node.attribute(attribute).unwrap_or_default()
    }

    fn path(&self) -> PathBuf {
        self.file.with_file_name(self.get("file"))
    }

    /// Its own text, or that of the file that it names.
    pub fn text(&self) -> Result<String, String> {
        match self.get("file") {
            "" => Ok(self.node.text()),
            file => std::fs::read_to_string(self.path()).map_err(|error| format!("cannot read {file}: {error}")),
        }
    }
}

pub struct Suite {
    catalog: Entry,
    pub cases: Vec<Case>,
    documents: Mutex<HashMap<PathBuf, Result<Node, String>>>,
}

pub struct Case {
    set: Entry,
    pub entry: Entry,
}

/// What a case is compiled and evaluated with.
pub struct Environment {
    pub options: Options,
    pub input: Input,
    /// The files that an import may ask for.
    imports: Vec<(ImportKind, Entry)>,
}

impl Suite {
    pub fn read(folder: &Path) -> Self {
        let catalog = Entry::read(&folder.join("catalog.xml"));
        let mut cases = Vec::new();
        for set in catalog.all("test-set").map(|set| Entry::read(&set.path())) {
            cases.extend(set.all("test-case").map(|entry| Case { set: set.clone(), entry }));
        }
        Self { catalog, cases, documents: Mutex::default() }
    }

    fn document(&self, source: &Entry) -> Result<Node, String> {
        let read = |path: &PathBuf| {
            let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
            Document::parse(&bytes).map(|document| document.node()).map_err(|error| error.to_string())
        };
        let mut documents = self.documents.lock().expect("no holder panics");
        let document = documents.entry(source.path()).or_insert_with_key(read);
        document.clone().map_err(|error| format!("cannot read {}: {error}", source.get("file")))
    }

    pub fn environment(&self, case: &Case, is_xpath: bool) -> Result<Environment, String> {
        let base_uri = format!("file://{}", case.set.file.display());
        let mut made = Environment {
            options: Options { base_uri: Some(base_uri), is_xpath, ..Options::default() },
            input: Input { now: Some(NOW.parse().expect("a time")), ..Input::default() },
            imports: case.entry.all("module").map(|module| (ImportKind::Module, module)).collect(),
        };
        for given in case.entry.all("environment") {
            let mut shared = case.set.all("environment").chain(self.catalog.all("environment"));
            let environment = match given.get("ref") {
                "" => given.clone(),
                name => shared.find(|it| it.get("name") == name).ok_or(format!("there is no environment {name}"))?,
            };
            environment.children().try_for_each(|part| self.add(&part, &mut made))?;
        }
        Ok(made)
    }

    fn add(&self, part: &Entry, to: &mut Environment) -> Result<(), String> {
        let uri = part.get("uri").to_owned();
        match part.node.local_name() {
            "namespace" => to.options.namespaces.push((part.get("prefix").to_owned(), uri)),
            "static-base-uri" => to.options.base_uri = Some(uri).filter(|uri| uri != "#UNDEFINED"),
            "schema" => to.imports.push((ImportKind::Schema, part.clone())),
            "collection" => {
                let documents = part.all("source").map(|source| self.document(&source)).collect::<Result<_, _>>()?;
                to.input.collections.push((uri, documents));
            }
            "param" => {
                let value = crate::judge::evaluate(part.get("select"), &Options::default(), Vec::new())?;
                to.bind(part, part.get("name"), value)?;
            }
            "source" if part.get("role").is_empty() => {
                // A case may expect the error of asking for a document that is not well-formed.
                to.input.documents.extend(self.document(part).map(|document| (absolute(part, &uri), document)));
            }
            "source" => {
                let document = self.document(part)?;
                to.input
                    .documents
                    .push((absolute(part, if uri.is_empty() { part.get("file") } else { &uri }), document.clone()));
                match part.get("role").strip_prefix('$') {
                    Some(name) => to.bind(part, name, vec![document.into()])?,
                    None => to.input.context = Some(document.into()),
                }
            }
            "description" | "created" | "modified" => {}
            other => return Err(format!("cannot set up <{other}>")),
        }
        Ok(())
    }
}

/// Any time will do, and a fixed one makes every run alike.
const NOW: &str = "2024-03-15T10:20:30.456Z";

fn absolute(at: &Entry, uri: &str) -> String {
    if uri.contains(':') { uri.to_owned() } else { format!("file://{}", at.file.with_file_name(uri).display()) }
}

impl Environment {
    fn bind(&mut self, part: &Entry, name: &str, value: Vec<Item>) -> Result<(), String> {
        let name = match name.contains(':') {
            true => part.node.resolve_qname(name).map_err(|error| error.to_string())?,
            false => QName::new("", name),
        };
        if part.get("declared") != "true" || self.options.is_xpath {
            self.options.variables.push(name.clone());
        }
        self.input.variables.push((name, value));
        Ok(())
    }

    pub fn resolve(&self, import: &Import<'_>) -> Vec<Source> {
        let found =
            self.imports.iter().filter(|(kind, file)| *kind == import.kind && file.get("uri") == import.namespace);
        found.filter_map(|(_, file)| Some(Source::new(file.get("file"), file.text().ok()?))).collect()
    }
}

impl Case {
    pub fn set(&self) -> &str {
        self.set.get("name")
    }

    pub fn name(&self) -> &str {
        self.entry.get("name")
    }

    pub fn query(&self) -> Result<String, String> {
        self.entry.all("test").next().ok_or("there is no query")?.text()
    }

    /// `language` is `XQ10` or `XP20`.
    pub fn applies_to(&self, language: &str) -> bool {
        // A set's dependencies come before its cases.
        let of_set = self.set.children().take_while(|child| child.node.local_name() != "test-case");
        let of_set = of_set.filter(|child| child.node.local_name() == "dependency");
        let mut specs = of_set.chain(self.entry.all("dependency")).filter(|it| it.get("type") == "spec");
        specs.all(|spec| spec.get("value").split(' ').any(|name| name.trim_end_matches('+') == language))
    }
}
