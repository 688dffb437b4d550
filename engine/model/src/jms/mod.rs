//! A message as JMS sees it: one of five kinds of body, and what its producer stamped on it.
//!
//! Every protocol that serves JMS programs goes through [`Outgoing::from_jms`] and [`Message::jms_body`], and the second
//! gives back what the first was given. A map, a stream or an object is known by its content type alone, so it stays
//! what it is wherever its body is passed on.

#[cfg(test)]
mod tests;

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;

use crate::{
    Fields, Message, Outgoing, Property, Timestamp, Value, entry,
    message::Framing,
    value::{self, BodyError, Format, kind},
};
pub use crate::{
    entry::{Entry, MAX_DEPTH, Type, Types},
    message::{Extras, Producer},
    value::kind::{BodyKind, MAP, OBJECT, STREAM, entries, is_absent, structured},
};

/// Converting a larger body would hold up the thread's other connections.
pub const QUICK_BYTES: usize = 64 << 10;
/// JMS demands that every message id begins with it.
pub const ID_PREFIX: &str = "ID:";
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    None,
    Text(Option<String>),
    Bytes(Bytes),
    Map(Vec<(String, Entry)>),
    Stream(Vec<Entry>),
    /// A serialised Java object, which Baton never reads.
    Object(Bytes),
}

/// Any bytes, under the content type that fits them, so that a process can read JSON and XML that came without one.
pub fn guess(bytes: Bytes) -> Value {
    let guessed = Value::received(None, bytes.clone());
    // Only the type is kept: a parsed document is much larger than its text.
    Value::from_body(guessed.as_ref().ok().and_then(|value| value.stored().0).unwrap_or(value::TEXT), bytes)
}

/// As [`guess`], for text. That is in UTF-8 by now, whatever an XML declaration in it says.
fn guess_text(text: String) -> Value {
    let start = text.trim_start_matches('\u{FEFF}').trim_start();
    let is_declared = start.starts_with("<?xml");
    let bytes = Bytes::from(text);
    let guessed = match is_declared {
        true => {
            Some("application/xml; charset=utf-8").filter(|name| Value::received(Some(name), bytes.clone()).is_ok())
        }
        false => match guess(bytes.clone()) {
            guessed if guessed.format() == Format::Bytes => None,
            guessed => return guessed,
        },
    };
    Value::from_body(guessed.unwrap_or(value::TEXT), bytes)
}

impl Outgoing {
    /// The content type counts for text and bytes. Without one, theirs is guessed.
    pub fn from_jms(body: Body, content_type: Option<&str>) -> Result<Self, BodyError> {
        let content_type = content_type.map(str::trim).filter(|name| !name.is_empty());
        if content_type.is_some_and(|name| name.contains(char::is_control)) {
            return Err(BodyError("expected a content type without control characters".to_owned()));
        }
        let framing = |bytes, typed| Some(Framing { bytes, typed });
        let (body, framing) = match (body, content_type) {
            (Body::None, _) => (Value::null(), framing(true, false)),
            (Body::Text(None), _) => (Value::null(), framing(false, false)),
            (Body::Text(Some(text)), None) => (guess_text(text), framing(false, false)),
            (Body::Text(Some(text)), Some(name)) => (Value::from_body(name, text), framing(false, true)),
            (Body::Bytes(bytes), None) => (kind::as_bytes(guess(bytes)), framing(true, false)),
            (Body::Bytes(bytes), Some(name)) => (kind::as_bytes(Value::from_body(name, bytes)), framing(true, true)),
            (Body::Map(entries), _) => (structured(&Entry::Map(entries))?, None),
            (Body::Stream(entries), _) => (structured(&Entry::List(entries))?, None),
            (Body::Object(bytes), _) => (Value::from_body(OBJECT, bytes), None),
        };
        let mut outgoing = Self::new(body);
        outgoing.fields.framing = framing;
        Ok(outgoing)
    }
}

impl BodyKind {
    /// Goes by the content type and the framing, without reading the body.
    pub fn of(body: &Value, framing: Option<Framing>) -> Self {
        match (Self::marked(body), framing) {
            (Some(kind), _) => kind,
            (_, Some(Framing { bytes: false, .. })) => Self::Text,
            _ if is_absent(body) => Self::None,
            (_, None) if body.format() != Format::Bytes => Self::Text,
            _ => Self::Bytes,
        }
    }
}

impl Message {
    pub fn body_kind(&self) -> BodyKind {
        BodyKind::of(&self.body, self.fields.framing)
    }

    /// A body that is not what its content type says is text if it can be, and otherwise bytes.
    pub fn jms_body(&self) -> Body {
        let bytes = || self.body.body().1;
        match (self.body_kind(), entries(&self.body).ok().flatten()) {
            (BodyKind::None, _) => Body::None,
            (BodyKind::Bytes, _) => Body::Bytes(bytes()),
            (BodyKind::Object, _) => Body::Object(bytes()),
            (BodyKind::Map, Some(Entry::Map(entries))) => Body::Map(entries),
            (BodyKind::Stream, Some(Entry::List(entries))) => Body::Stream(entries),
            _ if is_absent(&self.body) => Body::Text(None),
            _ => self.text().map_or_else(|| Body::Bytes(bytes()), |text| Body::Text(Some(text))),
        }
    }

    fn text(&self) -> Option<String> {
        let sent = self.body.body().1;
        let utf8 = |bytes: &[u8]| str::from_utf8(bytes).ok().map(str::to_owned);
        let decoded = || utf8(self.body.text().ok()?);
        // What came as a text message leaves with every character, even a byte-order mark.
        if self.body.is_computed() || self.fields.framing.is_some_and(|framing| !framing.typed) {
            utf8(&sent).or_else(decoded)
        } else {
            decoded().or_else(|| utf8(&sent))
        }
    }

    /// The content type of text or bytes, unless it is Baton's guess.
    pub fn stated_content_type(&self) -> Option<&str> {
        let is_stated = self.fields.framing.is_none_or(|framing| framing.typed);
        let has_one = matches!(self.body_kind(), BodyKind::Text | BodyKind::Bytes | BodyKind::Object);
        (is_stated && has_one).then(|| self.body.body().0)
    }

    /// The id that its producer gave it.
    pub fn producer_id(&self) -> Option<&str> {
        self.fields.producer_id()
    }

    /// What a reply to it has as its correlation id: its own, or else the id by which its sender knows it.
    pub fn reply_correlation_id(&self) -> String {
        let known = self.fields.correlation_id.as_deref().or(self.producer_id());
        known.map_or_else(|| self.id.to_string(), str::to_owned)
    }

    pub fn jms_message_id(&self) -> String {
        self.producer_id().map_or_else(|| format!("{ID_PREFIX}{}", self.id), str::to_owned)
    }

    pub fn jms_timestamp(&self) -> Timestamp {
        self.fields.producer.as_ref().and_then(|producer| producer.timestamp).unwrap_or(self.timestamp)
    }

    /// What its sender asked for. Every message is stored.
    pub fn is_persistent(&self) -> bool {
        self.fields.producer.as_ref().is_none_or(|producer| !producer.non_persistent)
    }

    pub fn group_sequence(&self) -> Option<i32> {
        let stamped = self.fields.producer.as_ref().and_then(|producer| producer.group_sequence);
        stamped.or_else(|| self.fields.properties.get(GROUP_SEQUENCE)?.to_string().trim().parse().ok())
    }
}

impl Fields {
    /// As a process, HTTP and STOMP see them, for which the sequence number in a group is one more.
    pub fn all_properties(&self) -> Cow<'_, BTreeMap<String, Property>> {
        let mut all = Cow::Borrowed(&self.properties);
        if let Some(number) = self.producer.as_ref().and_then(|producer| producer.group_sequence) {
            all.to_mut().insert(GROUP_SEQUENCE.to_owned(), Property::Integer(number.into()));
        }
        all
    }

    /// The types of properties that their JSON does not show, as [`Types::parse`] reads them.
    pub fn property_types(&self) -> Option<String> {
        let typed = self.properties.iter().filter(|(_, value)| value.as_str().is_none());
        entry::list_of(&Entry::Map(typed.map(|(name, value)| (name.clone(), value.into())).collect()))
    }

    pub fn producer_id(&self) -> Option<&str> {
        self.producer.as_ref()?.message_id.as_deref()
    }

    /// Gives the message the id by which JMS programs know it.
    pub fn set_producer_id(&mut self, id: String) {
        self.producer.get_or_insert_default().message_id = Some(id);
    }
}
