//! `copy`, `from`, `to` and the other readers of whole variables (SA00032, SA00034 to SA00038, SA00042, SA00043,
//! SA00094). A copy that can only fail is a warning, because the standard gives it a fault that a process may catch.

use baton_model::wsdl::DataType;
use baton_xml::Node;

use super::context::Context;
use crate::bpel::{
    dialect::Support,
    document::{Construct, Kind, Selection},
};

pub(super) fn check(cx: &mut Context) {
    for node in cx.process.constructs() {
        match node.local_name() {
            "copy" => {
                let [from, to] = ["from", "to"].map(|end| selection(cx, &node.member(end)?));
                compatibility(cx, node, from, to);
            }
            "variable" => {
                if let Some(from) = node.member("from") {
                    let from = selection(cx, &from);
                    compatibility(cx, node, from, DataType::read(node));
                }
            }
            "throw" => _ = node.token("faultVariable").map(|name| cx.variable(node, name)),
            "validate" => {
                for name in node.token("variables").unwrap_or_default().split_whitespace() {
                    cx.variable(node, name);
                }
            }
            _ => {}
        }
    }
}

/// Checks a `from` or a `to`, and gives the type of what it selects, if that is known.
fn selection(cx: &mut Context, node: &Node) -> Option<DataType> {
    let Some(form) = Selection::of(node) else {
        malformed(cx, node);
        return None;
    };
    match form {
        Selection::Variable { query } => {
            let name = node.token("variable")?;
            let mut data = cx.variable(node, name)?;
            // A vendor's attribute may select something else of the variable, such as a header.
            if node.attributes().any(|it| cx.process.dialect.extension(&it) == Support::Implemented) {
                return None;
            } else if let Some(part) = node.token("part") {
                data = cx.part(node, name, &data, part)?;
            } else if query.is_some() && matches!(data, DataType::Message(_)) {
                cx.error(node, "SA00032", format!("`{name}` holds a message, and a query reads one part; add `part`"));
            }
            query.is_none().then_some(data)
        }
        Selection::Property => {
            let data = cx.variable(node, node.token("variable")?);
            cx.require_property(node, &node.qname("property")?, data);
            None
        }
        Selection::PartnerLink => {
            partner_link(cx, node);
            None
        }
        Selection::Literal(literal) => self::literal(cx, &literal),
        Selection::Expression => None,
    }
}

fn malformed(cx: &mut Context, node: &Node) {
    let found = Selection::deciding_parts(node).into_iter().take(10).collect::<Vec<_>>().join(" and ");
    let found = if found.is_empty() { "nothing" } else { &found };
    let (name, others) = match node.local_name() {
        "from" => ("from", "`partnerLink` with `endpointReference`; a <literal>"),
        _ => ("to", "`partnerLink`"),
    };
    let message = format!(
        "<{name}> has {found}; give it exactly one of: `variable`, with `part` and <query> if needed; `variable` with \
         `property`; {others}; an expression"
    );
    cx.error(node, "SA00032", message);
}

fn partner_link(cx: &mut Context, node: &Node) {
    let name = node.token("partnerLink").unwrap_or_default();
    let Some(link) = cx.declaration(node, Kind::PartnerLink, name, "SA00010") else { return };
    let (role, code) = match node.token("endpointReference") {
        Some("myRole") => ("myRole", "SA00035"),
        Some(_) => ("partnerRole", "SA00036"),
        None => ("partnerRole", "SA00037"),
    };
    if link.attribute(role).is_none() {
        cx.error(
            node,
            code,
            format!("the partner link `{name}` has no `{role}`; add one, or use another partner link"),
        );
    }
}

fn literal(cx: &mut Context, literal: &Node) -> Option<DataType> {
    let mut elements = literal.elements();
    let first = elements.next()?;
    if elements.next().is_some() || !literal.own_text().trim().is_empty() {
        cx.error(literal, "SA00038", "a <literal> holds either one element or text; wrap its content in one element");
    }
    Some(DataType::Element(first.name().clone()))
}

fn compatibility(cx: &mut Context, copy: &Node, from: Option<DataType>, to: Option<DataType>) {
    let (Some(from), Some(to)) = (from, to) else { return };
    let schemas = &cx.definitions.schemas;
    let is_element = |data: &DataType| match data {
        DataType::Message(_) => false,
        DataType::Element(_) => true,
        DataType::Type(name) => schemas.is_simple(name) != Some(true),
    };
    let keeps_name = copy.is_set("keepSrcElementName");
    let (code, advice) = match (&from, &to) {
        (DataType::Message(_), _) | (_, DataType::Message(_)) if from != to => ("SA00043", "copy part by part"),
        _ if keeps_name && !(is_element(&from) && is_element(&to)) => {
            ("SA00042", "`keepSrcElementName` needs elements on both sides")
        }
        (DataType::Element(source), DataType::Element(head)) if keeps_name && !schemas.substitutes(source, head) => {
            ("SA00094", "with `keepSrcElementName` the source must be in the destination's substitution group")
        }
        _ => return,
    };
    cx.warning(copy, code, format!("copying the {from} to the {to} throws mismatchedAssignmentFailure; {advice}"));
}
