//! The vendor's XPath functions and variables.

use std::{ops::RangeInclusive, sync::Arc};

use baton_model::Fault;
use baton_xml::{
    Node, QName,
    xpath::{Atomic, Call, Value as Outcome},
};

use super::{
    evaluation::{standard, unfit},
    names::EXTENSION,
    nodes, urls,
};
use crate::bpel::{
    compile::Compiler,
    data::function::{Function, Invocation},
    dialect::Support,
    document::{BPEL4WS, is_bpel_namespace, name_argument},
};

type Body = fn(&Invocation<'_>) -> Result<Outcome, Fault>;

/// Each with the number of its arguments. It is also known by its name without hyphens, in any case.
const FUNCTIONS: [(&str, RangeInclusive<usize>, Body); 12] = [
    ("insert-before", 2..=3, nodes::insert_before),
    ("insert-after", 2..=3, nodes::insert_after),
    ("insert-as-first-into", 2..=2, nodes::insert_first),
    ("insert-as-last-into", 2..=2, nodes::insert_last),
    ("delete", 1..=2, nodes::delete),
    ("split-to-elements", 3..=4, nodes::split),
    ("dom-to-string", 1..=1, nodes::to_string),
    ("combine-url", 2..=2, urls::combine),
    ("compose-url", 1..=usize::MAX, |call| urls::expand(call, false)),
    ("expand-template", 1..=usize::MAX, |call| urls::expand(call, true)),
    ("day-time-duration-to-seconds", 1..=1, |call| {
        standard("xs:dayTimeDuration(string($a)) div xs:dayTimeDuration('PT1S')", call)
    }),
    ("year-month-duration-to-months", 1..=1, |call| {
        standard("xs:yearMonthDuration(string($a)) div xs:yearMonthDuration('P1M')", call)
    }),
];

/// These read a name, whose prefix is declared where they are called.
const NAMING: [&str; 2] = ["rename", "process-property"];

const VARIABLES: [&str; 3] = ["pid", "processQName", "currentEventDateTime"];

fn is_called(name: &str, call: &Call<'_>) -> bool {
    name.replace('-', "").eq_ignore_ascii_case(&call.name.local.replace('-', ""))
}

fn is_variable_data(call: &Call<'_>) -> bool {
    let namespace = &*call.name.namespace;
    &*call.name.local == "getVariableData" && (is_bpel_namespace(namespace) || namespace == BPEL4WS)
}

pub fn support(call: &Call<'_>) -> Support {
    let names = || FUNCTIONS.into_iter().map(|(name, ..)| name).chain(NAMING);
    match &*call.name.namespace {
        _ if is_variable_data(call) => Support::Implemented,
        EXTENSION if names().any(|name| is_called(name, call)) => Support::Implemented,
        EXTENSION => Support::Refused(format!("use XPath's own, or one of {}", Vec::from_iter(names()).join(", "))),
        java if java.starts_with("java:") => Support::refused(
            "Baton runs no Java, so write it in XPath or a stylesheet, or offer the class as a service and <invoke> it",
        ),
        _ => Support::Foreign,
    }
}

pub fn bind(compiler: &mut Compiler<'_>, at: &Node, call: &Call<'_>) -> Result<Function, String> {
    let (count, at) = (call.arguments.len(), at.clone());
    match FUNCTIONS.into_iter().find(|(name, ..)| is_called(name, call)) {
        Some((_, counts, body)) if counts.contains(&count) => Ok(Arc::new(body)),
        None if is_variable_data(call) => compiler.variable_data(&at, call),
        None if is_called("rename", call) && matches!(count, 2 | 3) => Ok(Arc::new(move |call| {
            let name = if count == 3 { QName::new(call.text(1), call.text(2)) } else { name(&call.arguments[1], &at)? };
            nodes::rename(call, &name)
        })),
        None if is_called("process-property", call) && count == 1 => {
            let entries = compiler.settings.entries.iter();
            let properties = Vec::from_iter(entries.flat_map(|entry| entry.node.members_named("property")));
            Ok(Arc::new(move |call| Ok(property(&properties, &name(&call.arguments[0], &at)?))))
        }
        _ => Err(format!("{}() does not take {count} arguments", call.name.local)),
    }
}

/// A name given as a qualified name, as text, or as an element that has it.
fn name(argument: &Outcome, at: &Node) -> Result<QName, Fault> {
    let text = argument.string();
    match argument {
        Outcome::Nodes(nodes)
            if let [element] = &nodes[..]
                && element.is_element()
                && text.trim().is_empty() =>
        {
            Ok(element.name().clone())
        }
        Outcome::Atomic(Atomic::QName(written)) => Ok(written.name.clone()),
        _ if let Some((namespace, local)) = text.strip_prefix('{').and_then(|it| it.split_once('}')) => {
            Ok(QName::new(namespace, local))
        }
        _ => name_argument(at, text.trim()).or_else(unfit),
    }
}

/// A name without a prefix may be in the descriptor's default namespace.
fn property(properties: &[Node], name: &QName) -> Outcome {
    let is_bare = |it: &Node| name.namespace.is_empty() && it.token("name") == Some(&name.local);
    match properties.iter().find(|it| it.qname("name").as_ref() == Some(name) || is_bare(it)) {
        Some(property) => property.elements().next().map_or_else(|| property.text().into(), Outcome::from),
        None => Outcome::EMPTY,
    }
}

/// A name without a namespace is that of a whole message, which an expression may read.
pub fn variable_support(name: &QName) -> Support {
    match &*name.namespace {
        "" => Support::Implemented,
        EXTENSION if VARIABLES.contains(&&*name.local) => Support::Implemented,
        EXTENSION => Support::Refused(format!("declare your own, or use one of {}", VARIABLES.join(", "))),
        _ => Support::Foreign,
    }
}

pub fn variable(compiler: &Compiler<'_>, name: &QName) -> Option<Function> {
    let process = QName::new(compiler.source.root.target_namespace(), compiler.source.written_name()).to_string();
    Some(match &*name.local {
        "pid" => Arc::new(|call| Ok(call.execution()?.instance.to_string().into())),
        "processQName" => Arc::new(move |_| Ok(process.clone().into())),
        "currentEventDateTime" => {
            Arc::new(|call| Ok(call.execution()?.now.format("%Y-%m-%dT%H:%M:%S%.3fZ").to_string().into()))
        }
        _ => return None,
    })
}
