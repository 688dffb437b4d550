//! What became of each instance of a job.

use baton_interpreter::{State, Status};
use baton_model::{InstanceId, Process, process::NodeId};

use crate::{ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum JobOutcome {
    Succeeded,
    Skipped,
    Failed,
    /// It has been retried, and is in a call.
    Waiting,
    /// It has not had its turn.
    Pending,
}

#[derive(Clone, Debug)]
pub struct JobResult {
    pub instance: InstanceId,
    pub outcome: JobOutcome,
    /// Why it failed or was skipped, or the notes of its migration.
    pub detail: Option<String>,
}

/// A retry has succeeded once the instance is in no call and has not failed. Gives a call that it is in.
///
/// `process` is absent if the instance's version is no longer in use.
pub(super) fn of_retry(process: Option<&Process>, state: &State) -> Result<Option<NodeId>> {
    let what = match state.status() {
        Status::Incident => "has an incident again",
        Status::Faulted => "has ended with a fault",
        Status::Terminated => "has been terminated",
        Status::Completed => return Ok(None),
        Status::Running | Status::Suspended => return Ok(process.and_then(|process| state.calling_at(process))),
    };
    let cause = state.problem().map(|problem| format!(": {}: {}", problem.fault.name.local, problem.fault.message));
    Err(ErrorKind::Conflict.because(format!("it was retried, and {what}{}", cause.unwrap_or_default())))
}
