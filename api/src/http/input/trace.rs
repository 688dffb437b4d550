//! The trace that a request belongs to, for the messages that it sends to a queue or topic.

use axum::http::HeaderMap;
use baton_model::Outgoing;
use baton_runtime::telemetry::{TRACEPARENT, TRACESTATE, TraceContext};

pub struct Trace(Option<TraceContext>);

impl Trace {
    pub fn of(headers: &HeaderMap) -> Self {
        // Repeated headers are one list, which is valid only as a `tracestate`.
        let text = |name| {
            let values = headers.get_all(name).iter().map(|value| value.to_str().ok());
            values.collect::<Option<Vec<_>>>().map(|values| values.join(","))
        };
        let traceparent = headers.contains_key(TRACEPARENT).then(|| text(TRACEPARENT)).flatten();
        Self(traceparent.and_then(|traceparent| TraceContext::parse(&traceparent, text(TRACESTATE).as_deref())))
    }

    /// A message that names its own parent keeps it.
    pub fn mark(&self, message: &mut Outgoing) {
        if let Some(context) = self.0.as_ref().filter(|_| !message.fields.properties.contains_key(TRACEPARENT)) {
            context.write_to_properties(&mut message.fields.properties);
        }
    }
}
