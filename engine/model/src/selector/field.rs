//! What an identifier names in a message: one of JMS's headers, or else a property.

use std::borrow::Cow;

use super::number::Number;
use crate::{Message, Property};

type Getter = for<'a> fn(&'a Message) -> Option<Operand<'a>>;

pub enum Field {
    Header(Box<str>, Getter),
    Property(Box<str>),
}

impl Field {
    pub fn named(name: &str) -> Self {
        let get: Getter = match name {
            "JMSCorrelationID" => |message| message.fields.correlation_id.as_deref().and_then(string),
            // Every message is stored, whatever its sender asked for.
            "JMSDeliveryMode" => |_| string("PERSISTENT"),
            "JMSExpiration" => |message| integer(message.expires_at.map_or(0, |time| time.millis())),
            "JMSMessageID" => |message| string(message.id.to_string()),
            "JMSPriority" => |message| integer(message.fields.priority()),
            "JMSRedelivered" => |message| Some(Operand::Boolean(message.delivery_count > 1)),
            "JMSReplyTo" => |message| string(message.fields.reply_to.as_ref()?.to_string()),
            "JMSTimestamp" => |message| integer(message.timestamp.millis()),
            "JMSType" => |message| message.fields.kind.as_deref().and_then(string),
            "JMSXDeliveryCount" => |message| integer(message.delivery_count),
            "JMSXGroupID" => |message| message.fields.group.as_deref().and_then(string),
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
            Self::Integer(value) => integer(*value),
            Self::Float(value) => Number::decimal(jaq_json::Num::Float(*value)).map(Operand::Number),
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
}
