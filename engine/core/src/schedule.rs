//! A schedule as it is stored, and the rules for changing one.

use std::sync::Arc;

use baton_model::{
    Destination, Outgoing, Timestamp, Value,
    schedule::{Overlap, Plan, Timetable},
};
use serde::{Deserialize, Serialize};

use crate::{
    ErrorKind, Result,
    access::{Kind, Names},
    etag::{Etag, Expected},
    key::KeyId,
    source::{Disposition, Recipient, Record},
};

const MAX_PARAMETER_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub name: String,
    pub plan: Plan,
    pub target: ScheduleTarget,
    /// The plan as its process declares it. Absent if it was made through the API.
    pub declared: Option<Plan>,
    pub paused: bool,
    /// Absent while it is paused.
    pub next_at: Option<Timestamp>,
    /// The scheduled time of the latest tick that was sent.
    pub last_at: Option<Timestamp>,
    pub fired: i64,
    /// Ticks left out because the run before had not ended.
    pub skipped: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScheduleTarget {
    Operation { process: Arc<str>, operation: Arc<str> },
    Destination(Destination),
}

/// What is absent stays as it is.
#[derive(Clone, Debug, Default)]
pub struct ScheduleChange {
    pub cron: Option<String>,
    pub timezone: Option<String>,
    pub missed: Option<baton_model::schedule::Missed>,
    pub overlap: Option<Overlap>,
    pub parameters: Option<Value>,
    pub target: Option<ScheduleTarget>,
    pub paused: Option<bool>,
    pub expected: Expected,
}

impl Schedule {
    pub fn new(name: &str, plan: Plan, target: ScheduleTarget) -> Self {
        let name = name.to_owned();
        Self { name, plan, target, declared: None, paused: false, next_at: None, last_at: None, fired: 0, skipped: 0 }
    }

    /// Ticks leave it as it is.
    pub fn etag(&self) -> Etag {
        Etag::of(&(&self.plan, &self.target, self.paused))
    }

    /// The process whose `receive` it is.
    pub fn owner(&self) -> Option<&str> {
        match &self.target {
            ScheduleTarget::Operation { process, .. } if self.declared.is_some() => Some(process),
            _ => None,
        }
    }

    /// Both its own name and its target are.
    pub fn is_among(&self, names: &Names) -> bool {
        names.has(Kind::Schedule, &self.name)
            && match &self.target {
                ScheduleTarget::Operation { process, .. } => names.has(Kind::Process, process),
                ScheduleTarget::Destination(destination) => names.has_destination(destination),
            }
    }

    pub fn timetable(&self) -> Result<Timetable> {
        self.plan.timetable().map_err(|error| ErrorKind::Invalid.because(error.to_string()))
    }

    /// Counts a tick as sent, and gives it.
    pub fn fire(&mut self, tick: Timestamp, manual: bool) -> Record {
        (self.fired, self.last_at) = (self.fired + 1, Some(tick));
        let to = match self.target.clone() {
            ScheduleTarget::Destination(to) => Recipient::Destination(to),
            ScheduleTarget::Operation { process, operation } => {
                // The key shows whether a run is live, and keeps a tick that is already on its way from overlapping it.
                let exclusive_key = (self.plan.overlap == Overlap::Skip).then(|| KeyId::schedule(&self.name));
                Recipient::Operation { process, operation, exclusive_key }
            }
        };
        let message = Outgoing::new(self.plan.tick(&self.name, tick, manual));
        Record { to, message, identity: None, disposition: Disposition::Forward }
    }

    /// The next tick stays where it is unless the times change, so that an edit loses none.
    pub fn set(&mut self, plan: Plan, paused: bool, now: Timestamp) -> Result<()> {
        let same_times = (&plan.cron, &plan.timezone) == (&self.plan.cron, &self.plan.timezone);
        (self.plan, self.paused) = (plan, paused);
        let next = self.next_at.filter(|_| same_times).or(self.timetable()?.after(now));
        self.next_at = next.filter(|_| !paused);
        Ok(())
    }

    pub fn change(&mut self, change: ScheduleChange, base: Plan, now: Timestamp) -> Result<()> {
        if let Some(target) = change.target.filter(|target| *target != self.target) {
            self.check_not_declared("its target cannot change")?;
            self.target = target;
        }
        let plan = Plan {
            cron: change.cron.unwrap_or(base.cron),
            timezone: change.timezone.unwrap_or(base.timezone),
            missed: change.missed.unwrap_or(base.missed),
            overlap: change.overlap.unwrap_or(base.overlap),
            parameters: change.parameters.unwrap_or(base.parameters),
        };
        let parameters = plan.parameters.stored().1;
        if !parameters.starts_with(b"{") || parameters.len() > MAX_PARAMETER_BYTES {
            return Err(ErrorKind::Invalid.because("expected a JSON object of at most 64 KiB as the parameters"));
        }
        if plan.overlap == Overlap::Skip && matches!(self.target, ScheduleTarget::Destination(Destination::Topic(_))) {
            return Err(ErrorKind::Invalid.because("a tick sent to a topic has no end to wait for; allow overlap"));
        }
        self.set(plan, change.paused.unwrap_or(self.paused), now)
    }

    pub fn check_not_declared(&self, consequence: &str) -> Result<()> {
        let Some(process) = self.owner() else { return Ok(()) };
        Err(ErrorKind::Conflict.because(format!(
            "the process {process:?} declares the schedule {:?}, so {consequence}; pause it, or change the process",
            self.name
        )))
    }
}
