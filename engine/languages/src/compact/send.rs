//! `send`, and the message that it shares with `invoke`.

use baton_model::{
    Destination, Fault, Fields, Outgoing, Property, Span, Value, addressable,
    destination::NameError,
    excerpt,
    jms::Types,
    jq, json,
    message::MAX_PRIORITY,
    nesting,
    process::{Activity, Env, Expr, Recipient, SendMessage},
};
use baton_xml::Node as Element;
use jaq_json::Val;

use super::{
    Compiler,
    body::Body,
    expression::{Expression, ExpressionText},
    jms::{Conversion, Properties, copied_property, field_text, producer_id},
    template::{Template, evaluate, number},
    timer::duration,
};

const TARGETS: [&str; 4] = ["queue", "topic", "to", "inReplyTo"];
/// The attributes that set a message's fields.
pub const FIELDS: [&str; 10] =
    ["headers", "correlationId", "producerId", "type", "ttl", "delay", "priority", "group", "as", "types"];

pub struct Envelope {
    copied: Option<Expression>,
    correlation_id: Option<Template<String>>,
    reply_to: Option<Template<Destination>>,
    kind: Option<Template<String>>,
    group: Option<Template<String>>,
    priority: Option<Template<u8>>,
    ttl: Option<Template<Span>>,
    delay: Option<Template<Span>>,
    producer_id: Option<Template<String>>,
    properties: Properties,
    conversion: Conversion,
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
        if let Some(id) = evaluate(&self.producer_id, env)? {
            fields.set_producer_id(id);
        }
        for (name, value) in self.properties.values(env)? {
            match value {
                Some(value) => fields.properties.insert(name, value),
                None => fields.properties.remove(&name),
            };
        }
        let body = self.conversion.apply(&self.body, self.body.value(env)?)?.unwrap_or_else(Value::null);
        Ok(Outgoing {
            fields,
            ttl: evaluate(&self.ttl, env)?,
            delay: evaluate(&self.delay, env)?,
            ..Outgoing::new(body)
        })
    }

    /// The message as the reply to the one whose headers `request` gives, and where it goes.
    fn answer(&self, request: &Expression, env: &dyn Env) -> Result<(Destination, Outgoing), Fault> {
        let headers = request.json(env)?;
        let asked = copy_fields(&headers).map_err(|cause| request.failure(cause))?;
        let to = asked.reply_to.ok_or_else(|| request.failure("the request has no `replyTo`"))?;
        let mut message = self.message(env)?;
        if self.correlation_id.is_none() {
            let id = |name| field(&headers, name).map(json::text);
            message.fields.correlation_id = asked.correlation_id.or_else(|| id("producerId")).or_else(|| id("id"));
        }
        // `headers` may have copied it.
        message.fields.reply_to.take_if(|own| *own == to && self.reply_to.is_none());
        Ok((to, message))
    }
}

fn field<'a>(headers: &'a Val, name: &'static str) -> Option<&'a Val> {
    let Val::Obj(headers) = headers else { return None };
    headers.get(&Val::utf8_str(name)).filter(|value| **value != Val::Null)
}

/// Reads what `headers` of a `receive` stored.
fn copy_fields(headers: &Val) -> Result<Fields, String> {
    if !matches!(headers, Val::Obj(_)) {
        return Err(format!("expected the headers of a received message, found {}", excerpt(headers)));
    }
    let field = |name| field(headers, name);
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
        let types = Types::parse(&text(jq::message::PROPERTY_TYPES)?.unwrap_or_default())?;
        for (name, value) in properties.iter() {
            let value = match copied_property(value, types.of(&json::text(name)))? {
                Some(Property::String(text)) if untyped(name) => Property::Untyped(text),
                Some(typed) => typed,
                None => continue,
            };
            fields.properties.insert(field_text(&json::text(name))?, value);
        }
    }
    Ok(fields)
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
        let attributes = [&TARGETS[..], &["replyTo", "contentType"], &FIELDS].concat();
        self.basic(element, &attributes, &["property", "body", "correlation", "correlations"]);
        let (envelope, correlations) = (self.envelope(element), self.correlations(element));
        let kind = self.one_of(element, &TARGETS)?;
        if kind.local_name() == "inReplyTo" {
            let request = self.received_headers(&kind);
            self.builder.recipient(Recipient::Computed(format!("the replyTo of {}", kind.value())));
            let message = Expr::new(kind.value(), move |env| envelope.answer(&request, env));
            return Some(Activity::Send(SendMessage { message, correlations }));
        }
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

    /// It names a variable, as `headers` on `receive` does, but an expression has only one meaning too.
    fn received_headers(&mut self, attribute: &Element) -> Expression {
        let mut source = ExpressionText::of_attribute(attribute);
        source.text = match source.text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(expression) => expression.to_owned(),
            None if jq::is_identifier(&source.text) => format!("${}", source.text),
            None => source.text,
        };
        self.expression(&source)
    }

    pub(super) fn envelope(&mut self, element: &Element) -> Envelope {
        let properties = self.properties(element);
        Envelope {
            copied: element.attribute_node("headers").map(|attribute| self.received_headers(&attribute)),
            correlation_id: self.template(element, "correlationId", field_text),
            reply_to: self.template(element, "replyTo", destination),
            kind: self.template(element, "type", field_text),
            group: self.template(element, "group", field_text),
            priority: self.template(element, "priority", priority),
            ttl: self.template(element, "ttl", duration),
            delay: self.template(element, "delay", duration),
            producer_id: self.template(element, "producerId", producer_id),
            properties,
            conversion: self.conversion(element),
            body: self.body(element),
        }
    }
}
