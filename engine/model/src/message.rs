//! A message: a body, and the fields that JMS calls headers and properties.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use jaq_json::Val;
use serde::{Deserialize, Serialize};

use crate::{CallId, Destination, InstanceId, MessageId, Span, Timestamp, Value, entry::Entry, json};

pub const DEFAULT_PRIORITY: u8 = 4;
pub const MAX_PRIORITY: u8 = 9;

/// A message that Baton has accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    /// When it was accepted, by the database's clock.
    pub timestamp: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// 1 on its first delivery.
    pub delivery_count: u32,
    pub fields: Fields,
    pub body: Value,
    /// Who waits for the reply to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub return_to: Option<ReturnAddress>,
    /// Set on the request of an `invoke`, and not on what a process makes of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<CallMark>,
}

/// Ties a request to its `invoke`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallMark {
    /// The same on every attempt. The request is withdrawn by it.
    pub key: MessageId,
    /// How many calls, this one included, lead to an instance that the request starts.
    pub depth: u32,
}

impl Message {
    /// The key of the `invoke` whose request it is.
    pub fn call_key(&self) -> Option<MessageId> {
        self.call.map(|call| call.key)
    }
}

/// What a sender can say about a message besides its body.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Destination>,
    /// JMS's `type`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, Property>,
    /// The name of the token that sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<String>,
    /// The headers of the HTTP request that brought it, by lower-case name, less credentials.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub http: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub framing: Option<Framing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub producer: Option<Box<Producer>>,
    /// Identifies the connection that published it to a topic, for subscribers that leave out their own messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// What its envelope said besides the body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soap: Option<Box<crate::soap_context::Context>>,
}

/// How its sender described the body, so that consumers get it described in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Framing {
    /// It is what JMS calls a bytes message, not a text message.
    pub bytes: bool,
    /// The content type is the sender's, not a guess.
    pub typed: bool,
}

/// What a JMS or AMQP producer stamps on a message. Baton stores it and hands it on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Producer {
    /// As `getJMSMessageID` gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    /// By the producer's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
    /// The message is stored all the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub non_persistent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_sequence: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extras: Option<Extras>,
}

/// What only the protocol that brought a message can say about it, in that protocol's own encoding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extras {
    OpenWire(Bytes),
    Amqp(Bytes),
}

impl Fields {
    pub fn priority(&self) -> u8 {
        self.priority.unwrap_or(DEFAULT_PRIORITY)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Property {
    Boolean(bool),
    /// Java's `int` if it fits, and otherwise its `long`.
    Integer(i64),
    /// Java's `double`.
    Float(f64),
    String(String),
    /// Text from a protocol that has no types. A selector gives it the type of what it is compared with.
    Untyped(String),
    Null,
    Byte(i8),
    Short(i16),
    Long(i64),
    /// Java's `float`.
    Single(f32),
    /// A character, bytes, a list or a map, which some clients allow though JMS does not.
    Other(Box<Entry>),
}

impl Property {
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Untyped(text) => Some(text),
            _ => None,
        }
    }

    pub fn json(&self) -> Val {
        match self {
            Self::Float(number) if number.is_finite() => Val::from(*number),
            Self::String(text) | Self::Untyped(text) => json::string(text),
            other => Entry::from(other).json(),
        }
    }
}

impl From<Entry> for Property {
    fn from(entry: Entry) -> Self {
        match entry {
            Entry::Null => Self::Null,
            Entry::Boolean(flag) => Self::Boolean(flag),
            Entry::Byte(number) => Self::Byte(number),
            Entry::Short(number) => Self::Short(number),
            Entry::Int(number) => Self::Integer(number.into()),
            Entry::Long(number) if i32::try_from(number).is_ok() => Self::Long(number),
            Entry::Long(number) => Self::Integer(number),
            Entry::Float(number) => Self::Single(number),
            Entry::Double(number) => Self::Float(number),
            Entry::String(text) => Self::String(text),
            other @ (Entry::Char(_) | Entry::Bytes(_) | Entry::List(_) | Entry::Map(_)) => Self::Other(other.into()),
        }
    }
}

impl From<&Property> for Entry {
    fn from(property: &Property) -> Self {
        match property {
            Property::Null => Self::Null,
            Property::Boolean(flag) => Self::Boolean(*flag),
            Property::Byte(number) => Self::Byte(*number),
            Property::Short(number) => Self::Short(*number),
            Property::Integer(number) => Self::integer(*number),
            Property::Long(number) => Self::Long(*number),
            Property::Single(number) => Self::Float(*number),
            Property::Float(number) => Self::Double(*number),
            Property::String(text) | Property::Untyped(text) => Self::String(text.clone()),
            Property::Other(entry) => (**entry).clone(),
        }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(number) if number.is_finite() => number.fmt(f),
            Self::String(text) | Self::Untyped(text) => text.fmt(f),
            other => json::text(&other.json()).fmt(f),
        }
    }
}

/// A message as its sender hands it over, before it has an id and a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub fields: Fields,
    pub body: Value,
    /// Counted from acceptance. Zero means for ever, as in JMS.
    pub ttl: Option<Span>,
    /// Takes the place of `ttl`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    pub delay: Option<Span>,
}

impl Outgoing {
    pub fn new(body: Value) -> Self {
        Self { fields: Fields::default(), body, ttl: None, expires_at: None, delay: None }
    }

    /// The message that this becomes when it is accepted at `now`.
    pub fn stamp(&self, id: MessageId, now: Timestamp) -> Message {
        Message {
            id,
            timestamp: now,
            expires_at: self.expires_at.or(self.ttl.filter(|ttl| ttl.is_positive()).map(|ttl| now.plus(ttl))),
            delivery_count: 1,
            fields: self.fields.clone(),
            body: self.body.clone(),
            return_to: None,
            call: None,
        }
    }
}

/// Begins the name of the temporary queue at which an `invoke` waits for its reply.
pub const REPLY_PREFIX: &str = "reply.";

/// Where the reply to a request goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReturnAddress {
    /// The HTTP caller who posted the message with this id.
    Caller(MessageId),
    /// An `invoke` in another instance.
    Call { instance: InstanceId, call: CallId },
    /// The `replyTo` of a queued request.
    Destination { to: Destination, correlation_id: String },
    /// An HTTP caller who has named a `ReplyTo` or a `FaultTo`.
    Addressed(Box<crate::soap_context::Addressee>),
}

impl ReturnAddress {
    /// The id of the request, if an HTTP caller has posted it.
    pub fn request(&self) -> Option<MessageId> {
        match self {
            Self::Caller(request) => Some(*request),
            Self::Addressed(addressee) => Some(addressee.request),
            Self::Call { .. } | Self::Destination { .. } => None,
        }
    }

    /// Whether it is an `invoke` that waits, be it behind a queue.
    pub fn is_instance(&self) -> bool {
        self.instance().is_some()
    }

    /// The instance of that `invoke`.
    pub fn instance(&self) -> Option<InstanceId> {
        match self {
            Self::Call { instance, .. } => Some(*instance),
            Self::Destination { to: Destination::TemporaryQueue(name), .. } => {
                name.strip_prefix(REPLY_PREFIX)?.split('.').next()?.parse().ok()
            }
            Self::Destination { .. } | Self::Caller(_) | Self::Addressed(_) => None,
        }
    }
}
