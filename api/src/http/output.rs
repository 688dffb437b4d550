//! What several routes show: lists, values, messages, and bodies with headers that users wrote.

use std::collections::BTreeMap;

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use baton_interpreter::{SetKey, Status};
use baton_model::{Property, Value, jms::BodyKind, value::View};
use baton_runtime::Envelope;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::Serialize;
use serde_json::{json, value::RawValue};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, schema::SchemaType},
};

use super::input::{DateTime, Text};

pub const FAULT: HeaderName = HeaderName::from_static("baton-fault");

/// Declares `$name`, which shows an enum of the engine's by the names that `strum` gives its variants.
macro_rules! variant_names {
    ($visibility:vis $name:ident of $source:ty) => {
        #[derive(serde::Serialize)]
        $visibility struct $name(&'static str);

        impl From<$source> for $name {
            fn from(variant: $source) -> Self {
                Self(variant.into())
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let names = <$source as strum::VariantNames>::VARIANTS.iter().copied();
                utoipa::openapi::Object::builder().schema_type(utoipa::openapi::Type::String).enum_values(Some(names)).into()
            }
        }

        impl utoipa::ToSchema for $name {}
    };
}
pub(super) use variant_names;

/// Part of a list.
#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    items: Vec<T>,
    /// The `cursor` that continues the list, or null at its end.
    #[schema(required)]
    next: Option<String>,
}

impl<T> Page<T> {
    pub fn of<Item>(page: baton_runtime::Page<Item, impl ToString>, show: impl FnMut(Item) -> T) -> Self {
        let items = tokio::task::block_in_place(|| page.items.into_iter().map(show).collect());
        Self { items, next: page.next.map(|cursor| cursor.to_string()) }
    }
}

impl<T: Serialize> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

/// Counts of instances, by the names of their statuses.
pub fn by_status(counts: BTreeMap<Status, u64>) -> BTreeMap<String, u64> {
    counts.into_iter().map(|(status, count)| (status.as_str().to_owned(), count)).collect()
}

/// A value inside a JSON document.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Content {
    Json(Box<RawValue>),
    Bytes { content_type: String, base64: String },
}

impl From<&Value> for Content {
    fn from(value: &Value) -> Self {
        Self::of(value, value.view())
    }
}

impl Content {
    fn of(value: &Value, view: View) -> Self {
        match view {
            View::Json(json) => Self::Json(json),
            View::Bytes(bytes) => Self::Bytes { content_type: value.body().0.into(), base64: STANDARD.encode(bytes) },
        }
    }
}

impl PartialSchema for Content {
    fn schema() -> RefOr<Schema> {
        let description = "Any value. Inside JSON, text and XML are strings, and bytes are `{contentType, base64}`.";
        ObjectBuilder::new().schema_type(SchemaType::AnyValue).description(Some(description)).into()
    }
}

impl ToSchema for Content {}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    id: String,
    /// JSON as it is, and text, XML and a form as a string.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Content, required = false)]
    body: Option<Box<RawValue>>,
    /// Instead of `body`, for bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    content_type: String,
    /// Which JMS message it is: `text`, `bytes`, `map`, `stream`, `object`, or `none` if it has no body. It is left out
    /// unless a JMS or AMQP producer sent it, or its sender chose the kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_type: Option<String>,
    /// The id that its JMS or AMQP producer gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    producer_id: Option<String>,
    correlation_id: Option<String>,
    reply_to: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    priority: u8,
    group: Option<String>,
    timestamp: DateTime,
    expires_at: Option<DateTime>,
    delivery_count: u32,
    properties: BTreeMap<String, serde_json::Value>,
    /// The Java types of properties that JSON does not show, as in `count:short,price:float`.
    #[serde(skip_serializing_if = "Option::is_none")]
    property_types: Option<String>,
    /// The name of the token that sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    sender: Option<String>,
    /// The topic that it was published to.
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<String>,
}

impl From<Envelope> for Message {
    fn from(Envelope { message, topic, .. }: Envelope) -> Self {
        let (body, body_base64) = match Content::of(&message.body, message.body.view_as_sent()) {
            Content::Json(json) => (Some(json), None),
            Content::Bytes { base64, .. } => (None, Some(base64)),
        };
        let (body_type, fields) = (body_type(&message), message.fields);
        Self {
            body_type,
            producer_id: fields.producer_id().map(str::to_owned),
            property_types: fields.property_types(),
            properties: fields.all_properties().iter().map(|(name, value)| (name.clone(), property(value))).collect(),
            id: message.id.to_string(),
            body,
            body_base64,
            content_type: content_type(&message.body),
            priority: fields.priority(),
            correlation_id: fields.correlation_id,
            reply_to: fields.reply_to.map(|to| to.to_string()),
            kind: fields.kind,
            group: fields.group,
            timestamp: Text(message.timestamp),
            expires_at: message.expires_at.map(Text),
            delivery_count: message.delivery_count,
            sender: fields.sender,
            topic: topic.map(|topic| topic.to_string()),
        }
    }
}

impl Message {
    /// With the body's whole size, if `limit` has cut it. The content type stays that of the whole.
    pub fn within(mut envelope: Envelope, limit: &super::input::ValueLimit) -> (Self, Option<usize>) {
        let (content_type, body_type) = (envelope.message.body.body().0.to_owned(), body_type(&envelope.message));
        let truncated = limit.cut(&mut envelope.message.body);
        let message = Self::from(envelope);
        (if truncated.is_some() { Self { content_type, body_type, ..message } } else { message }, truncated)
    }
}

/// Unlike a header, JSON has room for all the types of a large map or stream.
fn content_type(body: &Value) -> String {
    match (BodyKind::marked(body), body.stored().0) {
        (Some(BodyKind::Map | BodyKind::Stream), Some(whole)) => whole.to_owned(),
        _ => body.body().0.to_owned(),
    }
}

fn body_type(message: &baton_model::Message) -> Option<String> {
    let is_of_jms = message.fields.producer.is_some() || BodyKind::marked(&message.body).is_some();
    is_of_jms.then(|| message.body_kind().to_string())
}

fn property(property: &Property) -> serde_json::Value {
    match property {
        Property::Float(number) if number.is_finite() => json!(number),
        Property::String(text) | Property::Untyped(text) => text.as_str().into(),
        other => other.json().to_string().parse().unwrap_or_default(),
    }
}

/// The value of a correlation set.
#[derive(Serialize, serde::Deserialize, ToSchema)]
pub struct Correlation {
    pub set: String,
    /// Its parts, as text.
    pub key: Vec<String>,
}

impl Correlation {
    pub fn all(keys: Vec<SetKey>) -> Vec<Self> {
        keys.into_iter().map(Self::from).collect()
    }
}

impl From<SetKey> for Correlation {
    fn from(SetKey { set, key }: SetKey) -> Self {
        Self { set: set.to_string(), key: key.0 }
    }
}

/// A response that has the value's own bytes and content type.
pub fn verbatim(value: Option<&Value>) -> Response {
    let Some((content_type, bytes)) = value.map(Value::body) else { return Response::default() };
    let mut response = Response::new(Body::from(bytes));
    response.headers_mut().insert(header::CONTENT_TYPE, header_value(content_type));
    response
}

/// What a header cannot carry, which is control characters and all beyond ASCII, is percent-encoded.
pub fn header_value(text: &str) -> HeaderValue {
    let encoded = utf8_percent_encode(text, CONTROLS).to_string();
    HeaderValue::try_from(encoded).expect("only printable ASCII is left")
}

/// Whether the header is about one connection, and so belongs to no message.
pub fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(name.as_str(), "connection" | "keep-alive" | "te" | "trailer" | "transfer-encoding" | "upgrade")
        || name.as_str().starts_with("proxy-")
}

/// Adds a header that a user wrote, unless it could change how the response is framed.
pub fn add_header(headers: &mut HeaderMap, name: &str, value: &str, by: Option<baton_model::InstanceId>) {
    /// Leaves room in the map, whose `insert` panics when it is full.
    const MOST: usize = 1000;
    match HeaderName::try_from(name) {
        Ok(name) if name == header::CONTENT_TYPE => drop(headers.insert(name, header_value(value))),
        Ok(name) if !is_hop_by_hop(&name) && name != header::CONTENT_LENGTH && headers.len() < MOST => {
            headers.append(name, header_value(value));
        }
        _ => tracing::warn!(
            instance = by.map(tracing::field::display),
            "A reply cannot set the header {:?}, which is left out",
            super::problem::excerpt(name)
        ),
    }
}
