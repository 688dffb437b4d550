//! The stylesheets and schemas that a process refers to, and `validate`.
//!
//! Every file that is read is recorded, so that the process can be compiled again from those files alone.

use std::{collections::HashMap, sync::Arc};

use baton_xml::{
    Document, Node as Element, QName, Resolver, Source, SourceError, is_ncname,
    schema::{Schemas, Target},
    xslt::Stylesheet,
};

use super::Compiler;
use crate::{
    Fault, StandardFault, Value,
    bundle::Bundle,
    diagnostic::nearest,
    process::{Activity, Expr},
};

pub struct Files<'a> {
    bundle: &'a Bundle,
    /// The process's own file.
    from: &'a str,
    read: Bundle,
    stylesheets: HashMap<String, Result<Arc<Stylesheet>, String>>,
    schemas: HashMap<String, Result<Schemas, String>>,
}

impl<'a> Files<'a> {
    pub fn new(bundle: &'a Bundle, from: &'a str) -> Self {
        Self { bundle, from, read: Bundle::default(), stylesheets: HashMap::new(), schemas: HashMap::new() }
    }

    /// The process's file and all that were read for it.
    pub fn into_sources(mut self) -> Option<Bundle> {
        self.read.insert(self.from, self.bundle.get(self.from)?.clone()).ok()?;
        Some(self.read)
    }

    pub fn stylesheet(&mut self, location: &str) -> Result<Arc<Stylesheet>, String> {
        let known = self.stylesheets.get(location).cloned();
        let stylesheet = known.unwrap_or_else(|| self.compile(location, Stylesheet::compile).map(Arc::new));
        self.stylesheets.insert(location.to_owned(), stylesheet.clone());
        stylesheet
    }

    fn schemas(&mut self, location: &str) -> Result<Schemas, String> {
        let known = self.schemas.get(location).cloned();
        let schemas = known.unwrap_or_else(|| {
            self.compile(location, |source, resolve| Schemas::compile(std::slice::from_ref(source), resolve))
        });
        self.schemas.insert(location.to_owned(), schemas.clone());
        schemas
    }

    fn compile<T>(
        &mut self,
        location: &str,
        compile: impl FnOnce(&Source, &mut Resolver<'_>) -> Result<T, SourceError>,
    ) -> Result<T, String> {
        let source = self.open(self.from, location)?;
        let mut unreadable = None;
        let compiled =
            compile(&source, &mut |from, location| self.open(from, location).map_err(|e| unreadable = Some(e)).ok());
        compiled.map_err(|error| unreadable.map_or_else(|| error.to_string(), |cause| format!("{error} ({cause})")))
    }

    fn open(&mut self, from: &str, location: &str) -> Result<Source, String> {
        let Some((path, content)) = self.bundle.resolve(from, location) else {
            let near = nearest(location, self.bundle.files().map(|(path, _)| path));
            let hint = near.map_or("deploy it with the process".to_owned(), |near| format!("did you mean `{near}`?"));
            return Err(format!("the deployment has no file `{location}`, seen from {from}; {hint}"));
        };
        let document = Document::parse(content).map_err(|error| format!("{path}, {error}"))?;
        self.read.insert(path, content.clone()).map_err(|error| error.to_string())?;
        Ok(Source::new(path, document.root_element()))
    }
}

impl Compiler<'_> {
    pub(super) fn validate(&mut self, element: &Element) -> Option<Activity> {
        self.basic(element, &["variable", "schema", "element"], &[]);
        let schemas = self.required(element, "schema").and_then(|schema| {
            self.files.schemas(schema.value()).map_err(|cause| self.error(&schema, "invalidSchema", cause)).ok()
        });
        let expected = element.attribute_node("element").and_then(|name| {
            // As in XPath, a name without a prefix is in no namespace. The default one is the process's own.
            let plain = is_ncname(name.value()).then(|| Ok(QName::new("", name.value())));
            plain
                .unwrap_or_else(|| element.resolve_qname(name.value()))
                .map_err(|e| self.error(&name, "invalidName", e.to_string()))
                .ok()
        });
        let attribute = self.required(element, "variable")?;
        let name = attribute.value().to_owned();
        let variable = self.read_variable(&name, attribute.position());
        let schemas = schemas?;
        let check = move |value: Option<Value>| {
            let root = value.ok_or("it is not set")?.xml().map_err(|error| error.0)?.root_element();
            let target = Target::Element(expected.as_ref().unwrap_or(root.name()));
            schemas.validate(&root, target).map_err(|error| error.to_string())
        };
        Some(Activity::Assign(Expr::new(attribute.value(), move |env| match check(env.variable(variable)) {
            Ok(()) => Ok(Vec::new()),
            Err(cause) => {
                Err(Fault::standard(StandardFault::InvalidVariables, format!("${name} is not valid: {cause}")))
            }
        })))
    }
}
