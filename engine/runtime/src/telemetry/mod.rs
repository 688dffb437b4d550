//! What a node tells monitoring systems: metrics, traces, failures that last, and instances that went wrong.
//!
//! A transaction only notes things in memory, and they count once it has committed. Nothing here makes a turn wait.

mod context;
mod export;
mod failures;
mod metrics;
mod scrape;
mod span;

use std::{sync::Arc, time::Duration};

use baton_interpreter::{Outcome, State, Status};
use baton_model::{Fault, InstanceId};
pub use context::{TRACEPARENT, TRACESTATE, TraceContext};
pub use export::Collector;
pub(crate) use export::{Exporter, export_last_spans, export_spans};
pub(crate) use failures::{DATABASE, Failures, review_failures};
pub use failures::{Health, LastingFailure};
pub(crate) use metrics::Metrics;
pub use scrape::{CONTENT_TYPE, Connections};
pub(crate) use span::{Span, SpanKind};
use tokio::time::Instant;

use crate::{Result, Settings, Version, store::calls::PendingCall};

pub(crate) struct Telemetry {
    pub metrics: Metrics,
    pub exporter: Option<Exporter>,
    pub failures: Failures,
}

/// What one transaction has to tell.
#[derive(Default)]
pub(crate) struct Notes {
    /// How late each timer fired.
    pub timer_lags: Vec<Duration>,
    pub spans: Vec<Span>,
    /// Each with its process.
    events: Vec<(Arc<str>, &'static str)>,
    troubles: Vec<Trouble>,
}

struct Trouble {
    instance: InstanceId,
    process: Arc<str>,
    status: Status,
    activity: Option<String>,
    fault: Fault,
    trace_id: Option<String>,
}

impl Notes {
    /// Where a turn leaves an instance. `before` is `None` if it has just started.
    pub fn stepped(&mut self, instance: InstanceId, version: &Version, before: Option<Status>, state: &State) {
        let (process, status) = (&version.process, state.status());
        self.events.extend(before.is_none().then(|| (process.name.clone(), "started")));
        if before == Some(status) || matches!(status, Status::Running | Status::Suspended) {
            return;
        }
        self.events.push((process.name.clone(), status.as_str()));
        if matches!(status, Status::Incident | Status::Faulted) {
            self.troubles.extend(state.problem().map(|problem| Trouble {
                instance,
                process: process.name.clone(),
                status,
                activity: problem.node.map(|node| process[node].label()),
                fault: problem.fault,
                trace_id: TraceContext::id_in(state),
            }));
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.timer_lags.extend(other.timer_lags);
        self.spans.extend(other.spans);
        self.events.extend(other.events);
        self.troubles.extend(other.troubles);
    }
}

impl Telemetry {
    pub fn new(settings: &Settings) -> Result<Self> {
        let exporter = settings.collector.clone().map(Exporter::new).transpose()?;
        Ok(Self { metrics: Metrics::default(), exporter, failures: Failures::default() })
    }

    /// Only after the commit.
    pub fn record(&self, notes: Notes) {
        notes.timer_lags.iter().for_each(|lag| self.metrics.timer_lag.observe(lag.as_secs_f64()));
        notes.events.into_iter().for_each(|(process, event)| self.metrics.count_event(process, event));
        self.export(notes.spans.into_iter().map(Span::ended));
        for Trouble { instance, process, status, activity, fault, trace_id } in notes.troubles {
            let what = if status == Status::Incident { "has an incident" } else { "has ended with a fault" };
            let (cause, fault) = (&*fault.message, fault.name.to_string());
            tracing::warn!(%process, %instance, activity, fault, cause, trace_id, "An instance {what}");
        }
    }

    fn export(&self, spans: impl Iterator<Item = Span>) {
        if let Some(exporter) = &self.exporter {
            exporter.add(spans, &self.metrics);
        }
    }

    /// Before an HTTP call is made. If it gets a span, its `traceparent` is changed to name that.
    pub fn begin_call(&self, call: &mut PendingCall) -> CallInFlight<'_> {
        let traced = self.exporter.as_ref().and_then(|_| TraceContext::in_headers(&call.request.headers));
        let span = traced.filter(TraceContext::is_sampled).map(|parent| {
            let span = Span::of_call(call, &parent);
            span.context.write_to_headers(&mut call.request.headers);
            span
        });
        self.metrics.calls_in_flight.inc();
        CallInFlight { telemetry: self, began: Instant::now(), span }
    }
}

pub(crate) struct CallInFlight<'a> {
    telemetry: &'a Telemetry,
    began: Instant,
    span: Option<Span>,
}

impl CallInFlight<'_> {
    pub fn ended(&mut self, outcome: &Outcome) {
        self.telemetry.metrics.count_call(outcome, self.began.elapsed());
        self.span = self.span.take().map(|span| span.answered(outcome));
    }

    /// A turn has taken the result.
    pub fn committed(mut self) {
        self.telemetry.export(self.span.take().into_iter());
    }
}

impl Drop for CallInFlight<'_> {
    fn drop(&mut self) {
        self.telemetry.metrics.calls_in_flight.dec();
    }
}
