//! Stylesheets and schemas, each compiled once and only if the process uses it.

use std::{collections::HashMap, sync::Arc};

use baton_model::{
    diagnostic::Severity,
    location::{LIBRARY, library_of},
    nesting,
};
use baton_xml::{Document, Node, SourceError, SourceNode, schema::Schemas, xpath::Call, xslt::Stylesheet};

use super::Compiler;
use crate::bpel::{
    data::{function::Functions, transform::Mapping},
    dialect::Support,
    imports::compile_schemas,
};

pub type Compiled = Arc<Result<Mapping, SourceError>>;

#[derive(Default)]
pub struct Resources {
    stylesheets: HashMap<String, Compiled>,
    schemas: Option<Result<Schemas, SourceError>>,
}

impl Compiler<'_> {
    /// The standard gives a missing or broken stylesheet a fault, so neither stops the deployment, unless the
    /// stylesheet is to come from a library.
    pub fn stylesheet(&mut self, at: &Node, location: &str) -> Option<Compiled> {
        let Some(file) = self.find_stylesheet(at, location) else {
            let lacking = self.unit.bundle.lacking_in_library(&self.source.file, location);
            if let Some(cause) = lacking.filter(|_| !nesting::is_lifted()) {
                self.diagnostics.error(&self.source.file, at.position(), "stylesheet", cause);
                return None;
            }
            let message =
                format!("`{location}` is not in the deployment, so this throws xsltStylesheetNotFound; add it");
            self.warning(at, "stylesheet", message);
            return None;
        };
        if let Some(known) = self.resources.stylesheets.get(&file) {
            return Some(Arc::clone(known));
        }
        let bundle = self.unit.bundle;
        let (mut lacks_import, mut read, mut functions) = (false, Vec::new(), Functions::default());
        let mut refuses_call = false;
        let mut open = |file: &str, content: &[u8]| {
            read.push(Arc::from(file));
            let parsed = Document::parse(content).map(|document| SourceNode::new(file, document.root_element()));
            parsed.map_err(|error| SourceError { file: file.into(), position: error.position, message: error.message })
        };
        let compiled = open(&file, bundle.get(&file)?).and_then(|main| {
            let resolve = &mut |from: &str, location: &str| {
                let found = bundle.resolve(from, location);
                lacks_import |= found.is_none() && bundle.lacking_in_library(from, location).is_some();
                found.and_then(|(file, content)| open(file, content).ok())
            };
            let bind = &mut |at: &SourceNode, call: &Call<'_>| {
                let bound = match self.hooks.function(call) {
                    Support::Implemented => self.hooks.bind_function(self, at, call),
                    Support::Refused(instead) => {
                        Err(format!("the function `{}` is not supported; {instead}", call.name))
                    }
                    Support::Cosmetic | Support::Foreign => return Ok(false),
                };
                refuses_call |= bound.is_err();
                functions.add(call, bound?);
                Ok(true)
            };
            Stylesheet::compile_with(&main, resolve, bind)
        });
        compiled.iter().for_each(|stylesheet| crate::untyped::report(stylesheet, self.diagnostics));
        let compiled = compiled.map(|stylesheet| Mapping { stylesheet, functions });
        self.files.extend(read);
        if let Err(SourceError { file, position, message }) = &compiled {
            let message = format!("{message}; as it is, this stylesheet throws subLanguageExecutionFault");
            let is_refused = (lacks_import || refuses_call || library_of(file).is_some()) && !nesting::is_lifted();
            let severity = if is_refused { Severity::Error } else { Severity::Warning };
            self.diagnostics.add(severity, file, *position, "stylesheet", message);
        }
        Some(Arc::clone(self.resources.stylesheets.entry(file).or_insert(Arc::new(compiled))))
    }

    /// Other engines write locations such as `urn:stylesheets:a.xsl`, so a file name that is unique will do.
    fn find_stylesheet(&mut self, at: &Node, location: &str) -> Option<String> {
        let bundle = self.unit.bundle;
        if let Some((file, _)) = bundle.resolve(&self.source.file, location) {
            return Some(file.to_owned());
        } else if location.starts_with(LIBRARY) {
            return None;
        }
        let name = location.rsplit(['/', '\\', ':']).next();
        let mut named = bundle.files_of(None).map(|(file, _)| file).filter(|file| file.rsplit('/').next() == name);
        let found = named.next()?;
        if let Some(other) = named.next() {
            self.files.extend([found.into(), other.into()]);
            return None;
        }
        self.warning(at, "stylesheet", format!("`{location}` is not in the deployment; using `{found}`"));
        Some(found.to_owned())
    }

    pub fn schemas(&mut self) -> Option<Schemas> {
        let compiled =
            self.resources.schemas.get_or_insert_with(|| compile_schemas(self.definitions, self.unit.bundle));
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
