//! The content of a variable or a message: JSON, text, XML or bytes.
//!
//! A value is immutable and cheap to clone. One that was received keeps its bytes and content type, and is parsed at
//! most once, when something reads it. One that was computed is written out at most once, when something stores it.

use std::sync::{Arc, OnceLock};

use baton_xml::Document;
use bytes::Bytes;
use jaq_json::Val;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";
pub const XML: &str = "application/xml";
pub const BYTES: &str = "application/octet-stream";

#[derive(Clone)]
pub struct Value(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// `None` for a computed JSON value, whose `bytes` are JSON text even when it is a string.
    content_type: Option<Box<str>>,
    bytes: OnceLock<Bytes>,
    json: OnceLock<Result<Val, BodyError>>,
    xml: OnceLock<Result<Document, BodyError>>,
    digest: OnceLock<[u8; 32]>,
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
        let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match essence.rsplit(['/', '+']).next() {
            Some("json") => Self::Json,
            Some("xml") => Self::Xml,
            _ if essence.starts_with("text/") => Self::Text,
            _ => Self::Bytes,
        }
    }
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

    /// A body from outside, checked against its content type.
    pub fn received(content_type: Option<&str>, bytes: Bytes) -> Result<Self, BodyError> {
        let value = Self::from_body(content_type.unwrap_or(BYTES), bytes);
        match value.format() {
            Format::Xml => value.xml().map(drop),
            Format::Json | Format::Text | Format::Bytes => value.json().map(drop),
        }?;
        Ok(value)
    }

    pub fn from_json(json: Val) -> Self {
        Self(Arc::new(Inner { json: Ok(json).into(), ..Inner::default() }))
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
            (Some(Ok(json)), _) => json.to_string().into(),
            (_, Some(Ok(document))) => document.root_element().to_xml().into(),
            _ => unreachable!("a value is made from bytes, JSON or XML"),
        });
        (self.0.content_type.as_deref(), bytes)
    }

    /// The content type and bytes to send. A computed string goes as plain text.
    pub fn body(&self) -> (&str, Bytes) {
        match self.stored() {
            (Some(content_type), bytes) => (content_type, bytes.clone()),
            (None, bytes) => match bytes.starts_with(b"\"").then(|| self.json()) {
                Some(Ok(Val::TStr(text))) => (TEXT, (**text).clone()),
                _ => (JSON, bytes.clone()),
            },
        }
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

    /// The value as jq sees it: text and XML are strings, and bytes are a byte string.
    pub fn json(&self) -> Result<&Val, BodyError> {
        let parsed = self.0.json.get_or_init(|| {
            let (_, bytes) = self.stored();
            match self.format() {
                Format::Json => jaq_json::read::parse_single(bytes)
                    .map_err(|error| BodyError(format!("expected JSON, found an error at {error}"))),
                Format::Text | Format::Xml => Ok(Val::utf8_str(bytes.clone())),
                Format::Bytes => Ok(Val::byte_str(bytes.clone())),
            }
        });
        parsed.as_ref().map_err(Clone::clone)
    }

    pub fn xml(&self) -> Result<&Document, BodyError> {
        let parsed = self.0.xml.get_or_init(|| {
            Document::parse(&self.body().1).map_err(|error| BodyError(format!("expected XML: {error}")))
        });
        parsed.as_ref().map_err(Clone::clone)
    }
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
