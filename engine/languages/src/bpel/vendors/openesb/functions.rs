//! The vendor's XPath functions.

use std::sync::Arc;

use baton_model::{Fault, StandardFault, excerpt};
use baton_xml::{
    Document, Node,
    time::{Moment, MomentKind},
    trim,
    xpath::{Call, Value as Outcome},
};

use super::{names, properties};
use crate::bpel::{
    compile::Compiler,
    data::{
        fail,
        function::{Function, Invocation},
    },
    dialect::Support,
};

/// These are also known without a prefix.
pub const CLOCKS: [&str; 3] = ["current-dateTime", "current-date", "current-time"];

type Body = fn(&Invocation<'_>) -> Result<Outcome, Fault>;

/// Each with the number of its arguments.
const FUNCTIONS: [(&str, usize, Body); 11] = [
    ("current-dateTime", 0, |call| clock(call, "%Y-%m-%dT%H:%M:%S%.3f%:z")),
    ("current-date", 0, |call| clock(call, "%Y-%m-%d%:z")),
    ("current-time", 0, |call| clock(call, "%H:%M:%S%.3f%:z")),
    ("dateTime-less-than", 2, |call| is_earlier(call, MomentKind::DateTime)),
    ("date-less-than", 2, |call| is_earlier(call, MomentKind::Date)),
    ("time-less-than", 2, |call| is_earlier(call, MomentKind::Time)),
    ("doMarshal", 1, marshal),
    ("doUnMarshal", 1, unmarshal),
    ("exist", 1, |call| Ok(call.arguments.iter().any(|it| it.count() > 0).into())),
    ("getBPId", 0, |call| Ok(call.execution()?.instance.to_string().into())),
    ("getGUID", 0, |call| {
        Ok(uuid::Builder::from_random_bytes(call.execution()?.unique().to_be_bytes()).into_uuid().to_string().into())
    }),
];

pub fn support(call: &Call<'_>) -> Support {
    let (namespace, name) = (&*call.name.namespace, &*call.name.local);
    match names::extension(namespace) {
        None if namespace.is_empty() && CLOCKS.contains(&name) => Support::Implemented,
        None if namespace.starts_with("java:") => Support::refused(
            "Baton runs no Java, so write it in XPath or a stylesheet, or offer the class as a service and <invoke> it",
        ),
        None => Support::Foreign,
        Some(_) if name == "getVariableNMProperty" || FUNCTIONS.iter().any(|it| it.0 == name) => Support::Implemented,
        Some(_) => Support::Refused(format!("use XPath's own, or one of {}", FUNCTIONS.map(|it| it.0).join(", "))),
    }
}

pub fn bind(compiler: &mut Compiler<'_>, at: &Node, call: &Call<'_>) -> Result<Function, String> {
    match FUNCTIONS.into_iter().find(|(name, ..)| *name == &*call.name.local) {
        Some((_, count, body)) if count == call.arguments.len() => Ok(Arc::new(body)),
        Some((name, count, _)) => {
            Err(format!("{name}() takes {count} arguments, but is given {}", call.arguments.len()))
        }
        None => {
            let [Some(variable), Some(name)] = call.arguments[..] else {
                return Err(
                    "getVariableNMProperty takes a variable's name and a property's name; write both in quotes".into(),
                );
            };
            let variable =
                compiler.variable(at, variable).ok_or_else(|| format!("there is no variable `{variable}` here"))?;
            let selector =
                properties::selector(compiler, &variable, name, None).ok_or("the property cannot be read")?;
            Ok(Arc::new(move |call| call.draft.map_or(Ok(Outcome::EMPTY), |draft| selector.select(draft))))
        }
    }
}

fn unfit<T>(message: String) -> Result<T, Fault> {
    fail(StandardFault::SubLanguageExecutionFault, message)
}

fn clock(call: &Invocation<'_>, format: &str) -> Result<Outcome, Fault> {
    Ok(call.execution()?.now.format(format).to_string().into())
}

fn is_earlier(call: &Invocation<'_>, kind: MomentKind) -> Result<Outcome, Fault> {
    let read = |index| Moment::parse(trim(&call.text(index)), kind).or_else(|error| unfit(error.to_string()));
    Ok((read(0)?.to_utc() < read(1)?.to_utc()).into())
}

fn marshal(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    match call.arguments {
        [Outcome::Nodes(nodes)]
            if let [node] = &nodes[..]
                && node.is_element() =>
        {
            Ok(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>{}", node.to_xml()).into())
        }
        _ => unfit(format!("expected one element for doMarshal(), found `{}`", excerpt(&call.text(0)))),
    }
}

fn unmarshal(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    match Document::parse_str(trim(&call.text(0))) {
        Ok(document) => Ok(document.root_element().into()),
        Err(error) => unfit(format!("expected XML for doUnMarshal(): {error}")),
    }
}
