//! A SEND frame as a message, and a message as a MESSAGE frame, with ActiveMQ's header names.

use std::time::SystemTime;

use baton_model::{
    Destination, Fields, Outgoing, Property, Span, Timestamp, Value,
    message::{Framing, MAX_PRIORITY},
    value::{self, Format},
};
use baton_runtime::Envelope;
use bytes::Bytes;

use super::{
    addresses::{Addresses, routed},
    frame::{Command, Frame},
    refusal::{Refusal, Result},
};

/// Headers that mean something to the broker. They are never properties, and no property is written as one.
const RESERVED: [&str; 23] = [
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
    "JMSXGroupID",
    "JMSXDeliveryCount",
    "JMSXUserID",
    "AMQ_SCHEDULED_DELAY",
];
/// How Artemis's clients delay a message, until some milliseconds since 1970.
const SCHEDULED_TIME: &str = "AMQ_SCHEDULED_TIME";
/// Ignoring these would send once what was meant to be sent on a schedule.
const REPEATING: [&str; 2] = ["AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_REPEAT"];
/// The most destinations in one `destination`, between commas.
const MAX_COMPOSITE: usize = 16;
/// Guessing the type of a larger body would hold up the thread's other connections.
const QUICK_GUESS_BYTES: usize = 64 << 10;

pub async fn sends(frame: &Frame, addresses: &Addresses) -> Result<Vec<(Destination, Outgoing)>> {
    let destinations = frame.required("destination")?;
    if destinations.split(',').count() > MAX_COMPOSITE {
        return Err(Refusal::expected(format!("at most {MAX_COMPOSITE} destinations between commas"), destinations));
    }
    let mut message = outgoing(frame)?;
    if let Some(due) = instant(frame, SCHEDULED_TIME)? {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        message.delay = Some(Span::from_millis(due.saturating_sub(now).max(0)));
        message.fields.properties.remove(SCHEDULED_TIME);
    }
    if let Some(reply_to) = frame.header("reply-to").filter(|text| !text.is_empty()) {
        message.fields.reply_to = Some(addresses.resolve(reply_to).await?);
    }
    let mut sends: Vec<(Destination, Outgoing)> = Vec::with_capacity(1);
    for name in destinations.split(',') {
        // In `/topic/a,b` both are topics.
        let to = match sends.first() {
            Some((Destination::Topic(_), _)) if !name.trim().starts_with('/') => Destination::topic(name.trim())?,
            _ => addresses.resolve(&routed(frame, "destination-type", name)?).await?,
        };
        sends.push((to, message.clone()));
    }
    Ok(sends)
}

pub fn outgoing(frame: &Frame) -> Result<Outgoing> {
    if let Some(name) = REPEATING.iter().find(|name| frame.header(name).is_some_and(|text| !matches!(text, "" | "0"))) {
        return Err(Refusal::new(format!("`{name}` is not supported; have a process send the message on a timer")));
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
        expires_at: instant(frame, "expires")?.filter(|millis| *millis > 0).map(Timestamp::from_millis),
        delay: frame.number("AMQ_SCHEDULED_DELAY")?.map(Span::from_millis),
        ..Outgoing::new(body(content_type, frame.body.clone())?)
    })
}

/// Milliseconds since 1970. Today's seconds would pass for a time in that year, and the message would expire unread.
fn instant(frame: &Frame, name: &str) -> Result<Option<i64>> {
    match frame.number::<i64>(name)? {
        Some(seconds @ 1_000_000_000..100_000_000_000) => {
            Err(Refusal::expected(format!("milliseconds since 1970 as `{name}`, not seconds"), &seconds.to_string()))
        }
        millis => Ok(millis),
    }
}

pub fn is_reserved(name: &str) -> bool {
    // A 1.0 client trims names.
    RESERVED.contains(&name.trim())
}

/// Any bytes are accepted. Without a content type they get the one that fits, so that processes can read them.
fn body(content_type: Option<&str>, bytes: Bytes) -> Result<Value> {
    let guess = || {
        let guessed = Value::received(None, bytes.clone());
        // Only the type is kept: a parsed document is much larger than its text.
        Value::from_body(guessed.as_ref().ok().and_then(|value| value.stored().0).unwrap_or(value::TEXT), bytes.clone())
    };
    match content_type {
        Some(name) if name.contains(char::is_control) => {
            Err(Refusal::expected("a content-type without control characters", &name.escape_debug().to_string()))
        }
        Some(name) => Ok(Value::from_body(name, bytes)),
        None if bytes.len() <= QUICK_GUESS_BYTES => Ok(guess()),
        None => Ok(tokio::task::block_in_place(guess)),
    }
}

/// The frame, and whether it is a text message. `source` is what the subscription reads.
pub fn frame(envelope: Envelope, source: &Destination, addresses: &Addresses) -> (Frame, bool) {
    let Envelope { message, topic, origin, .. } = envelope;
    let fields = &message.fields;
    let destination = match (source, topic) {
        (Destination::Topic(_), Some(topic)) => Destination::Topic(topic).to_string(),
        _ => addresses.name(source),
    };
    let (content_type, body) = message.body.body();
    // A text message is in UTF-8.
    let is_text = || Format::of(content_type) != Format::Bytes && str::from_utf8(&body).is_ok();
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
        ("reply-to", fields.reply_to.as_ref().map(|to| addresses.name(to))),
        ("type", fields.kind.clone()),
        ("original-destination", origin.map(|origin| origin.to_string())),
        ("JMSXGroupID", fields.group.clone()),
        ("JMSXDeliveryCount", Some(message.delivery_count.to_string())),
        ("JMSXUserID", fields.sender.clone()),
    ];
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let properties = fields.properties.iter().filter(|(name, _)| !is_reserved(name));
    let headers = headers.chain(properties.map(|(name, value)| (name.clone(), value.to_string()))).collect();
    (Frame { command: Command::Message, headers, body }, !framing.bytes)
}
