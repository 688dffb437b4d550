//! `doXslTransform` (section 8.3).

use std::sync::Arc;

use baton_model::{Fault, StandardFault};
use baton_xml::{
    Node, QName, SourceError,
    xpath::Value as Outcome,
    xslt::{Occasion, Output, Stylesheet},
};

use super::{
    fail,
    function::{Execution, Functions, Invocation},
};

/// A stylesheet, with the vendor's functions that it calls.
pub struct Mapping {
    pub stylesheet: Stylesheet,
    pub functions: Functions,
}

impl Mapping {
    pub fn run(
        &self,
        source: &Node,
        parameters: &[(QName, Outcome)],
        execution: Option<&Execution>,
    ) -> Result<Output, SourceError> {
        let at = Occasion { now: execution.map(|it| it.now), seed: execution.map(Execution::unique) };
        self.stylesheet.transform_with(source, parameters, at, &|name, arguments| {
            let function = self.functions.find(name, arguments).ok_or_else(|| format!("{name}() is not supported"))?;
            function(&Invocation { arguments, draft: None, execution }).map_err(|fault| fault.message)
        })
    }
}

/// The calls in one expression that name one stylesheet.
pub struct Transform {
    /// As written, like the first half of each of `parameters`.
    pub location: String,
    /// Absent if the deployment has no such file.
    pub stylesheet: Option<Arc<Result<Mapping, SourceError>>>,
    pub parameters: Vec<(String, QName)>,
}

impl Transform {
    /// `arguments` are names and values in turn.
    pub fn apply(
        &self,
        source: &Outcome,
        arguments: &[Outcome],
        execution: Option<&Execution>,
    ) -> Result<Outcome, Fault> {
        let location = &self.location;
        let Some(stylesheet) = self.stylesheet.as_deref() else {
            return fail(StandardFault::XsltStylesheetNotFound, format!("`{location}` is not in the deployment"));
        };
        let source = match source {
            Outcome::Nodes(nodes) if nodes.len() == 1 && nodes[0].is_element() => &nodes[0],
            _ => {
                return fail(
                    StandardFault::XsltInvalidSource,
                    format!("the source for `{location}` is not one element"),
                );
            }
        };
        let parameters = arguments.as_chunks().0.iter().filter_map(|[name, value]| {
            let (_, name) = self.parameters.iter().find(|(written, _)| *written == name.string())?;
            Some((name.clone(), value.clone()))
        });
        let parameters: Vec<_> = parameters.collect();
        match stylesheet.as_ref().map_err(Clone::clone).and_then(|sheet| sheet.run(source, &parameters, execution)) {
            Ok(Output::Document(document)) => Ok(document.root_element().into()),
            Ok(Output::Text(text)) => Ok(text.into()),
            Ok(Output::Fragment(_)) => {
                let message = format!("expected `{location}` to give one element or text, found more");
                fail(StandardFault::SubLanguageExecutionFault, message)
            }
            Err(error) => fail(StandardFault::SubLanguageExecutionFault, error.to_string()),
        }
    }
}
