//! A span of a trace, and its form in OTLP's JSON. It never has a message's content or a URL's path or query.

use std::time::{SystemTime, UNIX_EPOCH};

use baton_interpreter::Outcome;
use baton_model::Reach;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::TraceContext;
use crate::store::calls::PendingCall;

/// With OTLP's numbers.
#[derive(Clone, Copy)]
pub enum SpanKind {
    Internal = 1,
    Server = 2,
    Client = 3,
    Consumer = 5,
}

pub struct Span {
    /// Names this span as the parent.
    pub context: TraceContext,
    parent: u64,
    name: String,
    kind: SpanKind,
    began: SystemTime,
    ended: SystemTime,
    pub attributes: Vec<(&'static str, Json)>,
    pub link: Option<TraceContext>,
    /// The name of what went wrong.
    pub error: Option<String>,
}

impl Span {
    /// It begins now.
    pub fn new(parent: &TraceContext, name: String, kind: SpanKind) -> Self {
        // The variant's bits keep it from being zero.
        let context = TraceContext { span: Uuid::new_v4().as_u64_pair().1, ..parent.clone() };
        let (parent, now) = (parent.span, SystemTime::now());
        Self { context, parent, name, kind, began: now, ended: now, attributes: Vec::new(), link: None, error: None }
    }

    pub fn of_call(call: &PendingCall, parent: &TraceContext) -> Self {
        let method = &call.request.method;
        let mut attributes =
            vec![("baton.instance.id", call.instance.to_string().into()), ("http.request.method", json!(method))];
        if let Reach::Endpoint(name) = &call.request.reach {
            attributes.push(("baton.endpoint", name.to_string().into()));
        } else if let Ok(url) = reqwest::Url::parse(&call.request.url) {
            attributes.extend(url.host_str().map(|host| ("server.address", host.into())));
            attributes.extend(url.port_or_known_default().map(|port| ("server.port", port.into())));
        }
        Self { attributes, ..Self::new(parent, method.clone(), SpanKind::Client) }
    }

    pub fn ended(self) -> Self {
        Self { ended: SystemTime::now().max(self.began), ..self }
    }

    pub fn answered(mut self, outcome: &Outcome) -> Self {
        self.error = match outcome {
            Outcome::Answered(response) => {
                self.attributes.push(("http.response.status_code", response.status.into()));
                (response.status >= 400).then(|| response.status.to_string())
            }
            Outcome::TimedOut => Some("timeout".to_owned()),
            Outcome::Unreadable(_) => Some("unreadable".to_owned()),
            Outcome::Unreachable(_) | Outcome::Interrupted(_) => Some("unreachable".to_owned()),
            Outcome::Refused(_) => Some("refused".to_owned()),
        };
        self.ended()
    }

    /// Ids are in hexadecimal and 64-bit numbers are strings, as OTLP has it.
    pub fn to_json(&self) -> Json {
        let nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string();
        let ids = |context: &TraceContext| (format!("{:032x}", context.trace), format!("{:016x}", context.span));
        let error = self.error.as_ref().map(|name| ("error.type", json!(name)));
        let links = self.link.iter().map(ids).map(|(trace, span)| json!({"traceId": trace, "spanId": span}));
        let (trace, span) = ids(&self.context);
        json!({
            "traceId": trace,
            "spanId": span,
            "parentSpanId": format!("{:016x}", self.parent),
            "traceState": self.context.state,
            "flags": self.context.flags,
            "name": self.name,
            "kind": self.kind as u8,
            "startTimeUnixNano": nanos(self.began),
            "endTimeUnixNano": nanos(self.ended),
            "attributes": attributes(self.attributes.iter().chain(&error)),
            "links": Vec::from_iter(links),
            "status": {"code": if self.error.is_some() { 2 } else { 0 }},
        })
    }
}

/// Each value is a string or a whole number.
pub fn attributes<'a>(pairs: impl IntoIterator<Item = &'a (&'static str, Json)>) -> Vec<Json> {
    let attribute = |(key, value): &(&str, Json)| match value {
        Json::Number(number) => json!({"key": key, "value": {"intValue": number.to_string()}}),
        text => json!({"key": key, "value": {"stringValue": text}}),
    };
    pairs.into_iter().map(attribute).collect()
}
