//! Works off jobs, a batch to a turn, taking the job that has waited longest each time.
//!
//! The turn that acts on a batch also records it in the job, so each instance is acted on once, whatever crashes.
//! An instance that the command leaves in a call, or with work to do, is counted later, when it has come to rest.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use baton_core::{Command, Error, Job, JobOutcome, Result, Signal};
use baton_decide::{Answer, Chosen, CommandOrder, Input, order::job_outcome};
use baton_model::InstanceId;
use baton_store::{self as store, locks::DeploymentLock};
use tokio::time::Instant;

use super::Jobs;
use crate::{
    definitions::prepare_target,
    instances::{migration_lock, prepare_migration},
    node::{Purpose, UnitOfWork},
    turn::{Feed, Turns},
};

const BATCH: usize = 64;
const MOVED_ON: &str = "the action or the filter did not apply to it when its turn came, or it had just taken the same";
const GONE: &str = "it took the command, and was deleted or damaged before its outcome could be read";
/// The pause when another node has the job, or its process is resuming.
const CONTENDED: Duration = Duration::from_millis(250);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Housekeeping wakes it while any job is running.
const IDLE: Duration = Duration::from_secs(60);

impl Jobs {
    pub(crate) async fn work_on_jobs(self: Arc<Self>) {
        let mut watch = self.wakeups.watch(Signal::Changed);
        let (health, mut count_at) = (self.telemetry.health("jobs", ""), Instant::now());
        loop {
            let (began, mut counted) = (Instant::now(), Ok(()));
            if count_at <= began {
                counted = Box::pin(self.count_ended_calls()).await;
                // It reads every call that is awaited, so it gets a small share of the time.
                count_at = began + CONTENDED.max(10 * began.elapsed());
            }
            let advanced = Box::pin(self.advance()).await;
            let rest = health.note(counted.and(advanced)).unwrap_or(AFTER_FAILURE);
            if !self.shutdown.rest(&mut watch, Instant::now() + rest).await {
                return;
            }
        }
    }

    async fn count_ended_calls(&self) -> Result<()> {
        let ids = store::jobs::with_calls(&mut *self.database.connection().await?).await?;
        for id in ids {
            let mut work = self.database.begin_unlocked().await?;
            let Some(mut job) = store::jobs::try_lock_running(&mut work.db, id).await? else { continue };
            let ended = store::jobs::take_ended_calls(&mut work.db, id).await?;
            if ended.is_empty() {
                continue;
            }
            let mut standing = BTreeMap::new();
            for ids in ended.chunks(BATCH) {
                for (instance, state) in store::instances::outlines(&mut work.db, ids).await? {
                    let version = work.view.catalog.version(&instance.process, instance.version);
                    let process = version.map(|version| &version.process);
                    standing.insert(instance.id, job_outcome(&job.spec.command, job.created_at, process, &state));
                }
            }
            let (mut results, mut calls) = (Vec::new(), Vec::new());
            for id in ended {
                match standing.remove(&id) {
                    Some(Ok(Answer::Unfinished(activity))) => calls.push((id, activity)),
                    Some(Ok(_)) => results.push(job.count(id, JobOutcome::Succeeded, None)),
                    Some(Err(error)) => results.push(job.count(id, JobOutcome::Failed, Some(&error.detail))),
                    None => results.push(job.count(id, JobOutcome::Skipped, Some(GONE))),
                }
            }
            job.awaited = job.awaited.saturating_sub(results.len() as u64);
            job.note_progress(work.view.now);
            store::jobs::add_calls(&mut work.db, id, &calls).await?;
            store::jobs::update(&mut work.db, &job, 0..0, &results).await?;
            work.commit().await?;
        }
        Ok(())
    }

    /// Commits one batch, and says how long to rest.
    async fn advance(&self) -> Result<Duration> {
        let Some(job) = store::jobs::next(&mut *self.database.connection().await?).await? else { return Ok(IDLE) };
        if let (Command::Migrate(migration), Some(process), 0) = (&job.spec.command, &job.spec.process, job.done()) {
            prepare_target(&self.turns, process, migration.version, !migration.dry_run).await?;
        }
        let mut batch = Batch { turns: &self.turns, job, ids: Vec::new(), inputs: Vec::new() };
        let began = Instant::now();
        match self.turns.run(&mut batch).await {
            Ok(_) if batch.ids.is_empty() => return Ok(CONTENDED),
            // While it has the deployment lock nothing else runs, so it takes no more than half the time.
            Ok(_) if batch.setting().1 == DeploymentLock::Exclusive => _ = self.shutdown.pause(began.elapsed()).await,
            Ok(_) => {}
            Err(error) if batch.ids.is_empty() || error.is_transient() => return Err(error),
            // One instance stands alone, or it is the same for all, such as a target that has been retired meanwhile.
            Err(error) => batch.give_up(self, &error).await?,
        }
        Ok(Duration::ZERO)
    }
}

struct Batch<'a> {
    turns: &'a Turns,

    /// As it was when the batch was read.
    job: Job,
    ids: Vec<InstanceId>,
    inputs: Vec<Input>,
}

impl Feed for Batch<'_> {
    fn setting(&self) -> (Purpose, DeploymentLock) {
        match &self.job.spec.command {
            Command::Migrate(migration) => (Purpose::Query, migration_lock(migration)),
            _ => (Purpose::Query, DeploymentLock::Shared),
        }
    }

    async fn read(&mut self, work: &mut UnitOfWork<'_>, limit: usize) -> Result<&[Input]> {
        self.ids.clear();
        let Some(job) = store::jobs::try_lock_running(&mut work.db, self.job.id).await? else { return Ok(&[]) };
        // Its instances would refuse the command while a deployment routes their process's parked messages.
        if work.view.catalog.releasable().any(|name| job.spec.process.as_deref().is_none_or(|own| own == name)) {
            return Ok(&[]);
        }
        self.ids = store::jobs::items(&mut work.db, job.id, job.done(), limit.min(BATCH)).await?;
        self.job = job;
        let spec = self.job.spec.clone();
        let target = match (&spec.command, &spec.process) {
            (Command::Migrate(migration), Some(process)) => {
                Some(prepare_migration(migration, self.turns, work, process).await?)
            }
            _ => None,
        };
        let among = Some(Chosen { statuses: spec.statuses, filter: spec.conditions, at: self.job.created_at });
        let order = Arc::new(CommandOrder::new(spec.command, spec.by, target).requested(among));
        self.inputs = self.ids.iter().map(|id| Input::Command { instance: *id, order: order.clone() }).collect();
        Ok(&self.inputs)
    }

    async fn record(&self, work: &mut UnitOfWork<'_>, answers: &[Result<Answer>]) -> Result<()> {
        let (mut job, mut results, mut calls) = (self.job.clone(), Vec::new(), Vec::new());
        for (id, answer) in self.ids.iter().zip(answers) {
            let (outcome, detail) = match answer {
                Ok(Answer::Unfinished(activity)) => {
                    calls.push((*id, *activity));
                    continue;
                }
                Ok(Answer::Passed) => (JobOutcome::Skipped, Some(MOVED_ON.to_owned())),
                Ok(Answer::Planned(report)) if report.from == report.to => {
                    (JobOutcome::Skipped, Some(format!("it already ran version {}", report.to)))
                }
                Ok(Answer::Planned(report)) if let Some(refusal) = report.refusal() => {
                    (JobOutcome::Failed, Some(refusal.detail))
                }
                Ok(Answer::Planned(report)) => {
                    let notes = Vec::from_iter(report.plan.notes.iter().map(String::as_str));
                    notes.iter().for_each(|note| job.add_note(note));
                    (JobOutcome::Succeeded, (!notes.is_empty()).then(|| notes.join("; ")))
                }
                Ok(_) => (JobOutcome::Succeeded, None),
                Err(error) => (JobOutcome::Failed, Some(error.detail.clone())),
            };
            results.push(job.count(*id, outcome, detail.as_deref()));
        }
        job.awaited += calls.len() as u64;
        job.note_progress(work.view.now);
        store::jobs::add_calls(&mut work.db, job.id, &calls).await?;
        store::jobs::update(&mut work.db, &job, self.job.done()..job.done(), &results).await
    }
}

impl Batch<'_> {
    /// Counts the batch as failed, unless the job has moved on since it was read.
    async fn give_up(&self, jobs: &Jobs, cause: &Error) -> Result<()> {
        let mut work = jobs.database.begin_unlocked().await?;
        let job = store::jobs::try_lock_running(&mut work.db, self.job.id).await?;
        if job.is_none_or(|job| (job.done(), job.awaited) != (self.job.done(), self.job.awaited)) {
            return Ok(());
        }
        self.record(&mut work, &vec![Err(cause.clone()); self.ids.len()]).await?;
        work.commit().await
    }
}
