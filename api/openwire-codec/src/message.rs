//! An OpenWire message as one of Baton's, and the reverse.

use baton_model::{
    Outgoing, Property, Span, Timestamp, excerpt,
    jms::{Entry, Extras, Producer, QUICK_BYTES},
    message::MAX_PRIORITY,
};
use bytes::Bytes;

pub use crate::body::too_large;
use crate::{
    Error, MessageId, Name, ProducerId, Result, body,
    command::{Message, MessageType},
    entries,
};

pub const MAX_PROPERTY_BYTES: usize = 1 << 20;
const DELAY: &str = "AMQ_SCHEDULED_DELAY";
pub const DELIVERY_COUNT: &str = "JMSXDeliveryCount";
/// They have fields of their own, so they are never properties.
const RESERVED: [&str; 6] =
    [DELAY, DELIVERY_COUNT, "JMSXGroupID", "JMSXGroupSeq", "JMSXUserID", "JMSXGroupFirstForConsumer"];
/// Ignoring these would send once what was meant to be sent on a schedule.
const REPEATING: [&str; 2] = ["AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_REPEAT"];
/// What a client adds to a message's properties and content when it counts it against a producer's window.
pub const OVERHEAD_BYTES: usize = 1024;

impl Message {
    /// As its client counts it against the producer's window.
    pub fn size(&self) -> usize {
        OVERHEAD_BYTES + [&self.content, &self.properties].into_iter().flatten().map(|part| part.len()).sum::<usize>()
    }

    /// Whether [`outgoing`] is sure not to hold up the other connections of its thread. zlib expands about 1,000 times.
    pub fn is_quick(&self) -> bool {
        let content = self.content.as_ref().map_or(0, |content| content.len());
        self.size() <= QUICK_BYTES && !(self.is_compressed && content > QUICK_BYTES / 64)
    }
}

/// Its body may have `max_body_bytes` once it is expanded.
pub fn outgoing(kind: MessageType, message: &Message, max_body_bytes: usize) -> Result<Outgoing> {
    let body = body::read(kind, message.content.as_ref(), message.is_compressed, max_body_bytes)?;
    let mut outgoing = Outgoing::from_jms(body, None).map_err(|error| Error::Content(error.to_string()))?;
    for (name, value) in properties(message)? {
        if REPEATING.contains(&name.as_str()) && !is_nothing(&value) {
            return Err(Error::Content(format!(
                "`{name}` is not supported; have a process send the message on a timer"
            )));
        } else if name == DELAY {
            outgoing.delay = delay(&value)?;
        } else if !RESERVED.contains(&name.as_str()) {
            outgoing.fields.properties.insert(name, Property::from(value));
        }
    }
    outgoing.expires_at = (message.expiration > 0).then(|| Timestamp::from_millis(message.expiration));
    let fields = &mut outgoing.fields;
    fields.correlation_id = message.correlation_id.clone();
    fields.reply_to = message.reply_to.as_ref().map(Name::destination).transpose()?;
    fields.kind = message.kind.clone();
    fields.priority = Some(message.priority.clamp(0, MAX_PRIORITY as i8) as u8);
    fields.group = message.group.clone();
    fields.producer = Some(Box::new(Producer {
        message_id: Some(message.id.to_string()),
        timestamp: Some(Timestamp::from_millis(message.timestamp)),
        non_persistent: !message.is_persistent,
        group_sequence: Some(message.group_sequence).filter(|sequence| *sequence != 0),
        extras: Some(Extras::OpenWire(Bytes::new())),
        delivery_time: None,
    }));
    Ok(outgoing)
}

fn properties(message: &Message) -> Result<Vec<(String, Entry)>> {
    match &message.properties {
        None => Ok(Vec::new()),
        Some(bytes) if bytes.len() > MAX_PROPERTY_BYTES => {
            Err(Error::content(format_args!("at most {MAX_PROPERTY_BYTES} bytes of properties"), bytes.len()))
        }
        Some(bytes) => entries::read_map(bytes).map_err(|error| error.within("properties")),
    }
}

fn is_nothing(value: &Entry) -> bool {
    *value == Entry::Null || matches!(value.json().to_string().trim_matches('"'), "" | "0")
}

fn delay(value: &Entry) -> Result<Option<Span>> {
    if is_nothing(value) {
        return Ok(None);
    }
    let text = value.json().to_string();
    let millis = text.trim_matches('"').trim().parse::<i64>().ok().filter(|millis| *millis >= 0);
    let wrong = || Error::content(format_args!("a number of milliseconds as `{DELAY}`"), excerpt(&text));
    millis.map(|millis| Some(Span::from_millis(millis))).ok_or_else(wrong)
}

/// The id by which a client knows the message, on any connection to any node.
///
/// A failover client drops a message whose producer and sequence it has seen. So a message keeps those only if it is as
/// an OpenWire client sent it. One that was resubmitted or replayed, at the time `moved`, comes again on purpose.
pub fn identity(message: &baton_model::Message, moved: Option<Timestamp>) -> MessageId {
    let is_native = message.fields.producer.as_ref().is_some_and(|it| matches!(it.extras, Some(Extras::OpenWire(_))));
    let parsed = message.producer_id().filter(|_| is_native && moved.is_none()).and_then(MessageId::parse);
    parsed.filter(|id| id.sequence >= 0).unwrap_or_else(|| {
        let (connection, value) = (format!("ID:{}", message.id), moved.map_or(0, Timestamp::millis));
        let producer = ProducerId { connection, value, session: 0 };
        MessageId { text: Some(message.jms_message_id()), producer, sequence: 0, broker_sequence: 0 }
    })
}

/// The message as it goes to `destination` under `id`, with `more` among its properties.
pub fn encode(
    message: baton_model::Message,
    destination: Name,
    id: MessageId,
    more: Option<(&str, Entry)>,
) -> (MessageType, Message) {
    let (kind, content) = body::write(message.jms_body());
    let own = message.fields.properties.iter().filter(|(name, _)| !RESERVED.contains(&name.as_str()));
    let properties = Vec::from_iter(own.map(|(name, value)| (name.as_str(), Entry::from(value))).chain(more));
    let encoded = Message {
        producer: Some(id.producer.clone()),
        destination,
        id,
        content,
        properties: (!properties.is_empty()).then(|| entries::write_map(&properties)),
        group_sequence: message.group_sequence().unwrap_or(0),
        is_persistent: message.is_persistent(),
        expiration: message.expires_at.map_or(0, Timestamp::millis),
        priority: message.fields.priority() as i8,
        reply_to: message.fields.reply_to.as_ref().map(Name::from),
        timestamp: message.jms_timestamp().millis(),
        broker_in_time: message.timestamp.millis(),
        group: message.fields.group,
        correlation_id: message.fields.correlation_id,
        kind: message.fields.kind,
        user: message.fields.sender,
        ..Message::default()
    };
    (kind, encoded)
}
