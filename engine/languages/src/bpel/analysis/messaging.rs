//! `invoke`, `receive`, `reply`, `onMessage` and `onEvent`: their partner link and operation, and how
//! their variables and parts fit the operation's messages.

use std::collections::HashSet;

use baton_model::{
    diagnostic::Severity,
    wsdl::{DataType, Message, Operation},
};
use baton_xml::{Node, QName};

use super::{
    context::{Context, label},
    imported::given,
};
use crate::bpel::document::{Construct, Kind};

pub(super) const MESSAGING: [&str; 5] = ["invoke", "receive", "reply", "onMessage", "onEvent"];

/// One message of an activity: where its data goes or comes from, and the rules that govern that.
struct MessageUse {
    attribute: &'static str,
    parts: &'static str,
    /// The rule against using both.
    both: &'static str,
    /// The rule that the variable has the message's type.
    mismatch: &'static str,
}

impl MessageUse {
    fn of(activity: &Node) -> &'static [Self] {
        match activity.local_name() {
            "invoke" => &[
                Self { attribute: "inputVariable", parts: "toParts", both: "SA00051", mismatch: "SA00048" },
                Self { attribute: "outputVariable", parts: "fromParts", both: "SA00052", mismatch: "SA00048" },
            ],
            "receive" => &[Self { attribute: "variable", parts: "fromParts", both: "SA00055", mismatch: "SA00058" }],
            "reply" => &[Self { attribute: "variable", parts: "toParts", both: "SA00059", mismatch: "SA00058" }],
            "onMessage" => &[Self { attribute: "variable", parts: "fromParts", both: "SA00063", mismatch: "SA00058" }],
            _ => &[Self { attribute: "variable", parts: "fromParts", both: "SA00085", mismatch: "SA00087" }],
        }
    }

    fn sends(&self) -> bool {
        self.parts == "toParts"
    }
}

pub(super) fn check(cx: &mut Context) {
    let mut inspected = HashSet::new();
    for activity in cx.all(&MESSAGING) {
        if activity.local_name() == "onEvent" {
            event_variable(cx, activity);
        }
        let operation = operation(cx, activity);
        for carrier in MessageUse::of(activity) {
            let data = variables(cx, activity, carrier);
            let Some(message) = operation.and_then(|operation| message(cx, activity, carrier, operation)) else {
                continue;
            };
            fit(cx, activity, carrier, data, message);
            if inspected.insert(&message.name) {
                part_types(cx, message);
            }
        }
    }
}

/// The activity's partner link, if it is declared and has the role that the activity needs.
fn partner_link<'a>(cx: &mut Context<'a>, activity: &Node) -> Option<&'a Node> {
    let (name, role) = (activity.token("partnerLink")?, activity.role());
    let is_event = activity.local_name() == "onEvent";
    let link = cx.declaration(activity, Kind::PartnerLink, name, "SA00010");
    if link.is_some_and(|link| link.attribute(role).is_some()) {
        return link;
    }
    if link.is_some() || is_event {
        let message = format!("{} needs a partner link `{name}` that has `{role}`; declare it so", label(activity));
        cx.error(activity, if is_event { "SA00084" } else { "missingRole" }, message);
    }
    None
}

fn operation<'a>(cx: &mut Context<'a>, activity: &Node) -> Option<&'a Operation> {
    let link = partner_link(cx, activity)?;
    let port_type = cx.process.port_type(link, activity.role(), cx.definitions)?;
    if let Some(written) = activity.qname("portType").filter(|written| *written != port_type.name) {
        let message = format!(
            "`portType` is `{written}`, but the partner link's role has `{}`; correct or remove it",
            port_type.name
        );
        cx.error(activity, "SA00005", message);
        cx.defined(activity, "port type", &written, &cx.definitions.port_types);
    }
    let name = activity.token("operation")?;
    let operation = port_type.operation(name);
    if operation.is_none() {
        let known = port_type.operations.iter().map(|operation| operation.name.as_str());
        let advice = cx.advice(name, known, "use an operation that its WSDL lists");
        cx.error(
            activity,
            "SA00010",
            format!("the port type `{}` has no operation `{name}`; {advice}", port_type.name),
        );
    }
    operation
}

fn event_variable(cx: &mut Context, event: &Node) {
    let types = given(event, &["messageType", "element"]);
    if event.attribute("variable").is_some() {
        if types.len() != 1 {
            cx.error(
                event,
                "SA00090",
                "the `variable` of an <onEvent> needs `messageType` or `element`; give exactly one",
            );
        }
    } else if let Some(attribute) = types.first() {
        let code = if event.member("fromParts").is_some() { "SA00085" } else { "SA00090" };
        cx.error(
            event,
            code,
            format!("`{attribute}` is the type of `variable`, which this <onEvent> lacks; remove it"),
        );
    }
    if let Some(data) = DataType::read(event) {
        cx.require_type(event, &data);
    }
}

/// Resolves the variables of one message, and gives the type of the one that holds all of it.
fn variables(cx: &mut Context, activity: &Node, carrier: &MessageUse) -> Option<DataType> {
    let MessageUse { attribute, parts, .. } = carrier;
    for part in activity.listed(parts) {
        let Some(name) = part.token(if carrier.sends() { "fromVariable" } else { "toVariable" }) else { continue };
        if activity.local_name() != "onEvent" && matches!(cx.variable(&part, name), Some(DataType::Message(_))) {
            cx.warning(&part, "SA00043", format!("`{name}` holds a whole message; use a variable of the part's type"));
        }
    }
    let name = activity.token(attribute)?;
    if activity.member(parts).is_some() {
        cx.error(activity, carrier.both, format!("{} has both `{attribute}` and <{parts}>; keep one", label(activity)));
    }
    cx.variable(activity, name)
}

fn message<'a>(
    cx: &mut Context<'a>,
    activity: &Node,
    carrier: &MessageUse,
    operation: &Operation,
) -> Option<&'a Message> {
    let is_reply = activity.local_name() == "reply";
    let is_request = (activity.local_name() == "invoke") == carrier.sends() && !is_reply;
    let direction = if is_request { "input" } else { "output" };
    let name = match (if is_request { &operation.input } else { &operation.output }, activity.qname("faultName")) {
        (Some(_), Some(fault)) if is_reply => fault_message(cx, activity, operation, &fault)?,
        (Some(name), _) => name,
        (None, _) if is_request || operation.origin.node.member(direction).is_some() => {
            let message =
                format!("the operation `{}` names no valid {direction} message; correct its WSDL", operation.name);
            cx.error(activity, "SA00010", message);
            return None;
        }
        (None, _) => {
            one_way(cx, activity, carrier, operation);
            return None;
        }
    };
    cx.defined(activity, "message", name, &cx.definitions.messages)
}

fn one_way(cx: &mut Context, activity: &Node, carrier: &MessageUse, operation: &Operation) {
    let (name, MessageUse { attribute, parts, .. }) = (&operation.name, carrier);
    if activity.local_name() == "reply" {
        cx.error(activity, "oneWayReply", format!("the operation `{name}` is one-way; remove the <reply>"));
    } else if activity.attribute(attribute).is_some() || activity.member(parts).is_some() {
        cx.error(activity, "SA00047", format!("the operation `{name}` is one-way; remove `{attribute}` and <{parts}>"));
    }
}

fn fault_message<'o>(cx: &mut Context, reply: &Node, operation: &'o Operation, fault: &QName) -> Option<&'o QName> {
    let found = operation.faults.get(&*fault.local);
    if found.is_none() {
        let advice = cx.advice(&fault.local, operation.faults.keys().map(String::as_str), "declare it in the WSDL");
        cx.error(
            reply,
            "SA00010",
            format!("the operation `{}` has no fault `{}`; {advice}", operation.name, fault.local),
        );
    }
    found
}

fn fit(cx: &mut Context, activity: &Node, carrier: &MessageUse, data: Option<DataType>, message: &Message) {
    let (name, MessageUse { attribute, parts, .. }) = (&message.name, carrier);
    let fits = |data: &DataType| match data {
        DataType::Message(own) => own == name,
        DataType::Element(element) => message.sole_element() == Some(element),
        DataType::Type(_) => false,
    };
    if let Some(data) = data.filter(|data| !fits(data)) {
        let alternative = message.sole_element().map(|it| format!(" or the element `{it}`")).unwrap_or_default();
        let text =
            format!("`{attribute}` is of the {data}; this operation needs the message type `{name}`{alternative}");
        cx.error(activity, carrier.mismatch, text);
    }
    match activity.member(parts) {
        Some(list) => listed_parts(cx, &list, carrier, message),
        None if activity.attribute(attribute).is_none() && !message.parts.is_empty() => {
            let text = format!("the message `{name}` has parts; give {} `{attribute}` or <{parts}>", label(activity));
            cx.error(activity, "SA00047", text);
        }
        None => {}
    }
}

fn listed_parts(cx: &mut Context, list: &Node, carrier: &MessageUse, message: &Message) {
    let name = &message.name;
    if message.parts.is_empty() {
        cx.error(list, "SA00047", format!("the message `{name}` has no parts; remove <{}>", carrier.parts));
    }
    let mut listed = HashSet::new();
    for item in list.members() {
        let Some(part) = item.token("part") else { continue };
        cx.message_part(&item, name, part, if carrier.sends() { "SA00054" } else { "SA00053" });
        listed.insert(part.to_owned());
    }
    if let Some(missing) = message.parts.iter().find(|part| carrier.sends() && !listed.contains(&part.name)) {
        cx.error(list, "SA00050", format!("the part `{}` of `{name}` gets no value; add a <toPart>", missing.name));
    }
}

fn part_types(cx: &mut Context, message: &Message) {
    for part in &message.parts {
        let name = &part.name;
        let (severity, text) = match &part.content {
            None => (Severity::Error, format!("the part `{name}` names no valid `element` or `type`; give it one")),
            // Its name is all that running needs; only validation needs the definition.
            Some(data) if !cx.is_defined(data) => (
                Severity::Warning,
                format!("no imported file defines the {data} of the part `{name}`; import its schema"),
            ),
            Some(_) => continue,
        };
        cx.report(severity, &part.origin, "SA00010", text);
    }
}
