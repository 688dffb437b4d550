//! One value beside a message's body, as text.

use baton_model::{Destination, Message, Outgoing, Property, excerpt, jms::Type, json, message::MAX_PRIORITY};

#[derive(Clone)]
pub enum Field {
    CorrelationId,
    Type,
    Priority,
    DeliveryMode,
    MessageId,
    Timestamp,
    Redelivered,
    ReplyTo,
    /// With the type that it is sent as.
    Property(String, Type),
    Constant(String),
}

impl Field {
    pub fn property(name: &str) -> Self {
        Self::Property(name.to_owned(), Type::String)
    }

    pub fn get(&self, message: &Message) -> Option<String> {
        let fields = &message.fields;
        match self {
            Self::CorrelationId => fields.correlation_id.clone(),
            Self::Type => fields.kind.clone(),
            Self::Priority => Some(fields.priority().to_string()),
            Self::DeliveryMode => Some(if message.is_persistent() { "PERSISTENT" } else { "NON_PERSISTENT" }.into()),
            Self::MessageId => Some(message.jms_message_id()),
            Self::Timestamp => Some(message.jms_timestamp().millis().to_string()),
            Self::Redelivered => Some((message.delivery_count > 1).to_string()),
            Self::ReplyTo => fields.reply_to.as_ref().map(Destination::to_string),
            Self::Property(name, _) => fields.properties.get(name).map(Property::to_string),
            Self::Constant(text) => Some(text.clone()),
        }
    }

    /// Empty text sets nothing, and neither does a field that is the broker's to set.
    pub fn set(&self, message: &mut Outgoing, text: &str) -> Result<(), String> {
        let fields = &mut message.fields;
        match self {
            _ if text.is_empty() => {}
            Self::CorrelationId => fields.correlation_id = Some(text.to_owned()),
            Self::Type => fields.kind = Some(text.to_owned()),
            Self::Priority => fields.priority = Some(Self::priority(text)?),
            Self::ReplyTo => fields.reply_to = Some(text.parse::<Destination>().map_err(|error| error.to_string())?),
            Self::Property(name, kind) => {
                let entry = kind.read(&json::string(text)).map_err(|cause| format!("in `{name}`: {cause}"))?;
                fields.properties.insert(name.clone(), entry.into());
            }
            Self::DeliveryMode | Self::MessageId | Self::Timestamp | Self::Redelivered | Self::Constant(_) => {}
        }
        Ok(())
    }

    pub fn priority(text: &str) -> Result<u8, String> {
        let valid = text.trim().parse().ok().filter(|number| *number <= MAX_PRIORITY);
        valid.ok_or_else(|| format!("expected a priority from 0 to {MAX_PRIORITY}, found `{}`", excerpt(&text)))
    }
}
