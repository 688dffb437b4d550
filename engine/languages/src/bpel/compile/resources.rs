//! Stylesheets and schemas, each compiled once and only if the process uses it.

use std::{collections::HashMap, sync::Arc};

use baton_xml::{Document, Node, SourceError, SourceNode, schema::Schemas, xslt::Stylesheet};

use super::Compiler;

type Compiled = Arc<Result<Stylesheet, SourceError>>;

#[derive(Default)]
pub(super) struct Resources {
    stylesheets: HashMap<String, Compiled>,
    schemas: Option<Result<Schemas, SourceError>>,
}

impl Compiler<'_> {
    /// The standard gives a missing or broken stylesheet a fault, so neither stops the deployment.
    pub(super) fn stylesheet(&mut self, at: &Node, location: &str) -> Option<Compiled> {
        let Some(file) = self.find_stylesheet(at, location) else {
            let message =
                format!("`{location}` is not in the deployment, so this throws xsltStylesheetNotFound; add it");
            self.warning(at, "stylesheet", message);
            return None;
        };
        if let Some(known) = self.resources.stylesheets.get(&file) {
            return Some(Arc::clone(known));
        }
        let bundle = self.unit.bundle;
        let mut open = |file: &str, content: &[u8]| {
            self.files.insert(file.into());
            let parsed = Document::parse(content).map(|document| SourceNode::new(file, document.root_element()));
            parsed.map_err(|error| SourceError { file: file.into(), position: error.position, message: error.message })
        };
        let compiled = open(&file, bundle.get(&file)?).and_then(|main| {
            let resolve = &mut |from: &str, location: &str| {
                bundle.resolve(from, location).and_then(|(file, content)| open(file, content).ok())
            };
            Stylesheet::compile(&main, resolve)
        });
        if let Err(SourceError { file, position, message }) = &compiled {
            let message = format!("{message}; as it is, this stylesheet throws subLanguageExecutionFault");
            self.diagnostics.warning(file, *position, "stylesheet", message);
        }
        Some(Arc::clone(self.resources.stylesheets.entry(file).or_insert(Arc::new(compiled))))
    }

    /// Other engines write locations such as `urn:stylesheets:a.xsl`, so a file name that is unique will do.
    fn find_stylesheet(&mut self, at: &Node, location: &str) -> Option<String> {
        let bundle = self.unit.bundle;
        if let Some((file, _)) = bundle.resolve(&self.source.file, location) {
            return Some(file.to_owned());
        }
        let name = location.rsplit(['/', '\\', ':']).next();
        let mut named = bundle.files().map(|(file, _)| file).filter(|file| file.rsplit('/').next() == name);
        let found = named.next()?;
        if let Some(other) = named.next() {
            self.files.extend([found.into(), other.into()]);
            return None;
        }
        self.warning(at, "stylesheet", format!("`{location}` is not in the deployment; using `{found}`"));
        Some(found.to_owned())
    }

    pub(super) fn schemas(&mut self) -> Option<Schemas> {
        let (references, roots) = (&self.definitions.references, &self.definitions.schemas.roots);
        let compiled = self.resources.schemas.get_or_insert_with(|| {
            let is_included = |origin: &SourceNode| {
                references.iter().any(|it| it.target == origin.file && it.origin.node.local_name() != "import")
            };
            let listed: Vec<_> = roots.iter().map(|it| &it.origin).filter(|it| !is_included(it)).cloned().collect();
            Schemas::compile(&listed, &mut |from, location| {
                let mut written = references.iter().filter(|it| &*it.origin.file == from);
                let target = &written.find(|it| it.origin.node.token("schemaLocation") == Some(location))?.target;
                let content = self.unit.bundle.get(target);
                let read = roots.iter().find(|root| self.unit.bundle.get(&root.origin.file) == content)?;
                Some(read.origin.clone())
            })
        });
        if let Err(SourceError { file, position, message }) = compiled {
            self.diagnostics.error(
                file,
                *position,
                "invalidSchema",
                format!("validation needs this schema: {message}"),
            );
        }
        compiled.clone().ok()
    }
}
