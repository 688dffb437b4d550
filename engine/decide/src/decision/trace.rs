//! Carries a trace through an instance: from the latest message that had one, to whatever the instance sends.
//!
//! The context is kept in the state, so it outlasts waits and restarts. Where spans are not exported it is passed on
//! unchanged, so that no span names a parent which nobody has recorded.

use baton_core::{SpanKind, TraceContext, TraceSpan};
use baton_interpreter::{Delivery, Effects, Event, State, Status};
use baton_model::{Channel, InstanceId, ReturnAddress, Target};

use super::Decision;

/// An event for an instance, of which one at least is traced.
pub struct TracedStep {
    context: TraceContext,
    /// The context came with the event, and is the instance's from now on.
    is_adopted: bool,
    span: Option<TraceSpan>,
}

impl Decision<'_> {
    /// `state` is `None` for an instance that the message starts.
    pub(super) fn trace_message(
        &mut self,
        process: &str,
        state: Option<&State>,
        delivery: &Delivery,
    ) -> Option<TracedStep> {
        let (own, brought) = (state.and_then(TraceContext::in_state), TraceContext::of(&delivery.message.fields));
        let (is_adopted, context) = (brought.is_some(), brought.or_else(|| own.clone())?);
        let kind =
            if matches!(delivery.channel, Channel::Operation(_)) { SpanKind::Server } else { SpanKind::Consumer };
        let span = self.exports(&context).then(|| {
            let mut span = TraceSpan::new(&context, self.new_id(), format!("{process} {}", delivery.channel), kind);
            span.attributes.push(("messaging.message.id", delivery.message.id.to_string().into()));
            span.link = own.filter(|own| own.trace != context.trace);
            span
        });
        Some(TracedStep { context, is_adopted, span })
    }

    pub(super) fn trace_event(&mut self, process: &str, state: &State, event: &Event) -> Option<TracedStep> {
        let what = match event {
            Event::Message(delivery) | Event::Redirected(delivery, _) => {
                return self.trace_message(process, Some(state), delivery);
            }
            Event::Tick { .. } if state.is_busy() => "continue",
            Event::Tick { .. } => "timer",
            Event::CallResult { .. } | Event::AwaitAnswer => "result",
            Event::Stall(_) => "stall",
            _ => "command",
        };
        let context = TraceContext::in_state(state)?;
        let span = self
            .exports(&context)
            .then(|| TraceSpan::new(&context, self.new_id(), format!("{process} {what}"), SpanKind::Internal));
        Some(TracedStep { context, is_adopted: false, span })
    }

    fn exports(&self, context: &TraceContext) -> bool {
        self.view.config.exports_spans && context.is_sampled()
    }

    /// After the event has been applied, and before its effects are passed on.
    pub(super) fn finish_trace(&mut self, id: InstanceId, step: Option<TracedStep>) {
        let Some(TracedStep { context, is_adopted, span }) = step else { return };
        let (run, context) = (self.run(id), span.as_ref().map_or(&context, |span| &span.context));
        if is_adopted {
            context.write_to_state(&mut run.state);
        }
        mark(&mut run.effects, context);
        let Some(mut span) = span else { return };
        let status = run.state.status();
        span.attributes.extend([
            ("baton.process", run.version.process.name.to_string().into()),
            ("baton.process.version", run.version.number.into()),
            ("baton.instance.id", id.to_string().into()),
            ("baton.instance.status", status.as_str().into()),
        ]);
        let problem = matches!(status, Status::Incident | Status::Faulted).then(|| run.state.problem()).flatten();
        span.error = problem.map(|problem| problem.fault.name.to_string());
        self.changes.outbox.notes.spans.push(span);
    }
}

fn mark(effects: &mut Effects, context: &TraceContext) {
    for sent in &mut effects.sends {
        context.write_to_properties(&mut sent.message.fields.properties);
    }
    for call in effects.calls.iter_mut().map(|start| &mut start.call) {
        match &mut call.target {
            Target::Http(request) => context.write_to_headers(&mut request.headers),
            Target::Process { .. } => context.write_to_map(&mut call.message.fields.http),
            _ => context.write_to_properties(&mut call.message.fields.properties),
        }
    }
    for (to, response) in &mut effects.replies {
        // Such a reply is a message, with its headers as properties.
        if matches!(to, ReturnAddress::Destination { .. }) {
            context.write_to_headers(&mut response.headers);
        }
    }
}
