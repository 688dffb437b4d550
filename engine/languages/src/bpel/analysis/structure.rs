//! Checks each element against the grammar: its attributes, their values, and its children.

use baton_model::process::Initiate;
use baton_xml::{Node, is_ncname};

use super::{
    context::{Context, label},
    grammar::{ACTIVITY, EXPRESSIONS, Need, Slot, production},
};
use crate::bpel::document::{ACTIVITIES, Construct, Edition};

const FLAGS: [&str; 11] = [
    "suppressJoinFailure",
    "exitOnStandardFault",
    "mustUnderstand",
    "initializePartnerRole",
    "createInstance",
    "keepSrcElementName",
    "ignoreMissingFromData",
    "validate",
    "parallel",
    "isolated",
    "successfulBranchesOnly",
];

const QUALIFIED_NAMES: [&str; 9] = [
    "partnerLinkType",
    "portType",
    "messageType",
    "type",
    "element",
    "faultName",
    "faultMessageType",
    "faultElement",
    "property",
];

/// Attributes that editors put where the standard has none, and that could not change what a process does.
const LABELS: [&str; 2] = ["name", "id"];

/// Elements of BPEL4WS 1.1, and what took their place.
const SUPERSEDED: [(&str, &str); 5] = [
    ("switch", "<if>"),
    ("case", "<elseif>"),
    ("otherwise", "<else>"),
    ("terminate", "<exit>"),
    ("partners", "<partnerLinks> alone"),
];

pub(super) fn check(cx: &mut Context) {
    for node in cx.process.constructs() {
        let Some(production) = production(node) else { continue };
        attributes(cx, node, &production.attributes);
        if node.local_name() != "literal" {
            children(cx, node, &production.children);
            content(cx, node);
        }
    }
}

fn attributes(cx: &mut Context, node: &Node, slots: &[Slot]) {
    let element = node.local_name();
    for attribute in node.attributes().filter(|attribute| attribute.namespace().is_empty()) {
        let name = attribute.local_name();
        if slots.iter().any(|slot| slot.name == name) {
            value(cx, node, name, attribute.value().trim());
        } else if cx.is_vendors(&attribute) {
            continue;
        } else if LABELS.contains(&name) {
            cx.warning(node, "unknownAttribute", format!("<{element}> takes no `{name}`, so it is ignored; remove it"));
        } else {
            let advice = cx.advice(name, slots.iter().map(|slot| slot.name), "remove it");
            let code = if matches!(element, "from" | "to") { "SA00032" } else { "unknownAttribute" };
            cx.error(node, code, format!("<{element}> has no attribute `{name}`; {advice}"));
        }
    }
    for slot in slots.iter().filter(|slot| node.token(slot.name).is_none_or(str::is_empty)) {
        absent(cx, node, slot.need, "missingAttribute", &format!("the attribute `{}`", slot.name));
    }
}

fn absent(cx: &mut Context, node: &Node, need: Need, code: &'static str, what: &str) {
    match need {
        Need::Optional => {}
        Need::Expected => cx.warning(node, code, format!("the standard requires {what} in {}; add it", label(node))),
        Need::Required => cx.error(node, code, format!("{} needs {what}; add it", label(node))),
    }
}

fn value(cx: &mut Context, node: &Node, name: &str, text: &str) {
    let (allowed, is_understood): (&[&str], bool) = match name {
        "initiate" => (&["yes", "join", "no"], node.flag(name).is_some() || node.initiate() == Initiate::Join),
        "pattern" => (&["request", "response", "request-response"], node.pattern().is_some()),
        "endpointReference" => (&["myRole", "partnerRole"], false),
        _ if FLAGS.contains(&name) => (&["yes", "no"], node.flag(name).is_some()),
        "properties" => return text.split_whitespace().for_each(|item| qualified_name(cx, node, name, item)),
        _ if QUALIFIED_NAMES.contains(&name) => return qualified_name(cx, node, name, text),
        "name" if !is_ncname(text) && !text.is_empty() => {
            let message = format!("`{text}` is not a valid XML name; use letters, digits, `-` and `_`");
            return cx.warning(node, "invalidValue", message);
        }
        _ => return,
    };
    if !allowed.contains(&text) {
        let message = format!("`{name}` is `{text}`; write one of `{}`", allowed.join("`, `"));
        if is_understood { cx.warning(node, "invalidValue", message) } else { cx.error(node, "invalidValue", message) }
    }
}

fn qualified_name(cx: &mut Context, node: &Node, attribute: &str, text: &str) {
    if let Err(error) = node.resolve_qname(text) {
        // Only a fault's name needs no definition.
        let code = if attribute == "faultName" { "invalidValue" } else { "SA00010" };
        cx.error(node, code, format!("in `{attribute}`, {error}"));
    }
}

fn children(cx: &mut Context, node: &Node, slots: &[Slot]) {
    let mut seen = vec![false; slots.len()];
    let mut furthest = 0;
    for child in node.members() {
        let name = child.local_name();
        let fits = |slot: &Slot| if slot.name == ACTIVITY { child.is_activity() } else { slot.name == name };
        let Some(place) = slots.iter().position(fits) else {
            unexpected_child(cx, node, &child, slots);
            continue;
        };
        let slot = &slots[place];
        if std::mem::replace(&mut seen[place], true) && !slot.repeats {
            let advice = if slot.name == ACTIVITY { "put them in a <sequence>" } else { "remove or merge this one" };
            cx.error(&child, "misplacedElement", format!("{} takes only one {}; {advice}", label(node), slot.name));
        } else if place < furthest && node.local_name() != "assign" {
            let message = format!("the standard puts <{name}> before {}; move it up", describe(&slots[furthest]));
            cx.warning(&child, "misplacedElement", message);
        }
        furthest = furthest.max(place);
    }
    for (slot, _) in slots.iter().zip(seen).filter(|(_, seen)| !seen) {
        absent(cx, node, slot.need, "missingElement", &describe(slot));
    }
}

fn describe(slot: &Slot) -> String {
    if slot.name == ACTIVITY { "an activity".to_owned() } else { format!("<{}>", slot.name) }
}

fn unexpected_child(cx: &mut Context, parent: &Node, child: &Node, slots: &[Slot]) {
    let name = child.local_name();
    if let Some((_, successor)) = SUPERSEDED.iter().find(|(old, _)| *old == name) {
        return cx.error(child, "unknownElement", format!("<{name}> belongs to BPEL4WS 1.1; use {successor}"));
    }
    let expected = slots.iter().map(describe).collect::<Vec<_>>().join(", ");
    let otherwise = if slots.is_empty() { "remove it".to_owned() } else { format!("it takes {expected}") };
    if production(child).is_some() {
        let message = format!("<{name}> cannot stand in {}; {otherwise}", label(parent));
        return cx.error(child, "misplacedElement", message);
    }
    let known = slots.iter().flat_map(|slot| match slot.name {
        ACTIVITY => ACTIVITIES.as_slice(),
        _ => std::slice::from_ref(&slot.name),
    });
    let advice = cx.advice(name, known.copied(), &otherwise);
    cx.error(child, "unknownElement", format!("{} has no element <{name}>; {advice}", label(parent)));
}

/// What the table cannot say.
fn content(cx: &mut Context, node: &Node) {
    let name = node.local_name();
    let has = |child| node.member(child).is_some();
    match name {
        "wait" | "onAlarm" if has("for") && has("until") => {
            cx.error(node, "misplacedElement", format!("{} has both <for> and <until>; keep one", label(node)));
        }
        "wait" | "onAlarm" if !has("for") && !has("until") && !has("repeatEvery") => {
            absent(cx, node, Need::Required, "missingElement", "<for> or <until>");
        }
        "assign" if !has("copy") && !has("extensionAssignOperation") => {
            absent(cx, node, Need::Expected, "missingElement", "<copy>");
        }
        "then" if cx.process.edition != Edition::Draft => {
            cx.warning(node, "unknownElement", "only drafts of the standard have <then>; put its activity in the <if>");
        }
        _ => {}
    }
    let takes_text = EXPRESSIONS.contains(&name) || matches!(name, "from" | "to" | "query");
    if !takes_text && !node.own_text().trim().is_empty() {
        cx.warning(node, "strayText", format!("the text in {} is ignored; move it to <documentation>", label(node)));
    }
}
