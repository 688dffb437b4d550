//! Declarations of partner links, variables, correlation sets, message exchanges and links: unique names, and
//! definitions that exist (SA00010, SA00016 to SA00018, SA00023 to SA00025, SA00044, SA00064, SA00076, SA00086).

use std::collections::HashSet;

use baton_model::wsdl::DataType;
use baton_xml::Node;

use super::{
    context::{Context, event_variables, label},
    imported::given,
};
use crate::bpel::document::{Construct, Kind};

pub(super) fn check(cx: &mut Context) {
    for node in cx.process.constructs() {
        match node.local_name() {
            "process" | "scope" | "flow" => Kind::ALL.into_iter().for_each(|kind| unique_names(cx, node, kind)),
            "partnerLink" => partner_link(cx, node),
            "variable" => variable(cx, node),
            "catch" => variable_name(cx, node, node.token("faultVariable").unwrap_or_default()),
            "forEach" => {
                let counter = node.token("counterName").map(|name| (node.clone(), name.to_owned()));
                implicit_variables(cx, node, counter, "SA00076");
            }
            "onEvent" => implicit_variables(cx, node, event_variables(node), "SA00086"),
            _ => {}
        }
    }
}

fn unique_names(cx: &mut Context, holder: &Node, kind: Kind) {
    let code = match kind {
        Kind::PartnerLink => "SA00018",
        Kind::Variable => "SA00023",
        Kind::CorrelationSet => "SA00044",
        Kind::Link => "SA00064",
        Kind::MessageExchange => "duplicateName",
    };
    let mut names = HashSet::new();
    for declaration in holder.listed(kind.wrapper()) {
        if let Some(name) = declaration.token("name").filter(|name| !names.insert(name.to_string())) {
            let message = format!("{} declares the {} `{name}` twice; rename one", label(holder), kind.noun());
            cx.error(&declaration, code, message);
        }
    }
}

fn partner_link(cx: &mut Context, node: &Node) {
    if given(node, &["myRole", "partnerRole"]).is_empty() {
        cx.error(node, "SA00016", format!("{} has no role; add `myRole`, `partnerRole` or both", label(node)));
    }
    if given(node, &["initializePartnerRole", "partnerRole"]) == ["initializePartnerRole"] {
        let message = format!("{} has no `partnerRole` to initialize; remove `initializePartnerRole`", label(node));
        cx.error(node, "SA00017", message);
    }
    let definitions = cx.definitions;
    let Some(name) = node.qname("partnerLinkType") else { return };
    let Some(roles) = cx.defined(node, "partner link type", &name, &definitions.partner_link_types) else { return };
    for role in ["myRole", "partnerRole"].into_iter().filter_map(|attribute| node.token(attribute)) {
        match roles.get(role) {
            Some(port_type) => _ = cx.defined(node, "port type", port_type, &definitions.port_types),
            None => {
                let advice = cx.advice(role, roles.keys().map(String::as_str), "use a role that it lists");
                cx.error(node, "SA00010", format!("the partner link type `{name}` has no role `{role}`; {advice}"));
            }
        }
    }
}

fn variable(cx: &mut Context, node: &Node) {
    variable_name(cx, node, node.token("name").unwrap_or_default());
    if given(node, &["messageType", "type", "element"]).len() != 1 {
        let message = format!("{} needs one of `messageType`, `type` and `element`; give exactly one", label(node));
        cx.error(node, "SA00025", message);
    }
    if let Some(data) = DataType::read(node) {
        cx.require_type(node, &data);
    }
}

fn variable_name(cx: &mut Context, node: &Node, name: &str) {
    if name.contains('.') {
        let message = format!("the variable name `{name}` has a dot, which in expressions starts a part; rename it");
        cx.error(node, "SA00024", message);
    }
}

/// The variables that a `forEach` or an `onEvent` declares in its scope.
fn implicit_variables(
    cx: &mut Context,
    owner: &Node,
    implicit: impl IntoIterator<Item = (Node, String)>,
    code: &'static str,
) {
    let mut names = HashSet::new();
    let owner_name = owner.local_name();
    for (node, name) in implicit {
        variable_name(cx, &node, &name);
        if let Some(name) = names.replace(name) {
            cx.error(&node, code, format!("<{owner_name}> declares the variable `{name}` twice; rename one"));
        }
    }
    for explicit in owner.activity().iter().flat_map(|scope| scope.listed("variables")) {
        if let Some(name) = explicit.token("name").filter(|name| names.contains(*name)) {
            let message = format!("<{owner_name}> already declares `{name}` in this scope; remove this declaration");
            cx.error(&explicit, code, message);
        }
    }
}
