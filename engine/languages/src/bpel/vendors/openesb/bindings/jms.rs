//! The JMS and WebSphere MQ bindings, on Baton's own queues and topics.

use std::sync::Arc;

use baton_model::{Destination, Span, jms::Type, soap::shape::MessageShape};
use baton_xml::SourceNode;

use super::Bound;
use crate::bpel::compile::adapter::{Adapter, Field, Format, Messaging, Payload, Properties, Transport, names};

const PARTS: [(&str, Field); 7] = [
    ("correlationIdPart", Field::CorrelationId),
    ("typePart", Field::Type),
    ("priorityPart", Field::Priority),
    ("deliveryModePart", Field::DeliveryMode),
    ("messageIDPart", Field::MessageId),
    ("redeliveredPart", Field::Redelivered),
    ("timestampPart", Field::Timestamp),
];
const RECEIVE: &str = "receive from the queue, with a correlation set, in place of invoking it";

pub fn adapter(bound: &Bound, properties: &mut Properties) -> Option<Adapter> {
    bound.operation.iter().for_each(|operation| properties.add_attributes(operation));
    let name = names::without_variables(&properties.required("destination", &bound.origin)?);
    let is_topic = properties.text("destinationType").is_some_and(|kind| kind.eq_ignore_ascii_case("Topic"));
    let destination = if is_topic { Destination::topic(&name) } else { Destination::queue(&name) };
    let mut span = |name| properties.number(name).map(Span::from_millis).filter(|span| span.is_positive());
    let messaging = Messaging {
        ttl: span("timeToLive"),
        timeout: span("timeout"),
        priority: properties.read("priority", Field::priority),
        selector: properties.text("messageSelector").filter(|_| bound.is_inbound),
        destination: properties.or_refuse(&bound.origin, destination)?,
    };
    properties.only("verb", &["write", "poll"], RECEIVE);
    properties.differs("redeliveryHandling", "a message that no instance can take goes to the queue's dead letters");
    properties.cosmetic(
        "transaction deliveryMode disableMessageID disableMessageTimeStamp clientID subscriptionName \
         subscriptionDurability concurrencyMode maxConcurrentConsumers batchSize validateMessageSelector",
    );
    let input = payload(bound, bound.input.as_ref(), &bound.request, properties)?;
    let output = match &bound.response {
        Some(response) => Some(payload(bound, bound.output.as_ref(), response, properties)?),
        None => None,
    };
    if output.iter().flat_map(|it| &it.fields).any(|(_, field)| !matches!(field, Field::Property(..))) {
        return properties
            .refuse(&bound.origin, "a reply has parts only for its body and properties; remove the others");
    }
    Some(Adapter { output, ..Adapter::new(bound.origin.clone(), Transport::Messaging(messaging), input) })
}

fn payload(
    bound: &Bound,
    at: Option<&SourceNode>,
    message: &Arc<MessageShape>,
    all: &mut Properties,
) -> Option<Payload> {
    // The input and the output have the same attributes.
    let mut own = Properties::default();
    at.iter().for_each(|at| own.add_attributes(at));
    let payload = read_payload(bound, at, message, &mut own);
    if payload.is_some() {
        own.refuse_unread();
    }
    all.refusals.append(&mut own.refusals);
    payload
}

fn read_payload(
    bound: &Bound,
    at: Option<&SourceNode>,
    message: &Arc<MessageShape>,
    properties: &mut Properties,
) -> Option<Payload> {
    let kind = properties.text("messageType").unwrap_or_default();
    properties.only(
        "messageType",
        &["TextMessage", "BytesMessage", "MapMessage", "Message"],
        "use a text, bytes or map message",
    );
    properties.only("forwardAsAttachment", &["false"], "remove it, and the part holds the content");
    let mut payload =
        bound.payload(message, if kind == "BytesMessage" { "bytesPart" } else { "textPart" }, properties)?;
    properties.cosmetic("textPart bytesPart");
    for (attribute, field) in PARTS {
        payload.fields.extend(properties.read(attribute, |part| Payload::index(message, part)).map(|it| (it, field)));
    }
    let mut entries = Vec::new();
    for entry in at.into_iter().flat_map(|at| at.node.descendants().map(|node| at.at(&node))) {
        let node = &entry.node;
        if node.is_element() && matches!(node.local_name(), "property" | "mappart") {
            let part = properties.or_refuse(&entry, Payload::index(message, node.token("part").unwrap_or_default()))?;
            let kind = properties.or_refuse(&entry, Type::named(node.token("type").unwrap_or("string")))?;
            let name = node.token("name").unwrap_or_default().to_owned();
            match node.local_name() {
                "property" => payload.fields.push((part, Field::Property(name, kind))),
                _ => entries.push((name, part, kind)),
            }
        }
    }
    match &kind[..] {
        "MapMessage" => payload.format = Format::Map(entries),
        "BytesMessage" if matches!(payload.format, Format::Text | Format::Xml) => {
            payload.encoding = Some("UTF-8".into())
        }
        "Message" => payload.format = Format::Nothing,
        _ => {}
    }
    Some(payload)
}

pub fn mq_adapter(bound: &Bound, properties: &mut Properties) -> Option<Adapter> {
    bound.operation.iter().chain(&bound.input).for_each(|element| properties.add_attributes(element));
    let queue = Destination::queue(&names::without_variables(&properties.required("queueName", &bound.origin)?));
    let transport = Transport::Messaging(Messaging::new(properties.or_refuse(&bound.origin, queue)?));
    if bound.response.is_some() {
        return properties.refuse(&bound.origin, format!("an operation of WebSphere MQ must be one-way; {RECEIVE}"));
    }
    let mut elements = bound.origin.node.descendants().filter(|it| super::component(it).is_some());
    if let Some(header) = elements.find(|it| !matches!(it.local_name(), "operation" | "body")) {
        let message =
            format!("<{}> is not supported; use a JMS binding, whose parts can be fields", header.qualified_name());
        return properties.refuse(&bound.origin.at(&header), message);
    }
    properties.cosmetic("transaction queueOpenOptions pollingInterval operationType SyncPoint MessageType");
    Some(Adapter::new(bound.origin.clone(), transport, bound.payload(&bound.request, "MessageBody", properties)?))
}
