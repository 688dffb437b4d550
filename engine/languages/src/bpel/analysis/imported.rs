//! Rules on the imported documents themselves: port types (SA00001, SA00002), clashing definitions (SA00014),
//! properties and aliases (SA00019, SA00020, SA00022).

use std::collections::{BTreeMap, HashSet};

use baton_model::{
    diagnostic::Severity,
    wsdl::{Conflict, PortType, PropertyAlias},
};
use baton_xml::{Node, QName};

use super::context::Context;

pub(super) fn check(cx: &mut Context) {
    let definitions = cx.definitions;
    for port_type in definitions.port_types.values() {
        operations(cx, port_type);
    }
    conflicts(cx);
    redefinitions(cx);
    for (name, property) in &definitions.properties {
        if given(&property.origin.node, &["type", "element"]).len() != 1 {
            let message = format!("the property `{name}` needs either `type` or `element`; give exactly one");
            cx.report(Severity::Error, &property.origin, "SA00019", message);
        }
    }
    for alias in &definitions.aliases {
        self::alias(cx, alias);
    }
}

/// Which of these attributes an element has.
pub(super) fn given<'a>(node: &Node, attributes: &[&'a str]) -> Vec<&'a str> {
    attributes.iter().copied().filter(|attribute| node.attribute(attribute).is_some()).collect()
}

fn operations(cx: &mut Context, port_type: &PortType) {
    let mut names = HashSet::new();
    for operation in &port_type.operations {
        let (name, port_type) = (&operation.name, &port_type.name);
        let first = operation.origin.node.members().find(|node| matches!(node.local_name(), "input" | "output"));
        if first.is_some_and(|node| node.local_name() == "output") {
            let message = format!(
                "the operation `{name}` of `{port_type}` begins with an output, as a notification or solicit-response \
                 does; give it an <input> first"
            );
            cx.report(Severity::Error, &operation.origin, "SA00001", message);
        }
        if !names.insert(name) {
            let message = format!("the port type `{port_type}` has two operations named `{name}`; rename one");
            cx.report(Severity::Error, &operation.origin, "SA00002", message);
        }
    }
}

fn conflicts(cx: &mut Context) {
    let definitions = cx.definitions;
    let direct = definitions.references.iter().filter(|reference| reference.origin.file == cx.process.file);
    let direct: HashSet<&str> = direct.map(|reference| &*reference.target).collect();
    for Conflict { name, first, second } in
        definitions.symbols.conflicts.iter().chain(&definitions.schemas.symbols.conflicts)
    {
        // Partners' files often repeat a shared schema, and a process's author cannot change those.
        let is_harmless =
            !(direct.contains(&*first.file) && direct.contains(&*second.file)) && are_alike(&first.node, &second.node);
        let message = format!(
            "the {} `{name}` is also defined in `{}`; keep one definition and import it",
            second.node.local_name(),
            first.file
        );
        cx.report(if is_harmless { Severity::Warning } else { Severity::Error }, second, "SA00014", message);
    }
}

/// Whether two definitions have the same elements and attributes, whatever prefixes they use.
fn are_alike(first: &Node, second: &Node) -> bool {
    outline(first).eq(outline(second))
}

/// Each element's depth, name and attributes. A value with a prefix is expanded.
fn outline(root: &Node) -> impl Iterator<Item = (usize, QName, BTreeMap<QName, String>)> {
    let elements = std::iter::once(root.clone()).chain(root.descendants().filter(Node::is_element));
    elements.map(move |element| {
        let value = |text: &str| match element.resolve_qname(text) {
            Ok(name) if text.contains(':') => name.to_string(),
            _ => text.to_owned(),
        };
        let attributes = element.attributes().map(|it| (it.name().clone(), value(it.value()))).collect();
        (element.ancestors().take_while(|outer| outer >= root).count(), element.name().clone(), attributes)
    })
}

fn redefinitions(cx: &mut Context) {
    for schema in &cx.definitions.schemas.roots {
        for component in schema.redefinitions() {
            let message = format!(
                "<redefine> gives the {} `{}` a second definition; derive one with a new name instead",
                component.local_name(),
                component.token("name").unwrap_or_default()
            );
            cx.report(Severity::Error, &schema.origin.at(&component), "SA00014", message);
        }
    }
}

fn alias(cx: &mut Context, alias: &PropertyAlias) {
    let attributes = given(&alias.origin.node, &["messageType", "part", "type", "element"]);
    if !matches!(attributes.as_slice(), ["messageType", "part"] | ["type"] | ["element"]) {
        let found = if attributes.is_empty() { "none".to_owned() } else { format!("`{}`", attributes.join("`, `")) };
        let message = format!("an alias takes `messageType` with `part`, or `type`, or `element`; this has {found}");
        cx.report(Severity::Error, &alias.origin, "SA00020", message);
    }
    if let (Some(property), Some(subject)) = (&alias.property, &alias.subject)
        && let Some(first) = cx.definitions.alias(property, subject).filter(|first| !std::ptr::eq(*first, alias))
    {
        let message =
            format!("`{}` already has an alias of `{property}` for the {subject}; remove one", first.origin.file);
        cx.report(Severity::Error, &alias.origin, "SA00022", message);
    }
}
