//! A message as jq sees it: an object of its body and its fields.

use jaq_json::Val;

use super::{Code, EvalError, Program, SyntaxError};
use crate::{
    Message, Property, Value,
    diagnostic::nearest,
    json::{object, string},
};

const BODY: &str = "body";
/// Lists the properties that arrived as text, so that they stay untyped when a process passes them on.
pub const UNTYPED: &str = "untypedProperties";
/// Lists the types of properties that their JSON does not show, for the same purpose.
pub const PROPERTY_TYPES: &str = "propertyTypes";
const PRODUCER_ID: &str = "producerId";

type Reader = fn(&Message) -> Val;

const FIELDS: [(&str, Reader); 13] = [
    ("id", |message| string(message.id)),
    (PRODUCER_ID, |message| optional(&message.producer_id())),
    ("correlationId", |message| optional(&message.fields.correlation_id)),
    ("replyTo", |message| optional(&message.fields.reply_to)),
    ("type", |message| optional(&message.fields.kind)),
    ("priority", |message| Val::from(usize::from(message.fields.priority()))),
    ("group", |message| optional(&message.fields.group)),
    ("timestamp", |message| string(message.timestamp)),
    ("expiresAt", |message| optional(&message.expires_at)),
    ("deliveryCount", |message| Val::from(message.delivery_count as usize)),
    ("properties", |message| {
        Val::obj(message.fields.all_properties().iter().map(|(name, value)| (string(name), value.json())).collect())
    }),
    ("sender", |message| optional(&message.fields.sender)),
    ("http", |message| Val::obj(message.fields.http.iter().map(|(name, text)| (string(name), string(text))).collect())),
];

fn optional(field: &Option<impl std::fmt::Display>) -> Val {
    field.as_ref().map_or(Val::Null, string)
}

fn fields(message: &Message) -> impl Iterator<Item = (&'static str, Val)> {
    FIELDS.iter().map(|(name, read)| (*name, read(message)))
}

/// Everything but the body.
pub fn headers(message: &Message) -> Value {
    let properties = message.fields.properties.iter();
    let untyped: Vec<_> = properties.filter(|(_, value)| matches!(value, Property::Untyped(_))).collect();
    let untyped = (!untyped.is_empty()).then(|| (UNTYPED, untyped.iter().map(|(name, _)| string(name)).collect()));
    let types = message.fields.property_types().map(|types| (PROPERTY_TYPES, string(types)));
    // Most messages have no producer's id, and an instance stores this.
    let fields = fields(message).filter(|(name, value)| *name != PRODUCER_ID || *value != Val::Null);
    Value::from_json(object(fields.chain(untyped).chain(types)))
}

/// An expression that reads one message and no variables. `now` is the time at which the message was accepted.
#[derive(Debug)]
pub struct MessageExpression(Program);

impl MessageExpression {
    pub fn new(program: Program) -> Result<Self, SyntaxError> {
        if let Some(name) = program.variables.first() {
            let mut message = format!("`${name}` cannot be read here: the expression sees only the message, as `.`");
            if name == crate::setting::VARIABLE {
                message += "; otherwise a change of a setting would part waiting instances from their messages";
            }
            return Err(SyntaxError { offset: program.source.find(&format!("${name}")).unwrap_or(0), message });
        }
        Ok(Self(program))
    }

    pub fn source(&self) -> &str {
        self.0.source()
    }

    /// The field of the message that a plain path starts with.
    fn first_key(&self) -> Option<&str> {
        matches!(&self.0.code, Code::Path(keys) if !keys.is_empty()).then(|| self.source().split('.').nth(1))?
    }

    /// Explains a path that starts with a field which no message has.
    pub fn unknown_field(&self) -> Option<String> {
        let names = || FIELDS.iter().map(|(name, _)| *name).chain([BODY]);
        let key = self.first_key().filter(|key| names().all(|name| name != *key))?;
        let hint = nearest(key, names()).map_or_else(|| format!("body{}", self.source()), str::to_owned);
        Some(format!("a message has no field `.{key}`; did you mean `.{hint}`?"))
    }

    /// Evaluates it with the whole message as `.`: `.body`, `.correlationId`, `.properties` and so on.
    pub fn on_message(&self, message: &Message) -> Result<Value, EvalError> {
        let body = || message.body.json().map(|json| (BODY, json.clone()));
        let input = match self.first_key() {
            Some(BODY) => body().map(|body| object([body])),
            Some(key) => Ok(object(FIELDS.iter().filter(|field| field.0 == key).map(|f| (f.0, f.1(message))))),
            None => body().map(|body| object(fields(message).chain([body]))),
        };
        let input = input.map_err(|error| self.0.failure(error.0))?;
        self.0.run_on(&input, &[], std::slice::from_ref(&message.body), message.timestamp.into())
    }

    pub fn failure(&self, cause: impl Into<String>) -> EvalError {
        self.0.failure(cause)
    }
}
