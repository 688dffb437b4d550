//! A message's body as one of JMS's five, and back.

use baton_model::{
    Message, Outgoing, Value as Stored,
    jms::{self, Body, BodyKind, Entry},
    message::Framing,
    value::{self, Format},
};
use bytes::Bytes;

use super::{
    MESSAGE_TYPE, field, outline,
    sections::{DATA, SEQUENCE, Sections, VALUE},
};
use crate::{
    decode::Value,
    encode::Encoder,
    entry::Converter,
    error::{Condition, Result, malformed},
    fields::Fields,
};

/// In the order of the numbers that JMS's annotation gives them.
pub const KINDS: [BodyKind; 6] =
    [BodyKind::None, BodyKind::Object, BodyKind::Map, BodyKind::Bytes, BodyKind::Stream, BodyKind::Text];
/// A body that is kept as it came lies in the message's head. Of a larger one, only the outline does.
const MAX_KEPT_BYTES: usize = 16 << 10;
/// A body of this length has an allocation to itself. A shorter one would keep its connection's buffer alive.
const LONG_BYTES: usize = 64 << 10;
const SERIALIZED_NULL: &[u8] = &[0xAC, 0xED, 0x00, 0x05, 0x70];

/// How a body came, and so how it is written again. The numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Baton's own body cannot give it back, so its sections are kept.
    Kept = 0,
    Data = 1,
    String = 2,
    Binary = 3,
    MapOrList = 4,
    Sequence = 5,
    /// As `Kept`, for a large body. Its outline is kept in a data section.
    Outlined = 6,
}

impl Form {
    pub const ALL: [Self; 7] =
        [Self::Kept, Self::Data, Self::String, Self::Binary, Self::MapOrList, Self::Sequence, Self::Outlined];
}

struct Reader<'a> {
    payload: &'a Bytes,
    /// What a JMS client has said that it is.
    said: Option<BodyKind>,
    content_type: Option<&'a str>,
    /// It is compressed, so it is not what its content type says.
    is_encoded: bool,
    converter: Converter,
}

pub fn read(payload: &Bytes, sections: &Sections, properties: &Fields) -> Result<(Outgoing, Form)> {
    let said = sections.annotation(MESSAGE_TYPE).and_then(|number| KINDS.get(number.integer::<usize>()?).copied());
    let content_type = properties.get(field::CONTENT_TYPE, "content-type", Value::text)?;
    let encoding = properties.get(field::CONTENT_ENCODING, "content-encoding", Value::text)?;
    let is_encoded = encoding.is_some_and(|name| ["gzip", "deflate", "br", "zstd", "compress"].contains(&name));
    let mut reader = Reader { payload, said, content_type, is_encoded, converter: Converter::default() };
    let mut values = sections.body_values();
    let (outgoing, form) = match sections.body_kind {
        Some(DATA) => (reader.data(values)?, Form::Data),
        Some(SEQUENCE) => (reader.sequence(values)?, Form::Sequence),
        _ => reader.value(values.next().transpose()?.unwrap_or_default())?,
    };
    let form = match form {
        _ if form != Form::Kept && !reader.converter.has_changed => form,
        _ if sections.body.len() <= MAX_KEPT_BYTES => Form::Kept,
        _ => Form::Outlined,
    };
    Ok((outgoing, form))
}

/// Appends what [`write_as`] needs besides Baton's own body.
pub fn keep(form: Form, sections: &Sections, stored: &Stored, out: &mut Encoder) -> Result<()> {
    match form {
        Form::Kept => _ = out.sections(sections.body),
        Form::Outlined => {
            let outline = outline::of(sections, stored).map_err(|error| Condition::Internal.because(error.to_string()));
            out.described(DATA).binary(&outline?);
        }
        _ => {}
    }
    Ok(())
}

fn from_jms(body: Body, content_type: Option<&str>) -> Result<Outgoing> {
    Outgoing::from_jms(body, content_type).map_err(|error| Condition::InvalidField.because(error.0))
}

impl Reader<'_> {
    fn owned(&self, bytes: &[u8]) -> Bytes {
        if bytes.len() > LONG_BYTES { self.payload.slice_ref(bytes) } else { Bytes::copy_from_slice(bytes) }
    }

    fn data<'v>(&mut self, values: impl Iterator<Item = Result<Value<'v>>>) -> Result<Outgoing> {
        let mut parts = values.map(|value| value?.binary().ok_or_else(|| malformed("expected binary as data")));
        let first = parts.next().transpose()?.unwrap_or_default();
        let Some(second) = parts.next() else { return self.bytes(self.owned(first)) };
        let mut whole = self.converter.changed([first, second?].concat());
        parts.try_for_each(|part| part.map(|part| whole.extend_from_slice(part)))?;
        self.bytes(whole.into())
    }

    fn bytes(&self, bytes: Bytes) -> Result<Outgoing> {
        let content_type = match self.content_type {
            _ if self.is_encoded => Some(value::BYTES),
            // Qpid JMS gives it to every bytes message, so it says nothing of this one.
            Some(value::BYTES) if self.said == Some(BodyKind::Bytes) => None,
            stated => stated,
        };
        let mut outgoing = from_jms(Body::Bytes(bytes), content_type)?;
        let is_textual = content_type.is_some_and(|name| Format::of(name) != Format::Bytes);
        if self.said.map_or(is_textual, |said| said == BodyKind::Text) {
            // Without the mark that makes it a bytes message.
            let (content_type_sent, bytes) = outgoing.body.body();
            outgoing.body = Stored::from_body(content_type_sent, bytes);
            outgoing.fields.framing = Some(Framing { bytes: false, typed: content_type.is_some() });
        }
        Ok(outgoing)
    }

    fn sequence<'v>(&mut self, values: impl Iterator<Item = Result<Value<'v>>>) -> Result<Outgoing> {
        let mut all = Vec::new();
        for (index, value) in values.enumerate() {
            match self.converter.entry(value?)? {
                Entry::List(items) if index == 0 => all = items,
                Entry::List(items) => all.extend(self.converter.changed(items)),
                _ => return Err(malformed("expected a list as a sequence")),
            }
        }
        from_jms(Body::Stream(all), None)
    }

    fn value(&mut self, value: Value) -> Result<(Outgoing, Form)> {
        let (body, form) = match value {
            Value::Binary(bytes) => return Ok((self.bytes(self.owned(bytes))?, Form::Binary)),
            Value::String(text) => {
                // A string is in UTF-8, whatever the content type or an XML declaration says.
                let is_declared = text.trim_start_matches('\u{FEFF}').trim_start().starts_with("<?xml");
                let named = self.content_type.filter(|name| is_declared || name.contains(';'));
                let in_utf8 = named.map(|name| value::with_charset(name, Some("utf-8")));
                let content_type = in_utf8.as_deref().or(self.content_type);
                return Ok((from_jms(Body::Text(Some(text.to_owned())), content_type)?, Form::String));
            }
            Value::Null => (self.empty(), Form::Kept),
            other => match self.converter.entry(other)? {
                Entry::Map(entries) => (Body::Map(entries), Form::MapOrList),
                Entry::List(items) => (Body::Stream(items), Form::MapOrList),
                Entry::String(text) => (Body::Text(Some(text)), Form::Kept),
                Entry::Bytes(bytes) => (Body::Bytes(bytes), Form::Kept),
                Entry::Null => (Body::None, Form::Kept),
                single => return Ok((Outgoing::new(Stored::from_json(single.json())), Form::Kept)),
            },
        };
        Ok((from_jms(body, None)?, form))
    }

    fn empty(&self) -> Body {
        match self.said {
            Some(BodyKind::Text) => Body::Text(None),
            Some(BodyKind::Bytes) => Body::Bytes(Bytes::new()),
            Some(BodyKind::Map) => Body::Map(Vec::new()),
            Some(BodyKind::Stream) => Body::Stream(Vec::new()),
            Some(BodyKind::Object) => Body::Object(Bytes::new()),
            Some(BodyKind::None) | None => Body::None,
        }
    }
}

/// Writes the body of a message that came by AMQP as it came.
pub fn write_as(form: Form, message: &Message, kept: &Sections, out: &mut Encoder) {
    let bytes = message.body.stored().1;
    let filled = || outline::fill(kept.body_values().next()?.ok()?.binary()?, &message.body);
    match form {
        Form::Kept => out.sections(kept.body),
        Form::Outlined if let Some(sections) = filled() => out.sections(&sections),
        Form::Data => out.described(DATA).binary(bytes),
        Form::Binary => out.described(VALUE).binary(bytes),
        Form::String if let Ok(text) = str::from_utf8(bytes) => out.described(VALUE).string(text),
        Form::MapOrList if let Ok(Some(entry)) = jms::entries(&message.body) => out.described(VALUE).entry(&entry),
        _ => write(&message.jms_body(), out),
    };
}

pub fn write<'e, 'a>(body: &Body, out: &'e mut Encoder<'a>) -> &'e mut Encoder<'a> {
    match body {
        Body::None | Body::Text(None) => out.described(VALUE).null(),
        Body::Text(Some(text)) => out.described(VALUE).string(text),
        Body::Object(bytes) if bytes.is_empty() => out.described(DATA).binary(SERIALIZED_NULL),
        Body::Bytes(bytes) | Body::Object(bytes) => out.described(DATA).binary(bytes),
        Body::Map(entries) => out.described(VALUE).named_entries(entries),
        Body::Stream(items) => out.described(SEQUENCE).entries(items),
    }
}

pub fn kind(body: &Body) -> BodyKind {
    match body {
        Body::None => BodyKind::None,
        Body::Text(_) => BodyKind::Text,
        Body::Bytes(_) => BodyKind::Bytes,
        Body::Map(_) => BodyKind::Map,
        Body::Stream(_) => BodyKind::Stream,
        Body::Object(_) => BodyKind::Object,
    }
}
