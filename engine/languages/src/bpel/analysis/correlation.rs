//! Correlation sets and their use: simple properties (SA00045), patterns (SA00046), and an alias for each message
//! that a set is read from (SA00021, SA00088).

use std::collections::{BTreeSet, HashMap, HashSet};

use baton_model::wsdl::{DataType, Message};
use baton_xml::{Node, QName};

use super::{context::Context, messaging::MESSAGING};
use crate::bpel::document::{Construct, Kind, Pattern};

pub(super) fn check(cx: &mut Context) {
    let sets: HashMap<_, _> = cx.all(&["correlationSet"]).map(|set| (set, properties(cx, set))).collect();
    let mut checked = HashSet::new();
    for activity in cx.all(&MESSAGING) {
        let is_event = activity.local_name() == "onEvent";
        let (undeclared, unreadable) =
            if is_event { ("SA00088", "SA00088") } else { ("undeclaredCorrelationSet", "SA00021") };
        for correlation in activity.listed("correlations") {
            let messages = messages(cx, activity, &correlation);
            let Some(name) = correlation.token("set") else { continue };
            let Some(set) = cx.declaration(&correlation, Kind::CorrelationSet, name, undeclared) else { continue };
            for message in messages.into_iter().flatten() {
                let (key, subject) = ((set, &message.name), DataType::Message(message.name.clone()));
                let mut properties = sets.get(set).into_iter().flatten();
                if checked.insert((key, is_event)) {
                    properties.all(|property| cx.require_alias(&correlation, property, &subject, unreadable));
                }
            }
        }
    }
}

/// Checks the properties of a set, and gives those that are defined.
fn properties(cx: &mut Context, set: &Node) -> BTreeSet<QName> {
    let definitions = cx.definitions;
    let names: BTreeSet<_> = set.qnames("properties").into_iter().collect();
    for name in &names {
        let Some(property) = cx.defined(set, "property", name, &definitions.properties) else { continue };
        let is_simple = match &property.content {
            Some(DataType::Type(name)) => definitions.schemas.is_simple(name),
            Some(DataType::Element(name)) => definitions.schemas.is_simple_element(name),
            _ => Some(false),
        };
        if is_simple == Some(false) {
            let message =
                format!("the property `{name}` is in a correlation set; give it a simple type, such as xsd:string");
            cx.error(set, "SA00045", message);
        } else if let Some(content) = &property.content {
            cx.require_type(set, content);
        }
    }
    names.into_iter().filter(|name| definitions.properties.contains_key(name)).collect()
}

/// Checks a correlation's pattern, and gives the messages that the correlation applies to.
fn messages<'a>(cx: &mut Context<'a>, activity: &Node, correlation: &Node) -> [Option<&'a Message>; 2] {
    let (process, definitions) = (cx.process, cx.definitions);
    let (sent, received) =
        (process.sent_message(activity, definitions), process.received_message(activity, definitions));
    let has_pattern = correlation.attribute("pattern").is_some();
    if activity.local_name() != "invoke" {
        if has_pattern {
            cx.warning(
                correlation,
                "unknownAttribute",
                "only an <invoke> takes `pattern`, so it is ignored; remove it",
            );
        }
        return [sent, received];
    }
    if let Some(operation) = process.interaction(activity, definitions).map(|interaction| interaction.operation)
        && operation.output.is_some() != has_pattern
    {
        let advice = match has_pattern {
            true => "is one-way; remove `pattern`",
            false => "has a response; set `pattern` to `request`, `response` or `request-response`",
        };
        cx.error(correlation, "SA00046", format!("the operation `{}` {advice}", operation.name));
    }
    match correlation.pattern() {
        Some(Pattern::Request) | None => [sent, None],
        Some(Pattern::Response) => [None, received],
        Some(Pattern::RequestResponse) => [sent, received],
    }
}
