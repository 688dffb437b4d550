//! `send`, and the message that it shares with `invoke`.

use baton_model::{
    Destination, Fault, Fields, Outgoing, Property, Span, Value, addressable,
    destination::NameError,
    excerpt, jq, json,
    message::MAX_PRIORITY,
    nesting,
    process::{Activity, Env, Expr, Recipient, SendMessage},
};
use baton_xml::Node as Element;
use jaq_json::{Num, Val};
use jaq_std::ValT;

use super::{
    Compiler,
    body::Body,
    expression::{Expression, ExpressionText},
    template::{Template, evaluate, number},
    timer::duration,
};

/// The attributes that set a message's fields.
pub const FIELDS: [&str; 7] = ["headers", "correlationId", "type", "ttl", "delay", "priority", "group"];

pub struct Envelope {
    copied: Option<Expression>,
    correlation_id: Option<Template<String>>,
    reply_to: Option<Template<Destination>>,
    kind: Option<Template<String>>,
    group: Option<Template<String>>,
    priority: Option<Template<u8>>,
    ttl: Option<Template<Span>>,
    delay: Option<Template<Span>>,
    properties: Vec<(String, Expression)>,
    pub body: Body,
}

impl Envelope {
    /// Attributes and properties override what `headers` copies.
    pub fn message(&self, env: &dyn Env) -> Result<Outgoing, Fault> {
        let mut fields = match &self.copied {
            Some(headers) => copy_fields(&headers.json(env)?).map_err(|cause| headers.failure(cause))?,
            None => Fields::default(),
        };
        fields.correlation_id = evaluate(&self.correlation_id, env)?.or(fields.correlation_id);
        fields.reply_to = evaluate(&self.reply_to, env)?.or(fields.reply_to);
        fields.kind = evaluate(&self.kind, env)?.or(fields.kind);
        fields.group = evaluate(&self.group, env)?.or(fields.group);
        fields.priority = evaluate(&self.priority, env)?.or(fields.priority);
        for (name, expression) in &self.properties {
            match property(&expression.json(env)?).map_err(|cause| expression.failure(cause))? {
                Some(value) => fields.properties.insert(name.clone(), value),
                None => fields.properties.remove(name),
            };
        }
        let body = self.body.value(env)?.unwrap_or_else(Value::null);
        Ok(Outgoing {
            fields,
            ttl: evaluate(&self.ttl, env)?,
            delay: evaluate(&self.delay, env)?,
            ..Outgoing::new(body)
        })
    }
}

fn property(value: &Val) -> Result<Option<Property>, String> {
    Ok(Some(match value {
        Val::Null => return Ok(None),
        Val::Bool(flag) => Property::Boolean(*flag),
        Val::Num(Num::Int(number)) => Property::Integer(*number as i64),
        Val::Num(Num::BigInt(_)) => {
            return Err(format!(
                "{} does not fit a property's 64 bits; send it as text, with tostring",
                excerpt(value)
            ));
        }
        Val::Num(_) => Property::Float(value.as_f64().filter(|n| n.is_finite()).ok_or("the number is too large")?),
        Val::TStr(_) | Val::BStr(_) => Property::String(field_text(&json::text(value))?),
        Val::Arr(_) | Val::Obj(_) => {
            return Err(format!("a property is text, a number or a boolean, found {}", excerpt(value)));
        }
    }))
}

/// Reads what `headers` of a `receive` stored.
fn copy_fields(headers: &Val) -> Result<Fields, String> {
    let Val::Obj(headers) = headers else {
        return Err(format!("expected the headers of a received message, found {}", excerpt(headers)));
    };
    let field = |name: &'static str| headers.get(&Val::utf8_str(name)).filter(|value| **value != Val::Null);
    let text = |name| field(name).map(|value| field_text(&json::text(value))).transpose();
    let mut fields = Fields {
        correlation_id: text("correlationId")?,
        reply_to: text("replyTo")?.as_deref().map(destination).transpose()?,
        kind: text("type")?,
        group: text("group")?,
        priority: text("priority")?.as_deref().map(priority).transpose()?,
        ..Fields::default()
    };
    if let Some(Val::Obj(properties)) = field("properties") {
        let untyped = |name| matches!(field(jq::message::UNTYPED), Some(Val::Arr(names)) if names.contains(name));
        for (name, value) in properties.iter() {
            let value = match property(value)? {
                Some(Property::String(text)) if untyped(name) => Property::Untyped(text),
                Some(typed) => typed,
                None => continue,
            };
            fields.properties.insert(field_text(&json::text(name))?, value);
        }
    }
    Ok(fields)
}

fn field_text(text: &str) -> Result<String, String> {
    if text.contains('\0') { Err("a message's fields cannot hold a NUL character".to_owned()) } else { Ok(text.into()) }
}

fn priority(text: &str) -> Result<u8, String> {
    number(text, 0, MAX_PRIORITY.into())
}

fn destination(text: &str) -> Result<Destination, String> {
    checked(text.parse())
}

/// A stored process that spells out `.` or `..` still has to load.
fn checked(destination: Result<Destination, NameError>) -> Result<Destination, String> {
    let destination = destination.map_err(|error| error.to_string())?;
    if !nesting::is_lifted() {
        addressable::check_destination(&destination)?;
    }
    Ok(destination)
}

impl Compiler<'_> {
    pub(super) fn send(&mut self, element: &Element) -> Option<Activity> {
        let attributes = [&["queue", "topic", "to", "replyTo", "contentType"][..], &FIELDS].concat();
        self.basic(element, &attributes, &["property", "body", "correlation", "correlations"]);
        let (envelope, correlations) = (self.envelope(element), self.correlations(element));
        let kind = self.one_of(element, &["queue", "topic", "to"])?;
        let to = self.destination(element, kind.local_name())?;
        self.builder.recipient(to.recipient(Recipient::Destination));
        let message = Expr::new(kind.value(), move |env| Ok((to.value(env)?, envelope.message(env)?)));
        Some(Activity::Send(SendMessage { message, correlations }))
    }

    /// The attribute `queue`, `topic` or `to`.
    pub(super) fn destination(&mut self, element: &Element, kind: &str) -> Option<Template<Destination>> {
        match kind {
            "queue" => self.template(element, kind, |name| checked(Destination::queue(name))),
            "topic" => self.template(element, kind, |name| checked(Destination::topic(name))),
            _ => self.template(element, kind, destination),
        }
    }

    pub(super) fn envelope(&mut self, element: &Element) -> Envelope {
        let properties = self.named_values(element, "property");
        Envelope {
            copied: element.attribute_node("headers").map(|attribute| {
                // It names a variable, as on `receive`, but an expression has only one meaning too.
                let mut source = ExpressionText::of_attribute(&attribute);
                source.text = match source.text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                    Some(expression) => expression.to_owned(),
                    None if jq::is_identifier(&source.text) => format!("${}", source.text),
                    None => source.text,
                };
                self.expression(&source)
            }),
            correlation_id: self.template(element, "correlationId", field_text),
            reply_to: self.template(element, "replyTo", destination),
            kind: self.template(element, "type", field_text),
            group: self.template(element, "group", field_text),
            priority: self.template(element, "priority", priority),
            ttl: self.template(element, "ttl", duration),
            delay: self.template(element, "delay", duration),
            properties: properties.into_iter().map(|(name, value)| (name.value().to_owned(), value)).collect(),
            body: self.body(element),
        }
    }
}
