//! A SEND frame as a message, and a message as a MESSAGE frame, with ActiveMQ's header names.

use baton_model::{
    Destination, Fields, Message, Outgoing, Property, Span, Timestamp, Value,
    jms::{self, BodyKind},
    message::{Framing, MAX_PRIORITY},
};
use bytes::Bytes;

use crate::{
    frame::{Command, Frame},
    headers::{HeaderError, Result},
};

/// How the name of another connection's temporary destination begins, in place of `/temp-`.
pub const REMOTE: &str = "/remote-temp-";
/// Headers that mean something to the broker. They are never properties, and no property is written as one.
const RESERVED: [&str; 24] = [
    "destination",
    "message-id",
    "subscription",
    "ack",
    "browser",
    "receipt",
    "passcode",
    "transaction",
    "content-length",
    "content-type",
    "amq-msg-type",
    "correlation-id",
    "reply-to",
    "type",
    "priority",
    "persistent",
    "expires",
    "timestamp",
    "redelivered",
    "JMSMessageID",
    "JMSXGroupID",
    "JMSXDeliveryCount",
    "JMSXUserID",
    "AMQ_SCHEDULED_DELAY",
];
/// Ignoring these would send once what was meant to be sent on a schedule.
const REPEATING: [&str; 2] = ["AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_REPEAT"];

pub fn outgoing(frame: &Frame) -> Result<Outgoing> {
    if let Some(name) = REPEATING.iter().find(|name| frame.header(name).is_some_and(|text| !matches!(text, "" | "0"))) {
        return Err(HeaderError(format!("`{name}` is not supported; have a process send the message on a timer")));
    }
    let text = |name| frame.header(name).map(String::from);
    let content_type = frame.header("content-type").filter(|name| !name.trim().is_empty());
    let bytes = frame.header("amq-msg-type").map_or(frame.header("content-length").is_some(), |kind| kind == "bytes");
    let properties = frame.headers.iter().filter(|(name, _)| !is_reserved(name));
    let fields = Fields {
        correlation_id: text("correlation-id"),
        kind: text("type"),
        priority: frame.number::<i64>("priority")?.map(|priority| priority.clamp(0, MAX_PRIORITY.into()) as u8),
        group: text("JMSXGroupID"),
        properties: properties.map(|(name, value)| (name.clone(), Property::Untyped(value.clone()))).collect(),
        framing: Some(Framing { bytes, typed: content_type.is_some() }),
        ..Fields::default()
    };
    Ok(Outgoing {
        fields,
        expires_at: frame.instant("expires")?.filter(|millis| *millis > 0).map(Timestamp::from_millis),
        delay: frame.number("AMQ_SCHEDULED_DELAY")?.map(Span::from_millis),
        ..Outgoing::new(body(content_type, frame.body.clone())?)
    })
}

pub fn is_reserved(name: &str) -> bool {
    // A 1.0 client trims names.
    RESERVED.contains(&name.trim())
}

/// Any bytes are accepted. Without a content type they get the one that fits, so that processes can read them.
fn body(content_type: Option<&str>, bytes: Bytes) -> Result<Value> {
    let guess = || jms::guess(bytes.clone());
    match content_type {
        Some(name) if name.contains(char::is_control) => {
            Err(HeaderError::expected("a content-type without control characters", &name.escape_debug().to_string()))
        }
        Some(name) => Ok(Value::from_body(name, bytes)),
        None if bytes.len() <= jms::QUICK_BYTES => Ok(guess()),
        None => Ok(tokio::task::block_in_place(guess)),
    }
}

/// What a destination is called on a connection that does not own it.
pub fn public_name(destination: &Destination) -> String {
    match destination {
        Destination::Queue(_) | Destination::Topic(_) => destination.to_string(),
        Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_) => {
            destination.to_string().replacen("/temp-", REMOTE, 1)
        }
    }
}

/// The frame, and whether it is a text message. `origin` is where a dead letter died, and `name` writes `reply-to`.
pub fn frame(
    message: Message,
    destination: String,
    origin: Option<String>,
    name: impl Fn(&Destination) -> String,
) -> (Frame, bool) {
    let fields = &message.fields;
    let (content_type, mut body) = message.body.body();
    // A JMS message without a body. What a process or HTTP sends without one is the JSON `null`.
    if fields.framing.is_some() && jms::is_absent(&message.body) {
        body.clear();
    }
    // A text message is in UTF-8.
    let is_text =
        || !matches!(message.body_kind(), BodyKind::Bytes | BodyKind::Object) && str::from_utf8(&body).is_ok();
    let framing = fields.framing.unwrap_or_else(|| Framing { bytes: !is_text(), typed: true });
    let headers = [
        ("destination", Some(destination)),
        ("message-id", Some(message.id.to_string())),
        ("content-type", framing.typed.then(|| content_type.to_owned())),
        ("timestamp", Some(message.timestamp.millis().to_string())),
        ("expires", Some(message.expires_at.map_or(0, Timestamp::millis).to_string())),
        ("priority", Some(fields.priority().to_string())),
        ("persistent", Some("true".to_owned())),
        ("redelivered", (message.delivery_count > 1).then(|| "true".to_owned())),
        ("correlation-id", fields.correlation_id.clone()),
        ("reply-to", fields.reply_to.as_ref().map(name)),
        ("type", fields.kind.clone()),
        ("original-destination", origin),
        ("JMSMessageID", message.producer_id().map(str::to_owned)),
        ("JMSXGroupID", fields.group.clone()),
        ("JMSXDeliveryCount", Some(message.delivery_count.to_string())),
        ("JMSXUserID", fields.sender.clone()),
    ];
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let properties = fields.all_properties();
    let properties = properties.iter().filter(|(name, value)| !is_reserved(name) && **value != Property::Null);
    let headers = headers.chain(properties.map(|(name, value)| (name.clone(), value.to_string()))).collect();
    (Frame { command: Command::Message, headers, body }, !framing.bytes)
}
