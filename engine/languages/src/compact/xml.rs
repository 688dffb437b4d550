//! The stylesheets, queries and schemas that a process refers to.
//!
//! Every file that is read is recorded, so that the process can be compiled again from those files alone.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostics, nearest},
    jq::Mappings,
};
use baton_xml::{
    Document, Resolver, SourceError, SourceNode, XSD_NAMESPACE, schema::Schemas, xquery::XQuery, xslt::Stylesheet,
};
use bytes::Bytes;

use super::schema::Schema;
use crate::{json_schema::JsonSchema, query::Loader, untyped};

pub struct Files<'a> {
    pub bundle: &'a Bundle,
    /// The process's own file.
    from: &'a str,
    read: Bundle,
    stylesheets: HashMap<String, Result<Arc<Stylesheet>, String>>,
    queries: HashMap<&'a str, Result<Arc<XQuery>, SourceError>>,
    schemas: HashMap<String, Result<Schema, String>>,
    /// What is wrong with the query that was last asked for, to be reported in that file.
    pub broken_query: Option<SourceError>,
}

impl Mappings for Files<'_> {
    fn stylesheet(&mut self, location: &str) -> Result<Arc<Stylesheet>, String> {
        let known = self.stylesheets.get(location).cloned();
        let stylesheet = known.unwrap_or_else(|| self.compile(location, Stylesheet::compile).map(Arc::new));
        self.stylesheets.insert(location.to_owned(), stylesheet.clone());
        stylesheet
    }

    fn query(&mut self, location: &str) -> Result<Arc<XQuery>, String> {
        let (path, _) = self.find(self.from, location)?;
        let mut loader = Loader::new(self.bundle);
        let query = self.queries.entry(path).or_insert_with(|| loader.file(path).map(Arc::new)).clone();
        self.note(loader.read.iter().map(|path| &**path));
        self.broken_query = query.as_ref().err().cloned();
        query.map_err(|error| error.to_string())
    }
}

impl<'a> Files<'a> {
    pub fn new(bundle: &'a Bundle, from: &'a str) -> Self {
        let (read, stylesheets, queries, schemas) = Default::default();
        Self { bundle, from, read, stylesheets, queries, schemas, broken_query: None }
    }

    pub fn report_warnings(&self, diagnostics: &mut Diagnostics) {
        self.stylesheets.values().flatten().for_each(|stylesheet| untyped::report(stylesheet, diagnostics));
    }

    /// The process's file and all that were read for it.
    pub fn into_sources(mut self) -> Option<Bundle> {
        self.read.insert(self.from, self.bundle.get(self.from)?.clone()).ok()?;
        Some(self.read)
    }

    /// Records files that were read in another way.
    pub fn note<'p>(&mut self, paths: impl IntoIterator<Item = &'p str>) {
        for (path, content) in paths.into_iter().filter_map(|path| Some((path, self.bundle.get(path)?))) {
            // It has been in a bundle under this path before.
            self.read.insert(path, content.clone()).ok();
        }
    }

    pub fn schema(&mut self, location: &str) -> Result<Schema, String> {
        let known = self.schemas.get(location).cloned();
        let schema = known.unwrap_or_else(|| self.compile_schema(location));
        self.schemas.insert(location.to_owned(), schema.clone());
        schema
    }

    fn compile_schema(&mut self, location: &str) -> Result<Schema, String> {
        let (path, content) = self.find(self.from, location)?;
        // Whatever the encoding, only white space and a byte-order mark come before the first sign.
        if content.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'<') {
            let mapped = self.mapped_by_namespace(path);
            let compile = |source: &SourceNode, resolve: &mut Resolver| {
                Schemas::compile(&Vec::from_iter([source.clone()].into_iter().chain(mapped)), resolve)
            };
            return self.compile(location, compile).map(Schema::Xml);
        }
        let (schema, paths) = JsonSchema::compile(self.bundle, path)?;
        for (path, content) in self.bundle.files().filter(|(path, _)| paths.contains(*path)) {
            self.read.insert(path, content.clone()).map_err(|error| error.to_string())?;
        }
        Ok(Schema::Json(Arc::new(schema)))
    }

    /// The schemas that a catalog gives for those imports of a schema, near or far, whose location leads nowhere.
    fn mapped_by_namespace(&mut self, main: &'a str) -> Vec<SourceNode> {
        let bundle = self.bundle;
        let schema = |path: &str| {
            let root = Document::parse(bundle.get(path)?).ok()?.root_element();
            root.is(XSD_NAMESPACE, "schema").then(|| SourceNode::new(path, root))
        };
        let (mut pending, mut seen, mut mapped) = (vec![main], HashSet::from([main]), Vec::new());
        while let Some(path) = pending.pop() {
            for reference in schema(path).into_iter().flat_map(|source| source.node.members()) {
                if let Some((next, _)) = reference.token("schemaLocation").and_then(|it| bundle.resolve(path, it)) {
                    pending.extend(seen.insert(next).then_some(next));
                } else if let Some(namespace) = reference.token("namespace") {
                    let mut found = bundle.resolve_namespace(path, namespace).into_iter();
                    let Some((next, source)) = found.find_map(|it| Some((it, schema(it)?))) else { continue };
                    pending.extend(seen.insert(next).then_some(next));
                    self.note([next]);
                    mapped.push(source);
                }
            }
        }
        mapped
    }

    fn compile<T>(
        &mut self,
        location: &str,
        compile: impl FnOnce(&SourceNode, &mut Resolver<'_>) -> Result<T, SourceError>,
    ) -> Result<T, String> {
        let source = self.open(self.from, location)?;
        let mut unreadable = None;
        let compiled =
            compile(&source, &mut |from, location| self.open(from, location).map_err(|e| unreadable = Some(e)).ok());
        compiled.map_err(|error| unreadable.map_or_else(|| error.to_string(), |cause| format!("{error} ({cause})")))
    }

    pub fn find(&self, from: &str, location: &str) -> Result<(&'a str, &'a Bytes), String> {
        self.bundle.resolve(from, location).ok_or_else(|| {
            if let Some(cause) = self.bundle.lacking_in_library(from, location) {
                return cause;
            }
            let near = nearest(location, self.bundle.files_of(None).map(|(path, _)| path));
            let hint = near.map_or("deploy it with the process".to_owned(), |near| format!("did you mean `{near}`?"));
            format!("the deployment has no file `{location}`, seen from {from}; {hint}")
        })
    }

    fn open(&mut self, from: &str, location: &str) -> Result<SourceNode, String> {
        let (path, content) = self.find(from, location)?;
        let document = Document::parse(content).map_err(|error| format!("{path}, {error}"))?;
        self.read.insert(path, content.clone()).map_err(|error| error.to_string())?;
        Ok(SourceNode::new(path, document.root_element()))
    }
}
