//! What a node tells monitoring systems: metrics, traces, failures that last, and instances that went wrong.
//!
//! A transaction only notes things in memory, and they count once it has committed. Nothing here makes a turn wait.

mod changes;
mod export;
mod failures;
mod metrics;
mod span;

use std::{
    sync::Mutex,
    time::{Instant, SystemTime},
};

use baton_core::{CounterDeltas, PendingCall, Result, TraceSpan, locked};
use baton_decide::{InstanceFault, LogLine, Notes, Observations};
use baton_interpreter::{Outcome, Status};
use baton_model::{Target, Timestamp, process::LogLevel};
use uuid::Uuid;

use self::{
    changes::ChangeNotifier,
    export::Exporter,
    failures::Failures,
    metrics::Metrics,
    span::{TimedSpan, answered, span_of_call},
};

pub use baton_core::{
    LastingFailure, TraceContext,
    trace::{TRACEPARENT, TRACESTATE},
};
pub(crate) use changes::Editions;
pub use export::Collector;
pub(crate) use export::{export_last_spans, export_spans};
pub use failures::Health;
pub(crate) use failures::{DATABASE, review_failures};

pub(crate) struct Telemetry {
    pub metrics: Metrics,
    pub exporter: Option<Exporter>,
    pub failures: Failures,
    pub changes: ChangeNotifier,
    /// The statistics that have yet to be saved, with the time of the latest.
    pub unsaved: Mutex<(Observations, Option<Timestamp>)>,
}

impl Telemetry {
    pub fn new(node: Uuid, collector: Option<Collector>) -> Result<Self> {
        let exporter = collector.map(|collector| Exporter::new(node, collector)).transpose()?;
        let (metrics, failures, changes, unsaved) = Default::default();
        Ok(Self { metrics, exporter, failures, changes, unsaved })
    }

    /// `task` is a fixed word that the manual lists. `subject` tells tasks of one kind apart, or is empty. Both become
    /// labels of a metric, and no two handles that live at once may have the same.
    pub fn health(&self, task: &'static str, subject: &str) -> Health {
        self.failures.health(task, subject)
    }

    /// Only after the commit.
    pub fn observe(&self, mut observed: Observations, deltas: &CounterDeltas, now: Timestamp) {
        observed.count_messages(deltas);
        self.changes.tell(observed.changes);
        if !observed.samples.is_empty() {
            let mut unsaved = locked(&self.unsaved);
            unsaved.0.absorb(observed);
            unsaved.1 = unsaved.1.max(Some(now));
        }
    }

    /// Only after the commit.
    pub fn record(&self, notes: Notes, began: SystemTime) {
        notes.timer_lags.iter().for_each(|lag| self.metrics.timer_lag.observe(lag.as_secs_f64()));
        notes.events.into_iter().for_each(|(process, event)| self.metrics.count_event(process, event));
        self.export(notes.spans.into_iter().map(|span| TimedSpan::since(began, span)));
        for InstanceFault { instance, process, status, activity, fault, trace_id } in notes.faults {
            let what = if status == Status::Incident { "has an incident" } else { "has ended with a fault" };
            let (cause, fault) = (&*fault.message, fault.name.to_string());
            tracing::warn!(%process, %instance, activity, fault, cause, trace_id, "An instance {what}");
        }
    }

    fn export(&self, spans: impl Iterator<Item = TimedSpan>) {
        if let Some(exporter) = &self.exporter {
            exporter.add(spans, &self.metrics);
        }
    }

    /// Before a call is made. Only HTTP's are measured. If it gets a span, its `traceparent` is changed to name that.
    pub fn begin_call(&self, call: &mut PendingCall) -> Option<CallInFlight<'_>> {
        let Target::Http(request) = &mut call.target else { return None };
        let traced = self.exporter.as_ref().and_then(|_| TraceContext::in_headers(&request.headers));
        let span = traced.filter(TraceContext::is_sampled).map(|parent| {
            let span = span_of_call(call.instance, request, &parent);
            span.context.write_to_headers(&mut request.headers);
            span
        });
        self.metrics.calls_in_flight.inc();
        Some(CallInFlight { telemetry: self, began: Instant::now(), span, ended: None })
    }
}

pub(crate) struct CallInFlight<'a> {
    telemetry: &'a Telemetry,
    began: Instant,
    span: Option<TraceSpan>,
    ended: Option<TimedSpan>,
}

impl CallInFlight<'_> {
    pub fn ended(&mut self, outcome: &Outcome) {
        self.telemetry.metrics.count_call(outcome, self.began.elapsed());
        let began = SystemTime::now() - self.began.elapsed();
        self.ended = self.span.take().map(|span| TimedSpan::since(began, answered(span, outcome)));
    }

    /// A turn has taken the result.
    pub fn committed(mut self) {
        self.telemetry.export(self.ended.take().into_iter());
    }
}

impl Drop for CallInFlight<'_> {
    fn drop(&mut self) {
        self.telemetry.metrics.calls_in_flight.dec();
    }
}

/// The text is a quoted field, so that it cannot pass for a line of the server's own.
pub(crate) fn write_log(LogLine { level, process, instance, text, trace_id }: LogLine) {
    match level {
        LogLevel::Debug => tracing::debug!(target: "process", %process, %instance, text, trace_id),
        LogLevel::Info => tracing::info!(target: "process", %process, %instance, text, trace_id),
        LogLevel::Warn => tracing::warn!(target: "process", %process, %instance, text, trace_id),
        LogLevel::Error => tracing::error!(target: "process", %process, %instance, text, trace_id),
    }
}
