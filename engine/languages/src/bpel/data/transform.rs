//! `doXslTransform` (section 8.3).

use std::sync::Arc;

use baton_model::{Fault, StandardFault};
use baton_xml::{
    QName, SourceError,
    xpath::Value as Outcome,
    xslt::{Output, Stylesheet},
};
use chrono::{DateTime, Utc};

use super::fail;

/// The calls in one expression that name one stylesheet.
pub struct Transform {
    /// As written, like the first half of each of `parameters`.
    pub location: String,
    /// Absent if the deployment has no such file.
    pub stylesheet: Option<Arc<Result<Stylesheet, SourceError>>>,
    pub parameters: Vec<(String, QName)>,
}

impl Transform {
    /// `arguments` are names and values in turn.
    pub fn apply(&self, source: &Outcome, arguments: &[Outcome], now: Option<DateTime<Utc>>) -> Result<Outcome, Fault> {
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
        match stylesheet.as_ref().map_err(Clone::clone).and_then(|sheet| sheet.transform(source, &parameters, now)) {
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
