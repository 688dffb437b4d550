//! What an identifier names in a message: one of JMS's headers, or else a property.

use std::borrow::Cow;

use super::number::Number;
use crate::{Message, Property, jms::GROUP_SEQUENCE};

/// The header by which a subscriber leaves out what its own connection published. JMS keeps such names for brokers.
pub const CONNECTION: &str = "JMS_BatonConnection";

type Getter = for<'a> fn(&'a Message) -> Option<Operand<'a>>;

pub enum Field {
    Header(Box<str>, Getter),
    Property(Box<str>),
}

impl Field {
    pub fn named(name: &str) -> Self {
        let get: Getter = match name {
            "JMSCorrelationID" => |message| message.fields.correlation_id.as_deref().and_then(string),
            "JMSDeliveryMode" => {
                |message| string(if message.is_persistent() { "PERSISTENT" } else { "NON_PERSISTENT" })
            }
            "JMSDeliveryTime" => |message| {
                let stated = message.fields.producer.as_ref().and_then(|producer| producer.delivery_time);
                integer(stated.unwrap_or(message.jms_timestamp()).millis())
            },
            "JMSExpiration" => |message| integer(message.expires_at.map_or(0, |time| time.millis())),
            "JMSMessageID" => |message| Some(Operand::Id(message.jms_message_id(), message.id.to_string())),
            "JMSPriority" => |message| integer(message.fields.priority()),
            "JMSRedelivered" => |message| Some(Operand::Boolean(message.delivery_count > 1)),
            "JMSReplyTo" => |message| string(message.fields.reply_to.as_ref()?.to_string()),
            "JMSTimestamp" => |message| integer(message.jms_timestamp().millis()),
            "JMSType" => |message| message.fields.kind.as_deref().and_then(string),
            "JMSXDeliveryCount" => |message| integer(message.delivery_count),
            "JMSXGroupID" => |message| message.fields.group.as_deref().and_then(string),
            GROUP_SEQUENCE => |message| match message.fields.producer.as_ref().and_then(|it| it.group_sequence) {
                Some(number) => integer(number),
                None => message.fields.properties.get(GROUP_SEQUENCE)?.operand(),
            },
            CONNECTION => |message| string(message.fields.connection.as_deref().unwrap_or_default()),
            "JMSXUserID" => |message| message.fields.sender.as_deref().and_then(string),
            _ => return Self::Property(name.into()),
        };
        Self::Header(name.into(), get)
    }

    /// `None` if the message does not have it.
    pub fn read<'a>(&self, message: &'a Message) -> Option<Operand<'a>> {
        match self {
            Self::Header(_, get) => get(message),
            Self::Property(name) => message.fields.properties.get(&**name)?.operand(),
        }
    }
}

impl Property {
    pub(super) fn operand(&self) -> Option<Operand<'_>> {
        match self {
            Self::Boolean(value) => Some(Operand::Boolean(*value)),
            Self::Byte(value) => integer(*value),
            Self::Short(value) => integer(*value),
            Self::Integer(value) | Self::Long(value) => integer(*value),
            Self::Float(value) => Some(Operand::Number(Number::from_float(*value))),
            // By its digits, so that it equals the literal that it was set from.
            Self::Single(value) => Some(Operand::Number(Number::from_float(value.to_string().parse().ok()?))),
            Self::Null => None,
            Self::Other(_) => Some(Operand::Other),
            Self::String(text) => string(text),
            Self::Untyped(text) => Some(Operand::Untyped(text)),
        }
    }
}

fn string<'a>(text: impl Into<Cow<'a, str>>) -> Option<Operand<'a>> {
    Some(Operand::String(text.into()))
}

fn integer<'a>(value: impl Into<i64>) -> Option<Operand<'a>> {
    Some(Operand::Number(Number::Integer(value.into())))
}

pub enum Operand<'a> {
    Boolean(bool),
    Number(Number),
    String(Cow<'a, str>),
    /// Text that is also a number or a boolean, if it reads as one.
    Untyped(&'a str),
    /// A message's id as JMS gives it, and as HTTP and STOMP do. It equals either.
    Id(String, String),
    /// Something that is there, and that nothing equals.
    Other,
}
