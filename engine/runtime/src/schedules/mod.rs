//! Schedules: those that processes declare, and those made through the API. `ticker` fires them.
//!
//! A schedule is one row, and changes or ticks only under that row's lock.

mod run;
mod ticker;

use std::sync::Arc;

use baton_model::{
    Destination, Process, Timestamp, Value, addressable,
    destination::check_name,
    schedule::{Overlap, Plan, Timetable},
};
pub use run::TickOutcome;
use serde::{Deserialize, Serialize};
pub(crate) use ticker::keep_time;

use crate::{
    Error, ErrorKind, Page, Result, Runtime,
    access::{Kind, Names},
    etag::{Etag, Expected},
    excerpt,
    signals::Signal,
    store::{self, locks::DeploymentLock},
    view::View,
    work::Work,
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
    fn new(name: &str, plan: Plan, target: ScheduleTarget) -> Self {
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

    fn timetable(&self) -> Result<Timetable> {
        self.plan.timetable().map_err(|error| ErrorKind::Invalid.because(error.to_string()))
    }

    /// The next tick stays where it is unless the times change, so that an edit loses none.
    fn set(&mut self, plan: Plan, paused: bool, now: Timestamp) -> Result<()> {
        let same_times = (&plan.cron, &plan.timezone) == (&self.plan.cron, &self.plan.timezone);
        (self.plan, self.paused) = (plan, paused);
        let next = self.next_at.filter(|_| same_times).or(self.timetable()?.after(now));
        self.next_at = next.filter(|_| !paused);
        Ok(())
    }

    fn change(&mut self, change: ScheduleChange, base: Plan, view: &View) -> Result<()> {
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
        self.set(plan, change.paused.unwrap_or(self.paused), view.now)
    }

    fn check_not_declared(&self, consequence: &str) -> Result<()> {
        let Some(process) = self.owner() else { return Ok(()) };
        Err(ErrorKind::Conflict.because(format!(
            "the process {process:?} declares the schedule {:?}, so {consequence}; pause it, or change the process",
            self.name
        )))
    }
}

impl Runtime {
    /// By name.
    pub async fn schedules(&self, after: Option<&str>, limit: usize) -> Result<Page<Schedule, String>> {
        let after = after.unwrap_or_default().replace('\0', "");
        let found = store::schedules::list(&mut *self.node.connection().await?, &after, limit + 1).await?;
        Ok(Page::cut(found, limit, |schedule| schedule.name.clone()))
    }

    pub async fn schedule(&self, name: &str) -> Result<Schedule> {
        check_name(name).map_err(|_| no_such_schedule(name))?;
        store::schedules::read(&mut *self.node.connection().await?, name).await?.ok_or_else(|| no_such_schedule(name))
    }

    /// The ticks that a schedule would have after a time, or else from now.
    pub async fn preview_schedule(
        &self,
        plan: &Plan,
        after: Option<Timestamp>,
        count: usize,
    ) -> Result<Vec<Timestamp>> {
        let timetable = plan.timetable().map_err(|error| ErrorKind::Invalid.because(error.to_string()))?;
        let after = match after {
            Some(after) => after,
            None => self.node.look().await?.1.now,
        };
        crate::compute(|| Ok(timetable.ticks(after).take(count).collect()))
    }

    /// Creates the schedule or replaces its plan, and says whether it is new. A new one needs a target.
    pub async fn put_schedule(&self, name: &str, cron: &str, change: ScheduleChange) -> Result<(Schedule, bool)> {
        check_name(name).map_err(|error| ErrorKind::Invalid.because(format!("for a schedule, {error}")))?;
        addressable::check(name).map_err(|cause| ErrorKind::Invalid.because(format!("for a schedule, {cause}")))?;
        let mut work = self.work_on_schedules().await?;
        store::locks::lock(&mut work.db, &[crate::key::KeyId::schedule(name)]).await?;
        let known = store::schedules::lock(&mut work.db, name).await?;
        change.expected.check("schedule", name, known.as_ref().map(Schedule::etag))?;
        let is_new = known.is_none();
        let fresh = || Some(Schedule::new(name, Plan::new(cron), change.target.clone()?));
        let schedule = known.or_else(fresh).ok_or_else(|| {
            ErrorKind::Invalid.because("a new schedule needs a target: a process and an operation, a queue or a topic")
        })?;
        Ok((save(work, schedule, change, Plan::new(cron)).await?, is_new))
    }

    pub async fn change_schedule(&self, name: &str, change: ScheduleChange) -> Result<Schedule> {
        let (work, schedule) = self.lock_schedule(name).await?;
        change.expected.check("schedule", name, Some(schedule.etag()))?;
        let base = schedule.plan.clone();
        save(work, schedule, change, base).await
    }

    pub async fn delete_schedule(&self, name: &str, expected: &Expected) -> Result<()> {
        let (mut work, schedule) = self.lock_schedule(name).await?;
        schedule.check_not_declared("it cannot be deleted")?;
        expected.check("schedule", name, Some(schedule.etag()))?;
        store::schedules::remove(&mut work.db, name).await?;
        work.commit().await
    }

    async fn work_on_schedules(&self) -> Result<Work<'_>> {
        Work::begin(&self.node, &self.node.queries, DeploymentLock::Shared).await
    }

    async fn lock_schedule(&self, name: &str) -> Result<(Work<'_>, Schedule)> {
        check_name(name).map_err(|_| no_such_schedule(name))?;
        let mut work = self.work_on_schedules().await?;
        let schedule = store::schedules::lock(&mut work.db, name).await?.ok_or_else(|| no_such_schedule(name))?;
        Ok((work, schedule))
    }
}

async fn save(mut work: Work<'_>, mut schedule: Schedule, change: ScheduleChange, base: Plan) -> Result<Schedule> {
    if let (Some(ScheduleTarget::Operation { process, operation }), None) = (&change.target, &schedule.declared) {
        work.view.catalog.operation(process, operation).map_err(|error| ErrorKind::Invalid.because(error.detail))?;
    }
    if let Some(ScheduleTarget::Destination(to)) = &change.target {
        addressable::check_destination(to).map_err(|cause| ErrorKind::Invalid.because(cause))?;
    }
    schedule.change(change, base, &work.view)?;
    store::schedules::save(&mut work.db, &schedule).await?;
    work.outbox.signals.insert(Signal::Changed);
    work.commit().await.map(|()| schedule)
}

/// Brings the process's schedules in line with a new version. An operator's change to one lasts until the process
/// itself says something new about it, and a pause lasts regardless. Needs the exclusive deployment lock.
pub(crate) async fn declare(work: &mut Work<'_>, process: &Process) -> Result<()> {
    let names: Vec<&str> = process.schedules.iter().map(|declared| &*declared.name).collect();
    store::schedules::remove_others(&mut work.db, &process.name, &names).await?;
    for declared in &process.schedules {
        let target = ScheduleTarget::Operation { process: process.name.clone(), operation: declared.operation.clone() };
        let mut schedule = match store::schedules::lock(&mut work.db, &declared.name).await? {
            Some(other) if other.owner() != Some(&process.name) => {
                return Err(ErrorKind::Conflict.because(format!(
                    "there is already a schedule named {:?}; delete it, or give the receive in {} another `name`",
                    other.name, process.file
                )));
            }
            known => known.unwrap_or_else(|| Schedule::new(&declared.name, declared.plan.clone(), target)),
        };
        if schedule.declared.replace(declared.plan.clone()).as_ref() != Some(&declared.plan) {
            schedule.set(declared.plan.clone(), schedule.paused, work.view.now)?;
            store::schedules::save(&mut work.db, &schedule).await?;
        }
    }
    Ok(())
}

fn no_such_schedule(name: &str) -> Error {
    ErrorKind::NotFound.because(format!("there is no schedule named {:?}", excerpt(name)))
}
