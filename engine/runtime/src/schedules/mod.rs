//! Schedules: those that processes declare, and those made through the API. The schedule connector fires them.
//!
//! A schedule is one row, and changes or ticks only under that row's lock.

mod run;

use std::sync::Arc;

use baton_core::{Error, ErrorKind, Expected, KeyId, Page, Result, Schedule, ScheduleChange, ScheduleTarget, Signal};
use baton_model::{Process, Timestamp, addressable, destination::check_name, excerpt, schedule::Plan};
use baton_store::{self as store, locks::DeploymentLock};

use crate::node::{Database, Purpose, UnitOfWork, compute};

pub use run::TickOutcome;

pub struct Schedules {
    pub(crate) database: Arc<Database>,
}

impl Schedules {
    /// By name.
    pub async fn schedules(&self, after: Option<&str>, limit: usize) -> Result<Page<Schedule, String>> {
        let after = after.unwrap_or_default().replace('\0', "");
        let found = store::schedules::list(&mut *self.database.connection().await?, &after, limit + 1).await?;
        Ok(Page::cut(found, limit, |schedule| schedule.name.clone()))
    }

    pub async fn schedule(&self, name: &str) -> Result<Schedule> {
        check_name(name).map_err(|_| no_such_schedule(name))?;
        store::schedules::read(&mut *self.database.connection().await?, name)
            .await?
            .ok_or_else(|| no_such_schedule(name))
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
            None => self.database.look().await?.1.now,
        };
        compute(|| Ok(timetable.ticks(after).take(count).collect()))
    }

    /// Creates the schedule or replaces its plan, and says whether it is new. A new one needs a target.
    pub async fn put_schedule(&self, name: &str, cron: &str, change: ScheduleChange) -> Result<(Schedule, bool)> {
        check_name(name).map_err(|error| ErrorKind::Invalid.because(format!("for a schedule, {error}")))?;
        addressable::check(name).map_err(|cause| ErrorKind::Invalid.because(format!("for a schedule, {cause}")))?;
        let mut work = self.work_on_schedules().await?;
        store::locks::lock(&mut work.db, &[KeyId::schedule(name)]).await?;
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

    async fn work_on_schedules(&self) -> Result<UnitOfWork<'_>> {
        self.database.begin(Purpose::Query, DeploymentLock::Shared).await
    }

    async fn lock_schedule(&self, name: &str) -> Result<(UnitOfWork<'_>, Schedule)> {
        check_name(name).map_err(|_| no_such_schedule(name))?;
        let mut work = self.work_on_schedules().await?;
        let schedule = store::schedules::lock(&mut work.db, name).await?.ok_or_else(|| no_such_schedule(name))?;
        Ok((work, schedule))
    }
}

async fn save(
    mut work: UnitOfWork<'_>,
    mut schedule: Schedule,
    change: ScheduleChange,
    base: Plan,
) -> Result<Schedule> {
    if let (Some(ScheduleTarget::Operation { process, operation }), None) = (&change.target, &schedule.declared) {
        let found = work.view.catalog.declared_operation(process, operation);
        found.map_err(|error| ErrorKind::Invalid.because(error.detail))?;
    }
    if let Some(ScheduleTarget::Destination(to)) = &change.target {
        addressable::check_destination(to).map_err(|cause| ErrorKind::Invalid.because(cause))?;
    }
    schedule.change(change, base, work.view.now)?;
    store::schedules::save(&mut work.db, &schedule).await?;
    work.outbox.signals.insert(Signal::Changed);
    work.commit().await.map(|()| schedule)
}

/// Brings the process's schedules in line with a new version. An operator's change to one lasts until the process
/// itself says something new about it, and a pause lasts regardless. Needs the exclusive deployment lock.
pub(crate) async fn declare(work: &mut UnitOfWork<'_>, process: &Process) -> Result<()> {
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
