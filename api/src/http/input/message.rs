//! A message as a sender writes it: a request with its fields in the query, or an envelope in a batch.

use std::collections::BTreeMap;

use axum::{extract::FromRequestParts, http::request::Parts};
use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{
    Destination, Fields, Outgoing, Property, Span, Value,
    jms::{Entry, Types},
    message::MAX_PRIORITY,
    value::{self, Format, View},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{Query, Text, Within};
use crate::http::problem::{Problem, Result, excerpt};

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct MessageFields {
    /// Ties the message to a conversation.
    correlation_id: Option<String>,
    /// Where the answer should go: `/queue/NAME`, `/topic/NAME`, or the bare name of a queue.
    #[param(value_type = Option<String>)]
    reply_to: Option<Text<Destination>>,
    /// What kind of message it is.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Higher goes first.
    #[param(value_type = Option<u8>, maximum = 9, default = 4)]
    priority: Option<Text<Within<0, { MAX_PRIORITY as usize }>>>,
    /// How long until it expires.
    #[param(value_type = Option<String>)]
    ttl: Option<Text<Span>>,
    /// How long until it can be delivered.
    #[param(value_type = Option<String>)]
    delay: Option<Text<Span>>,
    /// A queue delivers one message of a group at a time, unless its `order` is `concurrent`.
    group: Option<String>,
}

impl MessageFields {
    /// The message with this body, and the fields and properties that it takes from the query.
    pub fn take(query: &mut Query, body: Value) -> Result<Outgoing> {
        let mut properties = BTreeMap::new();
        let fields: Self = query.take()?;
        for (name, text) in query.take_properties() {
            if name.is_empty() || properties.contains_key(&name) {
                let found = format!("property.{}", excerpt(&name));
                return Err(Problem::bad_request(format!("expected a name for each property, once, found {found:?}")));
            }
            properties.insert(name, Property::Untyped(text));
        }
        Ok(fields.complete(properties, body))
    }

    fn complete(self, properties: BTreeMap<String, Property>, body: Value) -> Outgoing {
        let Self { correlation_id, reply_to, kind, priority, ttl, delay, group } = self;
        let (reply_to, priority) = (reply_to.map(|to| to.0), priority.map(|priority| priority.0.0 as u8));
        let fields = Fields { correlation_id, reply_to, kind, priority, group, properties, ..Fields::default() };
        Outgoing { fields, body, ttl: ttl.map(|ttl| ttl.0), expires_at: None, delay: delay.map(|delay| delay.0) }
    }
}

/// One message of a batch. The fields mean what the query parameters of a single message do.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Envelope {
    /// Any JSON value. A string is text, unless `contentType` says otherwise.
    #[schema(value_type = Option<Value>)]
    body: Option<Box<RawValue>>,
    /// Bytes, instead of `body`.
    body_base64: Option<String>,
    content_type: Option<String>,
    correlation_id: Option<String>,
    #[schema(value_type = Option<String>)]
    reply_to: Option<Text<Destination>>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[schema(maximum = 9)]
    priority: Option<u8>,
    #[schema(value_type = Option<String>)]
    ttl: Option<Text<Span>>,
    #[schema(value_type = Option<String>)]
    delay: Option<Text<Span>>,
    group: Option<String>,
    /// Strings, numbers and booleans, which keep their types.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Value>)]
    properties: BTreeMap<String, Box<RawValue>>,
    /// Java types for properties, as in `count:short,price:float`.
    property_types: Option<String>,
}

impl Envelope {
    pub fn size(&self) -> usize {
        self.body.as_ref().map_or(0, |body| body.get().len()) + self.body_base64.as_ref().map_or(0, String::len)
    }

    pub fn open(self) -> Result<Outgoing, String> {
        let body = self.value()?;
        let Self { correlation_id, reply_to, kind, priority, ttl, delay, group, properties, property_types, .. } = self;
        if let Some(found) = priority.filter(|priority| *priority > MAX_PRIORITY) {
            return Err(format!("expected a priority from 0 to {MAX_PRIORITY}, found {found}"));
        }
        let priority = priority.map(|priority| Text(Within(priority.into())));
        let types = Types::parse(&property_types.unwrap_or_default());
        let types = types.map_err(|cause| format!("in `propertyTypes`, {cause}"))?;
        let properties = properties.into_iter().map(|(name, json)| {
            let value = match types.of(&name).filter(|_| !name.is_empty()) {
                Some(types) => typed_property(&name, &json, types),
                None => property(&name, json.get()),
            };
            Ok((name, value?))
        });
        let fields = MessageFields { correlation_id, reply_to, kind, priority, ttl, delay, group };
        Ok(fields.complete(properties.collect::<Result<_, String>>()?, body))
    }

    fn value(&self) -> Result<Value, String> {
        let checked = |name: &str, bytes: Vec<u8>| Value::received(Some(name), bytes.into()).map_err(|error| error.0);
        match (&self.body, &self.body_base64, self.content_type.as_deref()) {
            (Some(_), Some(_), _) => Err("expected `body` or `bodyBase64`, found both".to_owned()),
            (None, Some(encoded), name) => {
                let bytes = STANDARD.decode(encoded).map_err(|error| format!("expected base64, found: {error}"))?;
                checked(name.unwrap_or(value::BYTES), bytes)
            }
            (None, None, name) => checked(name.unwrap_or(value::JSON), Vec::new()),
            (Some(json), None, None) => Value::from_raw(json).map_err(|error| error.0),
            (Some(json), None, Some(name)) if Format::of(name) == Format::Json => checked(name, json.get().into()),
            (Some(json), None, Some(name)) => {
                let text: String = serde_json::from_str(json.get()).map_err(|_| {
                    format!("expected a string as a body of {}, found {}", excerpt(name), excerpt(json.get()))
                })?;
                let value = checked(name, text.clone().into())?;
                // ASCII reads the same in any charset but UTF-16.
                let may_differ = !text.is_ascii() || name.to_ascii_lowercase().contains("utf-16");
                match value.view_as_sent() {
                    View::Json(read) if may_differ && serde_json::from_str(read.get()).ok() != Some(text) => {
                        Err("expected UTF-8 in `body`, found another encoding declared; use `bodyBase64`".to_owned())
                    }
                    _ => Ok(value),
                }
            }
        }
    }
}

fn typed_property(name: &str, json: &RawValue, types: &Types) -> Result<Property, String> {
    let value = Value::from_raw(json).map_err(|error| error.0)?;
    let entry = Entry::from_json(value.json().map_err(|error| error.0)?, types);
    entry.map(Property::from).map_err(|cause| format!("for the property {:?}, {cause}", excerpt(name)))
}

fn property(name: &str, json: &str) -> Result<Property, String> {
    let property = match serde_json::from_str(json) {
        _ if name.is_empty() => return Err("expected a name for each property, found an empty one".to_owned()),
        Ok(serde_json::Value::Bool(flag)) => Some(Property::Boolean(flag)),
        Ok(serde_json::Value::String(text)) => Some(Property::String(text)),
        Ok(serde_json::Value::Number(number)) if json.contains(['.', 'e', 'E']) => number.as_f64().map(Property::Float),
        _ => json.parse().ok().map(Property::Integer),
    };
    property.ok_or_else(|| {
        let (name, found) = (excerpt(name), excerpt(json));
        format!("expected a string, a boolean or a 64-bit number for the property {name:?}, found {found}")
    })
}

#[derive(IntoParams)]
#[into_params(names("Idempotency-Key"), parameter_in = Header)]
pub struct IdempotencyKey(
    /// A repeat of the request gets the first result, and does nothing. Another request with this key gets 422.
    #[param(nullable = false)]
    pub Option<String>,
);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let Some(header) = parts.headers.get("idempotency-key") else { return Ok(Self(None)) };
        match std::str::from_utf8(header.as_bytes()) {
            Ok("" | "\"\"") => Err(Problem::bad_request("expected text as the Idempotency-Key, found an empty header")),
            Ok(key) => Ok(Self(Some(key.to_owned()))),
            Err(_) => Err(Problem::bad_request("expected UTF-8 as the Idempotency-Key, found other bytes")),
        }
    }
}
