//! The system faults `bpelx:remoteFault` and `bindingFault`, and the parts of their message.

use baton_model::{Fault, FaultName};

use super::names::BPELX;

/// What Oracle makes of a call that has failed: a `bindingFault` if an adapter's peer declined it or the answer
/// cannot be read, and otherwise a `remoteFault`.
pub fn of_call(cause: &Fault) -> Fault {
    let is_binding = cause.code.is_some() || cause.status.is_some_and(|status| (200..300).contains(&status));
    let name = FaultName::new(BPELX, if is_binding { "bindingFault" } else { "remoteFault" });
    let code = cause.code.clone().or_else(|| cause.status.map(|status| status.to_string()));
    Fault { code, ..Fault::new(name, cause.message.clone()) }
}

/// A SOAP fault that the operation does not declare. Its first line is the summary, and the rest the detail.
pub fn undeclared(cause: &Fault) -> Fault {
    let data = cause.data.as_ref().and_then(|data| data.value.xml().ok());
    let message = data.map_or_else(|| cause.message.clone(), |data| format!("{}\n{}", cause.message, data.to_xml()));
    Fault { code: Some(cause.name.to_string()), ..Fault::new(FaultName::new(BPELX, "remoteFault"), message) }
}

/// A part of the message of a system fault.
pub fn part<'f>(fault: &'f Fault, name: &str) -> Option<&'f str> {
    let (summary, detail) = fault.message.split_once('\n').unwrap_or((&fault.message, &fault.message));
    match name {
        "code" => Some(fault.code.as_deref().unwrap_or_default()),
        "summary" => Some(summary),
        "detail" => Some(detail),
        _ => None,
    }
}
