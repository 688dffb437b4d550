//! What a WSDL can define twice below its top level (SA00014): parts, operations, faults, ports, roles and aliases.

use std::collections::{HashMap, HashSet};

use baton_model::{diagnostic::Severity, nesting};
use baton_xml::{Node, SourceNode};

use super::context::Context;
use crate::bpel::dialect::{Dialect, Standard};

/// Each kind of definition, with the kind of its members whose names must differ.
const MEMBERS: [(&str, &str); 6] = [
    ("message", "part"),
    ("portType", "operation"),
    ("operation", "fault"),
    ("binding", "operation"),
    ("service", "port"),
    ("partnerLinkType", "role"),
];

pub(super) fn check(cx: &mut Context) {
    // A stored version may be older than these checks.
    if nesting::is_lifted() || cx.process.dialect.name() != Standard.name() {
        return;
    }
    for document in &cx.definitions.documents {
        let definitions = document.node.elements();
        for holder in definitions.flat_map(|it| [it.clone()].into_iter().chain(it.members_named("operation"))) {
            members(cx, document, &holder);
        }
    }
    operations(cx);
    for alias in &cx.definitions.aliases {
        if let (Some(property), Some(subject)) = (&alias.property, &alias.subject)
            && let Some(first) =
                cx.definitions.alias(property, subject).filter(|it| it.origin.file != alias.origin.file)
        {
            let message = format!("the alias of `{property}` is also defined in `{}`; keep one", first.origin.file);
            cx.report(Severity::Error, &alias.origin, "SA00014", message);
        }
    }
}

fn members(cx: &mut Context, document: &SourceNode, holder: &Node) {
    let Some((kind, member)) = MEMBERS.into_iter().find(|(kind, _)| *kind == holder.local_name()) else { return };
    let mut names = HashSet::new();
    for node in holder.members_named(member) {
        if let Some(name) = node.token("name").filter(|name| !names.insert(name.to_string())) {
            let holder = holder.token("name").unwrap_or_default();
            let message = format!("the {kind} `{holder}` defines the {member} `{name}` twice; keep one");
            cx.report(Severity::Error, &document.at(&node), "SA00014", message);
        }
    }
}

/// Two files of one namespace, both imported by the process, that give an operation's name different messages.
/// An operation belongs to its port type, so there is no conflict where partner links lead to both files.
fn operations(cx: &mut Context) {
    let definitions = cx.definitions;
    let direct = definitions.references.iter().filter(|reference| reference.origin.file == cx.process.file);
    let direct: HashSet<_> = direct.map(|reference| &reference.target).collect();
    let port_types = |link| ["myRole", "partnerRole"].map(|role| cx.process.port_type(link, role, definitions));
    let used: HashSet<_> = cx.all(&["partnerLink"]).flat_map(port_types).flatten().map(|it| &it.origin.file).collect();
    let mut known = HashMap::new();
    for port_type in definitions.port_types.values().filter(|it| direct.contains(&it.origin.file)) {
        for operation in &port_type.operations {
            let first = *known.entry((&port_type.name.namespace, &operation.name)).or_insert(operation);
            if first.origin.file != operation.origin.file
                && !(used.contains(&first.origin.file) && used.contains(&operation.origin.file))
                && (&first.input, &first.output) != (&operation.input, &operation.output)
            {
                let message = format!(
                    "the operation `{}` is also defined in `{}`, in the same namespace and with other messages; rename \
                     one, or give the files different namespaces",
                    operation.name, first.origin.file
                );
                cx.report(Severity::Error, &operation.origin, "SA00014", message);
            }
        }
    }
}
