//! What the vendor's functions share: their fault, and XPath's own functions.

use baton_model::{Fault, StandardFault};
use baton_xml::{
    QName,
    xpath::{Dialect, Value as Outcome, Variables, XPath},
};

use crate::bpel::data::{fail, function::Invocation};

pub fn unfit<T>(message: impl ToString) -> Result<T, Fault> {
    fail(StandardFault::SubLanguageExecutionFault, message.to_string())
}

/// Evaluates XPath 2.0, in which the first two arguments are `$a` and `$b`.
pub fn standard(text: &str, call: &Invocation<'_>) -> Result<Outcome, Fault> {
    let mut variables: Variables =
        ["a", "b"].map(|it| QName::new("", it)).into_iter().zip(call.arguments.iter().cloned()).collect();
    let xpath = XPath::compile(text, Dialect::XPath2, &|prefix| (prefix == "xs").then_some(baton_xml::XSD_NAMESPACE));
    xpath.or_else(unfit)?.evaluate(None, &mut variables).or_else(unfit)
}
