//! A job, which gives one command to many instances, and what became of each.

use std::collections::BTreeMap;

use baton_interpreter::{Status, history::Attribution};
use baton_model::{InstanceId, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{access::Caller, command::Command, filter::InstanceFilter};

const MAX_FAILURES_KEPT: usize = 100;

const MAX_NOTES_KEPT: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub command: Command,
    pub by: Attribution,
    /// Absent if the instances were named.
    pub filter: Option<String>,
    /// Of a migration, the one whose version is the target.
    pub process: Option<String>,
    /// An instance that is in none of these when its turn comes is skipped.
    pub statuses: Vec<Status>,
    /// Nor is one acted on that has ceased to meet these.
    #[serde(default)]
    pub conditions: InstanceFilter,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: Uuid,
    pub spec: JobSpec,
    pub status: JobStatus,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub total: u64,
    pub succeeded: u64,
    pub skipped: u64,
    pub failed: u64,
    /// They have taken the command, and are in a call or at work, which decides how they are counted.
    pub awaited: u64,
    /// The first few.
    pub failures: Vec<JobFailure>,
    /// The first few notes of its migrations' plans, and how many instances each concerns.
    pub notes: BTreeMap<String, u64>,
    pub stopped: Option<Attribution>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum JobStatus {
    Running,
    Completed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobFailure {
    pub instance: InstanceId,
    pub cause: String,
}

impl Job {
    /// A job may span any processes, so a limited token sees only its own.
    pub fn is_shown_to(&self, caller: &Caller) -> bool {
        !caller.names.is_limited() || self.spec.by.operator.as_deref() == caller.name()
    }

    /// How many of its instances have had their turn.
    pub fn done(&self) -> u64 {
        self.succeeded + self.skipped + self.failed + self.awaited
    }

    /// After its counts have changed.
    pub fn note_progress(&mut self, now: Timestamp) {
        self.updated_at = now;
        if self.done() == self.total && self.awaited == 0 {
            self.status = JobStatus::Completed;
        }
    }

    /// Counts an instance that has its outcome, and gives what is to be stored of it.
    pub fn count(&mut self, instance: InstanceId, outcome: JobOutcome, detail: Option<&str>) -> JobResult {
        // PostgreSQL's text cannot hold a NUL, and a fault's message may have one.
        let detail = detail.map(|text| format!("{text:.2000}").replace('\0', "\u{fffd}"));
        match outcome {
            JobOutcome::Succeeded => self.succeeded += 1,
            JobOutcome::Skipped => self.skipped += 1,
            JobOutcome::Failed => self.failed += 1,
            JobOutcome::Waiting | JobOutcome::Pending => {}
        }
        if outcome == JobOutcome::Failed && self.failures.len() < MAX_FAILURES_KEPT {
            self.failures.push(JobFailure { instance, cause: detail.clone().unwrap_or_default() });
        }
        JobResult { instance, outcome, detail }
    }

    pub fn add_note(&mut self, note: &str) {
        if self.notes.len() < MAX_NOTES_KEPT || self.notes.contains_key(note) {
            *self.notes.entry(note.to_owned()).or_default() += 1;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum JobOutcome {
    Succeeded,
    Skipped,
    Failed,
    /// It has taken the command, and is in a call or at work.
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
