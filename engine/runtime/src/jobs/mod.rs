//! Jobs: one command for many instances. They are chosen once, as the job is created, and `worker` works them off.

mod worker;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use baton_core::{
    Caller, Command, Error, ErrorKind, InstanceFilter, InstanceSummary, Job, JobOutcome, JobResult, JobSpec, JobStatus,
    Page, Result, Signal, instance::no_such_instance,
};
use baton_decide::order::timer_choices;
use baton_interpreter::{Status, history::Attribution};
use baton_model::{InstanceId, Span, Timestamp};
use baton_store as store;
use uuid::Uuid;

use crate::{
    instances::{Instances, check_migration},
    node::{Database, Shutdown, Wakeups},
    telemetry::Telemetry,
    turn::Turns,
};

const MAX_INSTANCES: usize = 1_000_000;
/// How many instances' states are read at a time.
const STATES: usize = 256;
const LIVE: [Status; 3] = [Status::Running, Status::Incident, Status::Suspended];
const KEEP_ENDED: Span = Span::from_secs(30 * 86_400);

pub enum Selection {
    /// With the way in which the operator wrote it.
    Filter(Box<InstanceFilter>, String),
    Ids(Vec<InstanceId>),
}

/// The live instances that a selection has.
#[derive(Clone, Debug)]
pub struct JobPreview {
    pub at: Timestamp,
    pub by_status: BTreeMap<Status, u64>,
    /// Those with a timer to fire, by the `activity` that the job would name, if any.
    pub by_timer: BTreeMap<Option<String>, u64>,
    /// By process and version.
    pub by_version: BTreeMap<(String, u32), u64>,
}

/// What the operator was shown. The job goes no further.
#[derive(Clone, Copy, Debug)]
pub struct Previewed {
    pub at: Timestamp,
    pub count: u64,
}

pub struct Jobs {
    pub(crate) database: Arc<Database>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) shutdown: Shutdown,
    pub(crate) turns: Arc<Turns>,
    pub(crate) instances: Arc<Instances>,
}

impl Jobs {
    /// Returns once the job is stored. Any node may then work on it.
    pub async fn create_job(
        &self,
        command: Command,
        selection: Selection,
        previewed: Option<Previewed>,
        by: Attribution,
    ) -> Result<Job> {
        let (id, mut statuses) = (Uuid::now_v7(), command.statuses().to_vec());
        let process = self.process_to_migrate(&command, &selection).await?;
        // Before the search, so that an instance which moves on meanwhile is seen to have.
        let created_at = self.database.look().await?.1.now;
        let is_as_named = matches!(selection, Selection::Ids(_)) && previewed.is_none();
        let (mut ids, filter, conditions) = match selection {
            Selection::Ids(ids) if is_as_named => (ids, None, InstanceFilter::default()),
            Selection::Ids(ids) => {
                let found = store::jobs::summaries(&mut *self.database.connection().await?, &ids).await?;
                let fitting = found.into_iter().filter(|instance| statuses.contains(&instance.status));
                (fitting.map(|instance| instance.id).collect(), None, InstanceFilter::default())
            }
            Selection::Filter(filter, text) => {
                narrow(&mut statuses, &command, filter.status)?;
                let mut ids = Vec::new();
                let chosen = started_before((*filter).clone(), previewed.map(|previewed| previewed.at));
                self.select(chosen, &statuses, |instance| ids.push(instance.id)).await?;
                (ids, Some(text), *filter)
            }
        };
        if let (Command::FireTimer(choice), Some(_)) = (&command, previewed) {
            ids = self.by_timer(&ids, &conditions).await?.remove(&choice.activity).unwrap_or_default();
        } else if !is_as_named && matches!(command, Command::FireTimer(_)) {
            ids = store::jobs::with_timer(&mut *self.database.connection().await?, &ids).await?;
        }
        let ids = BTreeSet::from_iter(ids);
        if let Some(Previewed { count, .. }) = previewed.filter(|it| it.count < ids.len() as u64) {
            return Err(ErrorKind::Conflict.because(format!(
                "expected at most the {count} instances of the preview, found {}; nothing was done",
                ids.len()
            )));
        }
        check_size(ids.len())?;
        let mut work = self.database.begin_unlocked().await?;
        let by = Attribution { job: Some(id.to_string()), ..by };
        let job = Job {
            id,
            spec: JobSpec { command, by, filter, process, statuses, conditions },
            status: if ids.is_empty() { JobStatus::Completed } else { JobStatus::Running },
            created_at,
            updated_at: work.view.now,
            total: ids.len() as u64,
            succeeded: 0,
            skipped: 0,
            failed: 0,
            awaited: 0,
            failures: Vec::new(),
            notes: BTreeMap::new(),
            stopped: None,
        };
        store::jobs::forget_ended(&mut work.db, KEEP_ENDED).await?;
        store::jobs::add(&mut work.db, &job, &Vec::from_iter(ids)).await?;
        work.outbox.signals.insert(Signal::Changed);
        work.commit().await.map(|()| job)
    }

    /// `None` for any other command.
    async fn process_to_migrate(&self, command: &Command, selection: &Selection) -> Result<Option<String>> {
        let Command::Migrate(migration) = command else { return Ok(None) };
        let (mut db, view) = self.database.look().await?;
        let process = match selection {
            Selection::Filter(filter, _) => filter.process.clone(),
            Selection::Ids(ids) => match ids.first() {
                Some(id) => Some(store::search::summary(&mut db, *id).await?.ok_or(no_such_instance(*id))?.process),
                None => None,
            },
        };
        let process = process.ok_or(ErrorKind::Invalid.because("a version belongs to a process; name that too"))?;
        check_migration(migration, &mut db, &view.catalog, &process).await?;
        Ok(Some(process))
    }

    /// Counts what a job would choose now, and stores nothing.
    pub async fn preview_job(&self, selection: Selection) -> Result<JobPreview> {
        let at = self.database.look().await?.1.now.plus(Span::from_millis(1));
        let mut preview =
            JobPreview { at, by_status: BTreeMap::new(), by_timer: BTreeMap::new(), by_version: BTreeMap::new() };
        let mut running = Vec::new();
        let count = |instance: InstanceSummary| {
            running.extend((instance.status == Status::Running).then_some(instance.id));
            *preview.by_status.entry(instance.status).or_default() += 1;
            *preview.by_version.entry((instance.process, instance.version)).or_default() += 1;
        };
        let filter = match selection {
            Selection::Ids(ids) => {
                let found = store::jobs::summaries(&mut *self.database.connection().await?, &ids).await?;
                found.into_iter().filter(|instance| !instance.status.is_ended()).for_each(count);
                InstanceFilter::default()
            }
            Selection::Filter(filter, _) => {
                let mut statuses = LIVE.to_vec();
                statuses.retain(|status| filter.status.is_none_or(|wanted| wanted == *status));
                self.select(started_before((*filter).clone(), Some(at)), &statuses, count).await?;
                *filter
            }
        };
        let timed = self.by_timer(&running, &filter).await?;
        preview.by_timer = timed.into_iter().map(|(activity, ids)| (activity, ids.len() as u64)).collect();
        Ok(preview)
    }

    async fn by_timer(
        &self,
        ids: &[InstanceId],
        filter: &InstanceFilter,
    ) -> Result<BTreeMap<Option<String>, Vec<InstanceId>>> {
        let ((mut db, view), mut found) = (self.database.look().await?, BTreeMap::<_, Vec<_>>::new());
        for ids in store::jobs::with_timer(&mut db, ids).await?.chunks(STATES) {
            for (instance, state) in store::instances::outlines(&mut db, ids).await? {
                let Some(process) = view.catalog.process(&instance.process, instance.version) else { continue };
                for activity in timer_choices(filter, process, &state) {
                    found.entry(activity).or_default().push(instance.id);
                }
            }
        }
        Ok(found)
    }

    async fn select(
        &self,
        mut filter: InstanceFilter,
        statuses: &[Status],
        mut take: impl FnMut(InstanceSummary),
    ) -> Result<()> {
        // An instance may change its status between two searches.
        let mut seen = BTreeSet::new();
        for status in statuses {
            filter.status = Some(*status);
            let mut after = None;
            loop {
                let page = self.instances.search(&filter, after, 1000).await?;
                after = page.next;
                for instance in page.items {
                    if seen.insert(instance.id) {
                        take(instance);
                    }
                }
                check_size(seen.len())?;
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Newest first.
    pub async fn jobs(&self, before: Option<Uuid>, limit: usize) -> Result<Page<Job, Uuid>> {
        let jobs = store::jobs::list(&mut *self.database.connection().await?, before, limit + 1).await?;
        Ok(Page::cut(jobs, limit, |job| job.id))
    }

    pub async fn job(&self, id: Uuid, caller: &Caller) -> Result<Job> {
        let job = store::jobs::read(&mut *self.database.connection().await?, id).await?;
        job.filter(|job| job.is_shown_to(caller)).ok_or_else(|| no_such_job(id))
    }

    /// In the order of their ids.
    pub async fn job_results(
        &self,
        job: &Job,
        outcome: JobOutcome,
        after: Option<InstanceId>,
        limit: usize,
    ) -> Result<Page<JobResult, InstanceId>> {
        let mut results =
            store::jobs::results(&mut *self.database.connection().await?, job.id, outcome, after, limit + 1).await?;
        // Of a job that an earlier release ran, only these are known.
        if outcome == JobOutcome::Failed {
            let kept = job.failures.iter().filter(|one| Some(one.instance) > after);
            results.extend(kept.map(|one| JobResult {
                instance: one.instance,
                outcome,
                detail: Some(one.cause.clone()),
            }));
            results.sort_by_key(|one| one.instance);
            results.dedup_by_key(|one| one.instance);
        }
        Ok(Page::cut(results, limit, |one| one.instance))
    }

    /// What the job has done stays done, and it does no more once this returns.
    pub async fn cancel_job(&self, id: Uuid, by: &Attribution) -> Result<Job> {
        let mut work = self.database.begin_unlocked().await?;
        let mut job = store::jobs::lock(&mut work.db, id).await?.ok_or_else(|| no_such_job(id))?;
        match job.status {
            JobStatus::Completed => Err(ErrorKind::Conflict.because("expected a running job, found one that is done")),
            JobStatus::Cancelled => Ok(job),
            JobStatus::Running => {
                (job.status, job.updated_at) = (JobStatus::Cancelled, work.view.now);
                job.stopped = Some(by.clone());
                store::jobs::set_aside_rest(&mut work.db, id).await?;
                store::jobs::update(&mut work.db, &job, 0..0, &[]).await?;
                work.commit().await?;
                tracing::info!(job = %id, operator = by.operator, reason = by.reason, "Cancelled a job");
                Ok(job)
            }
        }
    }
}

fn narrow(statuses: &mut Vec<Status>, command: &Command, wanted: Option<Status>) -> Result<()> {
    match wanted {
        Some(wanted) if !statuses.contains(&wanted) => {
            let (action, known): (&str, Vec<_>) =
                (command.action().into(), statuses.iter().map(|it| it.as_str()).collect());
            let known = known.join(", ");
            Err(ErrorKind::Invalid
                .because(format!("expected a status that {action} applies to ({known}), found {wanted}")))
        }
        _ => {
            statuses.retain(|status| wanted.is_none_or(|wanted| wanted == *status));
            Ok(())
        }
    }
}

fn started_before(filter: InstanceFilter, at: Option<Timestamp>) -> InstanceFilter {
    InstanceFilter { started_before: filter.started_before.into_iter().chain(at).min(), ..filter }
}

fn check_size(size: usize) -> Result<()> {
    if size > MAX_INSTANCES {
        let cause = format!("expected at most {MAX_INSTANCES} instances in one job, found more; narrow the filter");
        return Err(ErrorKind::Invalid.because(cause));
    }
    Ok(())
}

fn no_such_job(id: Uuid) -> Error {
    ErrorKind::NotFound.because(format!("there is no job {id}"))
}
