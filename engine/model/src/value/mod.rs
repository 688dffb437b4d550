//! The content of a variable or a message: JSON, text, XML or bytes.
//!
//! A value is immutable and cheap to clone. One that was received keeps its bytes and content type, and is parsed at
//! most once, when something reads it. One that was computed is written out at most once, when something stores it.
//! Every value reads back the same from what [`Value::stored`] gives.

mod declared;
pub mod edit;
pub mod form;
pub(crate) mod kind;
pub mod layers;
pub mod multipart;
pub mod number;
pub mod order;
pub(crate) mod patch;
pub(crate) mod strict;
#[cfg(test)]
mod tests;
pub mod text;

use std::sync::{Arc, Mutex, OnceLock};

use baton_xml::Document;
use bytes::Bytes;
pub use declared::Filing;
pub use declared::with_charset;
use jaq_json::Val;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";
pub const XML: &str = "application/xml";
pub const BYTES: &str = "application/octet-stream";
pub const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone)]
pub struct Value(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// `None` for a computed JSON value, whose `bytes` are JSON text even when it is a string.
    content_type: Option<Box<str>>,
    bytes: OnceLock<Bytes>,
    /// The bytes as UTF-8, and for JSON checked and without halves of surrogate pairs.
    text: OnceLock<Result<Bytes, BodyError>>,
    json: OnceLock<Result<Val, BodyError>>,
    xml: OnceLock<Result<Document, BodyError>>,
    digest: OnceLock<[u8; 32]>,
    weight: OnceLock<usize>,
    depth: OnceLock<u16>,
    source: Mutex<Option<Box<edit::Source>>>,
    kept: OnceLock<Box<layers::Kept>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Text,
    Xml,
    Bytes,
}

impl Format {
    pub fn of(content_type: &str) -> Self {
        let essence = essence(content_type);
        let subtype = essence.rsplit(['/', '+']).next().unwrap_or_default();
        if subtype.eq_ignore_ascii_case("json") {
            Self::Json
        } else if subtype.eq_ignore_ascii_case("xml") {
            Self::Xml
        } else if is_form(content_type) || essence.get(..5).is_some_and(|kind| kind.eq_ignore_ascii_case("text/")) {
            Self::Text
        } else {
            Self::Bytes
        }
    }
}

/// A content type without its parameters.
pub(crate) fn essence(content_type: &str) -> &str {
    content_type.split(';').next().unwrap_or_default().trim()
}

pub fn is_form(content_type: &str) -> bool {
    essence(content_type).eq_ignore_ascii_case(FORM)
}

/// A value as it appears inside a JSON document.
#[derive(Debug)]
pub enum View {
    /// Always valid JSON. Text and XML are strings.
    Json(Box<RawValue>),
    /// To be written as base64.
    Bytes(Bytes),
}

/// A body that is not what its content type says.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BodyError(pub String);

impl Value {
    /// A body, taken on trust: it fails only when something reads it.
    pub fn from_body(content_type: &str, bytes: impl Into<Bytes>) -> Self {
        Self::from_stored(Some(content_type), bytes.into())
    }

    /// A body from outside, checked against its content type. An empty one is null, unless it is text or bytes.
    ///
    /// Without a content type, or with the form type that `curl -d` sends whatever it is given, the content decides.
    pub fn received(content_type: Option<&str>, bytes: Bytes) -> Result<Self, BodyError> {
        let content_type = content_type.map(str::trim).filter(|name| !name.is_empty());
        if content_type.is_some_and(|name| name.contains(|c: char| c.is_control() && c != '\t')) {
            return Err(BodyError("expected a content type without control characters".to_owned()));
        }
        match content_type.filter(|name| !is_form(name)) {
            Some(name) if !bytes.is_empty() || matches!(Format::of(name), Format::Text | Format::Bytes) => {
                Self::from_body(name, bytes).checked()
            }
            _ if bytes.is_empty() => Ok(Self::null()),
            _ => Self::sniffed(content_type, &bytes),
        }
    }

    fn sniffed(form: Option<&str>, bytes: &Bytes) -> Result<Self, BodyError> {
        let read_as = |content_type: &str| Self::from_body(content_type, bytes.clone()).checked();
        let in_marks = |byte: &u8| byte.is_ascii_whitespace() || b"\0\xEF\xBB\xBF\xFE\xFF".contains(byte);
        let first = bytes.iter().find(|byte| !in_marks(byte));
        // Saying where binary data stops being text would cost several copies of it.
        let has_own_charset = form.is_some() || first == Some(&b'<') || text::marked_or_wide(bytes).is_some();
        if !has_own_charset && str::from_utf8(bytes).is_err() {
            return Ok(Self::from_body(BYTES, bytes.clone()));
        }
        match read_as(if first == Some(&b'<') { XML } else { JSON }) {
            // No form starts like this, so it is a mistake in what was meant as JSON or XML.
            Err(error) if form.is_some() && matches!(first, Some(b'{' | b'[' | b'<')) => Err(error),
            Err(_) => {
                let text = read_as(form.filter(|_| bytes.contains(&b'=')).unwrap_or(TEXT)).ok();
                Ok(text.filter(|_| !bytes.contains(&0)).unwrap_or_else(|| Self::from_body(BYTES, bytes.clone())))
            }
            structured => structured,
        }
    }

    fn checked(self) -> Result<Self, BodyError> {
        match self.format() {
            Format::Xml => self.xml().map(drop),
            Format::Json => self.text().and_then(|_| kind::entries(&self)).map(drop),
            Format::Text => self.text().map(drop),
            Format::Bytes => Ok(()),
        }?;
        Ok(self)
    }

    /// A value from inside a JSON document. It counts as computed, so a string is sent on as plain text.
    pub fn from_raw(raw: &RawValue) -> Result<Self, BodyError> {
        Self::from_body(JSON, raw.get().to_owned()).json().cloned().map(Self::from_json)
    }

    /// A computed value. Binary data becomes a value of bytes, and whatever else JSON cannot hold its nearest JSON.
    pub fn from_json(json: Val) -> Self {
        let json = match json {
            _ if strict::is_proper(&json) => json,
            Val::BStr(bytes) | Val::TStr(bytes) => return Self::from_body(BYTES, *bytes),
            _ => strict::proper(&json),
        };
        Self::from_proper(json, None)
    }

    /// For what is known to read back the same from its JSON text, with its [`Self::weight`] if that is known too.
    pub(crate) fn from_proper(json: Val, weight: Option<usize>) -> Self {
        let weight = weight.map(OnceLock::from).unwrap_or_default();
        Self(Arc::new(Inner { json: Ok(json).into(), weight, ..Inner::default() }))
    }

    /// Whether both were computed, and are the very same array or object.
    pub(crate) fn shares_json(&self, other: &Self) -> bool {
        let is_same = matches!(other.0.json.get(), Some(Ok(json)) if self.has_as_json(json));
        is_same && self.is_computed() && other.is_computed()
    }

    /// Whether it is JSON, and has been parsed to that very array or object.
    pub(crate) fn has_as_json(&self, json: &Val) -> bool {
        matches!(self.0.json.get(), Some(Ok(own)) if crate::json::is_shared(own, json)) && self.format() == Format::Json
    }

    pub fn from_xml(document: Document) -> Self {
        Self(Arc::new(Inner { content_type: Some(XML.into()), xml: Ok(document).into(), ..Inner::default() }))
    }

    pub fn null() -> Self {
        Self::from_json(Val::Null)
    }

    pub fn string(text: impl Into<String>) -> Self {
        Self::from_json(Val::from(text.into()))
    }

    /// The inverse of [`Self::stored`].
    pub fn from_stored(content_type: Option<&str>, bytes: Bytes) -> Self {
        Self(Arc::new(Inner { content_type: content_type.map(Box::from), bytes: bytes.into(), ..Inner::default() }))
    }

    /// All there is to keep: the content type, absent for a computed JSON value, and the bytes.
    pub fn stored(&self) -> (Option<&str>, &Bytes) {
        let bytes = self.0.bytes.get_or_init(|| match (self.0.json.get(), self.0.xml.get()) {
            (Some(Ok(json)), _) => {
                let mut text = Vec::new();
                crate::json::write(json, &mut text);
                text.into()
            }
            (_, Some(Ok(document))) => document.root_element().to_xml().into(),
            _ => unreachable!("a value is made from bytes, JSON or XML"),
        });
        (self.0.content_type.as_deref(), bytes)
    }

    /// The content type and bytes to send. A computed string goes as plain text.
    pub fn body(&self) -> (&str, Bytes) {
        match self.stored() {
            (Some(content_type), bytes) => (kind::for_header(content_type), bytes.clone()),
            (None, bytes) => match bytes.starts_with(b"\"").then(|| self.json()) {
                Some(Ok(Val::TStr(text))) => (TEXT, (**text).clone()),
                _ => (JSON, bytes.clone()),
            },
        }
    }

    /// As it is stored, without writing out a computed value.
    fn content_type(&self) -> Option<&str> {
        self.0.content_type.as_deref()
    }

    pub fn is_computed(&self) -> bool {
        self.0.content_type.is_none()
    }

    pub fn format(&self) -> Format {
        self.0.content_type.as_deref().map_or(Format::Json, Format::of)
    }

    /// Identifies the content, so that a large value is stored once.
    pub fn digest(&self) -> &[u8; 32] {
        self.0.digest.get_or_init(|| {
            let (content_type, bytes) = self.stored();
            let content_type = content_type.map(|name| format!("+{name}")).unwrap_or_default();
            Sha256::new().chain_update(content_type).chain_update([0]).chain_update(bytes).finalize().into()
        })
    }

    /// The value as jq sees it: a form is an object, other text and XML are strings, and bytes are a byte string.
    pub fn json(&self) -> Result<&Val, BodyError> {
        let parsed = self.0.json.get_or_init(|| match self.format() {
            Format::Json => jaq_json::read::parse_single(self.text()?)
                .map_err(|error| BodyError(format!("expected JSON, found an error at {error}"))),
            Format::Text if self.is_form() => form::read(self.stored().1, self.charset()),
            Format::Text | Format::Xml => Ok(Val::utf8_str(self.text()?.clone())),
            Format::Bytes => Ok(Val::byte_str(self.stored().1.clone())),
        });
        parsed.as_ref().map_err(Clone::clone)
    }

    /// The value as a document. Text and strings are parsed too.
    pub fn xml(&self) -> Result<&Document, BodyError> {
        let parsed = self.0.xml.get_or_init(|| {
            let parsed = match self.format() {
                Format::Xml | Format::Bytes => Document::parse_with_charset(self.stored().1, self.charset()),
                Format::Json | Format::Text => Document::parse_str(&crate::json::text(self.json()?)),
            };
            parsed.map_err(not_xml)
        });
        parsed.as_ref().map_err(Clone::clone)
    }

    /// A body that is not what its content type says is shown as text if it can be, and otherwise as bytes.
    pub fn view(&self) -> View {
        match self.is_form().then(|| self.json()) {
            Some(Ok(fields)) => Self::from_json(fields.clone()).view_as_sent(),
            _ => self.view_as_sent(),
        }
    }

    /// As [`Self::view`], but a form is its text.
    pub fn view_as_sent(&self) -> View {
        let bytes = self.stored().1;
        let text = (self.format() != Format::Bytes).then(|| self.text());
        let raw = text.and_then(|text| match (self.format(), text) {
            (Format::Json, Ok(json)) => serde_json::from_slice(json).ok(),
            (_, text) => serde_json::value::to_raw_value(std::str::from_utf8(text.unwrap_or(bytes)).ok()?).ok(),
        });
        raw.map_or_else(|| View::Bytes(bytes.clone()), View::Json)
    }

    fn charset(&self) -> Option<&str> {
        self.0.content_type.as_deref().and_then(text::charset)
    }

    /// The content as UTF-8. For JSON it is the JSON text.
    pub fn text(&self) -> Result<&Bytes, BodyError> {
        let (Some(_), bytes) = self.stored() else { return Ok(self.stored().1) };
        let decoded = self.0.text.get_or_init(|| match self.format() {
            Format::Json => text::decode_json(bytes, self.charset()).and_then(strict::checked),
            Format::Xml => baton_xml::decode(bytes, self.charset()).map(Bytes::from).map_err(not_xml),
            Format::Text | Format::Bytes => text::decode(bytes, self.charset()),
        });
        decoded.as_ref().map_err(Clone::clone)
    }
}

fn not_xml(error: baton_xml::ParseError) -> BodyError {
    BodyError(format!("expected XML, but at {error}"))
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.stored() == other.stored()
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.stored().fmt(f)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.stored().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (content_type, bytes) = <(Option<String>, Bytes)>::deserialize(deserializer)?;
        Ok(Self::from_stored(content_type.as_deref(), bytes))
    }
}
