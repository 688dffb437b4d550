//! What one transaction has to tell the log, the metrics and the traces, once it has committed.

use std::{sync::Arc, time::Duration};

use baton_core::{TraceContext, TraceSpan};
use baton_interpreter::{State, Status};
use baton_model::{Fault, InstanceId};

use crate::version::Version;

#[derive(Default)]
pub struct Notes {
    /// How late each timer fired.
    pub timer_lags: Vec<Duration>,
    pub spans: Vec<TraceSpan>,
    /// Each with its process.
    pub events: Vec<(Arc<str>, &'static str)>,
    pub faults: Vec<InstanceFault>,
}

pub struct InstanceFault {
    pub instance: InstanceId,
    pub process: Arc<str>,
    pub status: Status,
    pub activity: Option<String>,
    pub fault: Fault,
    pub trace_id: Option<String>,
}

impl Notes {
    /// Where a turn leaves an instance. `before` is `None` if it has just started.
    pub(crate) fn stepped(&mut self, instance: InstanceId, version: &Version, before: Option<Status>, state: &State) {
        let (process, status) = (&version.process, state.status());
        self.events.extend(before.is_none().then(|| (process.name.clone(), "started")));
        if before == Some(status) || matches!(status, Status::Running | Status::Suspended) {
            return;
        }
        self.events.push((process.name.clone(), status.as_str()));
        if matches!(status, Status::Incident | Status::Faulted) {
            self.faults.extend(state.problem().map(|problem| InstanceFault {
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
        self.faults.extend(other.faults);
    }
}
