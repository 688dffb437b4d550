//! Which of JMS's messages a body makes, and how a process makes it another.
//!
//! The content type says it, so it goes wherever the body goes. Bytes that a process can read as JSON, XML or text have
//! a mark in theirs, which never leaves Baton.

use bytes::Bytes;
use jaq_json::Val;

use super::{BodyError, Format, Value, text::parameter};
use crate::{
    entry::{Entry, MAX_DEPTH, Types, list_of},
    excerpt, value,
};

pub const MAP: &str = "application/vnd.baton.map+json";
pub const STREAM: &str = "application/vnd.baton.stream+json";
pub const OBJECT: &str = "application/x-java-serialized-object";
const BYTES_MARK: &str = "; baton-jms=bytes";
const MAX_HEADER_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum BodyKind {
    None,
    Text,
    Bytes,
    Map,
    Stream,
    Object,
}

impl BodyKind {
    /// Those that a process can ask for.
    pub const CHOICES: [(&str, Self); 5] = [
        ("text", Self::Text),
        ("bytes", Self::Bytes),
        ("map", Self::Map),
        ("stream", Self::Stream),
        ("object", Self::Object),
    ];

    /// What its content type says outright.
    pub fn marked(body: &Value) -> Option<Self> {
        let content_type = body.content_type()?;
        let named = [(MAP, Self::Map), (STREAM, Self::Stream), (OBJECT, Self::Object)];
        let named = named.into_iter().find(|(name, _)| value::essence(content_type).eq_ignore_ascii_case(name));
        named.map(|(_, kind)| kind).or(content_type.ends_with(BYTES_MARK).then_some(Self::Bytes))
    }

    /// The value as a body of this kind. `types` are for a map or a stream, and go before those that it has.
    pub fn convert(self, value: &Value, types: &Types) -> Result<Value, BodyError> {
        let (content_type, bytes) = match (Self::marked(value), value.body()) {
            (Some(Self::Map | Self::Stream), (_, json)) => (value::JSON, json),
            (Some(Self::Object), (_, bytes)) => (value::BYTES, bytes),
            _ if is_absent(value) => (value::BYTES, Bytes::new()),
            (_, body) => body,
        };
        let is_bytes = Format::of(content_type) == Format::Bytes;
        match self {
            Self::None => Ok(Value::null()),
            Self::Text if is_bytes => {
                let text = value::text::decode(&bytes, value::text::charset(content_type));
                let refusal = |_| BodyError("expected text in UTF-8 for a text message, found other bytes".to_owned());
                Ok(Value::from_body(value::TEXT, text.map_err(refusal)?))
            }
            Self::Text => Ok(Value::from_body(content_type, bytes)),
            Self::Bytes => Ok(as_bytes(Value::from_body(content_type, bytes))),
            Self::Object if is_bytes => Ok(Value::from_body(OBJECT, bytes)),
            Self::Object => Err(BodyError(format!(
                "expected the bytes of a serialised Java object, found a body of {content_type}"
            ))),
            Self::Map | Self::Stream => {
                let types = Types::of_body(value).unwrap_or_default().overridden_by(types);
                structured(&match (self, value.json()?) {
                    (Self::Map, Val::Null) => Entry::Map(Vec::new()),
                    (_, Val::Null) => Entry::List(Vec::new()),
                    (Self::Map, json @ Val::Obj(_)) | (Self::Stream, json @ Val::Arr(_)) => {
                        Entry::from_json(json, &types).map_err(BodyError)?
                    }
                    (_, other) => {
                        let wanted = if self == Self::Map { "an object" } else { "an array" };
                        return Err(BodyError(format!("expected {wanted} for a {self}, found {}", excerpt(other))));
                    }
                })
            }
        }
    }
}

impl Types {
    /// Those that its content type lists.
    pub fn of_body(body: &Value) -> Result<Self, String> {
        Self::parse(Self::listed(body).unwrap_or_default())
    }

    /// The same, as text.
    pub fn listed(body: &Value) -> Option<&str> {
        parameter(body.content_type()?, "types")
    }
}

/// A map or a stream, as JSON whose content type lists the types that JSON does not show.
pub fn structured(entry: &Entry) -> Result<Value, BodyError> {
    if entry.is_deeper_than(MAX_DEPTH) {
        return Err(BodyError(format!("expected at most {MAX_DEPTH} levels of maps and lists inside one another")));
    }
    let mut json = Vec::new();
    crate::json::write(&entry.json(), &mut json);
    let essence = if matches!(entry, Entry::Map(_)) { MAP } else { STREAM };
    let content_type = list_of(entry).map_or_else(|| essence.into(), |all| format!("{essence}; types=\"{all}\""));
    Ok(Value::from_body(&content_type, json))
}

/// The inverse of [`structured`], or `None` for any other kind of body.
pub fn entries(body: &Value) -> Result<Option<Entry>, BodyError> {
    let Some(kind @ (BodyKind::Map | BodyKind::Stream)) = BodyKind::marked(body) else { return Ok(None) };
    match (kind, Entry::from_json(body.json()?, &Types::of_body(body).map_err(BodyError)?).map_err(BodyError)?) {
        (BodyKind::Map, entry @ Entry::Map(_)) | (BodyKind::Stream, entry @ Entry::List(_)) => Ok(Some(entry)),
        (BodyKind::Map, _) => Err(BodyError("expected a JSON object, as the body of a map message".to_owned())),
        _ => Err(BodyError("expected a JSON array, as the body of a stream message".to_owned())),
    }
}

/// The same body, which stays a bytes message even if a process can read it.
pub fn as_bytes(body: Value) -> Value {
    if body.format() == Format::Bytes || BodyKind::marked(&body).is_some() {
        return body;
    }
    let (content_type, bytes) = body.body();
    Value::from_body(&format!("{content_type}{BYTES_MARK}"), bytes)
}

/// Whether it is the null of a message without a body, as opposed to JSON that someone sent.
pub fn is_absent(body: &Value) -> bool {
    body.is_computed() && body.stored().1 == "null"
}

/// A content type as it can stand in a header. The types of a large map or stream are too many for that.
pub(super) fn for_header(content_type: &str) -> &str {
    let is_long = content_type.len() > MAX_HEADER_BYTES;
    let bare = [MAP, STREAM].into_iter().find(|name| is_long && content_type.starts_with(name));
    bare.or_else(|| content_type.strip_suffix(BYTES_MARK)).unwrap_or(content_type)
}
