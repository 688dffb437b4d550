//! Jobs: one command for many instances. They are chosen once, as the job is created, and `worker` works them off.

use std::collections::BTreeSet;

use baton_interpreter::{Status, history::Attribution};
use baton_model::{InstanceId, Span, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Command;
use crate::{
    ErrorKind, InstanceFilter, Page, Result, Runtime, access::Caller, instances::no_such_instance, signals::Signal,
    store, work::Work,
};

const MAX_INSTANCES: usize = 1_000_000;
const MAX_FAILURES_KEPT: usize = 100;
const KEEP_ENDED: Span = Span::from_secs(30 * 86_400);

pub enum Selection {
    /// With the way in which the operator wrote it.
    Filter(Box<InstanceFilter>, String),
    Ids(Vec<InstanceId>),
}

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
    /// Retried, and in a call whose outcome decides how they are counted.
    pub awaited: u64,
    /// The first few.
    pub failures: Vec<JobFailure>,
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
    pub(super) fn note_progress(&mut self, now: Timestamp) {
        self.updated_at = now;
        if self.done() == self.total && self.awaited == 0 {
            self.status = JobStatus::Completed;
        }
    }

    pub(super) fn fail(&mut self, instance: InstanceId, cause: &str) {
        self.failed += 1;
        if self.failures.len() < MAX_FAILURES_KEPT {
            self.failures.push(JobFailure { instance, cause: format!("{cause:.2000}") });
        }
    }
}

impl Runtime {
    /// Returns once the job is stored. Any node may then work on it.
    pub async fn create_job(&self, command: Command, selection: Selection, by: Attribution) -> Result<Job> {
        let (id, mut statuses) = (Uuid::now_v7(), command.statuses().to_vec());
        let process = self.process_to_migrate(&command, &selection).await?;
        // Before the search, so that an instance which moves on meanwhile is seen to have.
        let created_at = self.node.look().await?.1.now;
        let (ids, filter, conditions) = match selection {
            Selection::Ids(ids) => (BTreeSet::from_iter(ids), None, InstanceFilter::default()),
            Selection::Filter(filter, text) => {
                narrow(&mut statuses, &command, filter.status)?;
                (self.select((*filter).clone(), &statuses).await?, Some(text), *filter)
            }
        };
        check_size(&ids)?;
        let mut work = Work::on_broker(&self.node).await?;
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
        };
        store::jobs::forget_ended(&mut work.db, KEEP_ENDED).await?;
        store::jobs::add(&mut work.db, &job, &Vec::from_iter(ids)).await?;
        work.outbox.signals.insert(Signal::Changed);
        work.commit().await.map(|()| job)
    }

    /// `None` for any other command.
    async fn process_to_migrate(&self, command: &Command, selection: &Selection) -> Result<Option<String>> {
        let Command::Migrate(migration) = command else { return Ok(None) };
        let (mut db, view) = self.node.look().await?;
        let process = match selection {
            Selection::Filter(filter, _) => filter.process.clone(),
            Selection::Ids(ids) => match ids.first() {
                Some(id) => Some(store::search::summary(&mut db, *id).await?.ok_or(no_such_instance(*id))?.process),
                None => None,
            },
        };
        let process = process.ok_or(ErrorKind::Invalid.because("a version belongs to a process; name that too"))?;
        migration.check(&mut db, &view.catalog, &process).await?;
        Ok(Some(process))
    }

    async fn select(&self, mut filter: InstanceFilter, statuses: &[Status]) -> Result<BTreeSet<InstanceId>> {
        let mut ids = BTreeSet::new();
        for status in statuses {
            filter.status = Some(*status);
            let mut after = None;
            loop {
                let page = self.instances(&filter, after, 1000).await?;
                ids.extend(page.items.iter().map(|instance| instance.id));
                check_size(&ids)?;
                after = page.next;
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(ids)
    }

    /// Newest first.
    pub async fn jobs(&self, before: Option<Uuid>, limit: usize) -> Result<Page<Job, Uuid>> {
        let jobs = store::jobs::list(&mut *self.node.connection().await?, before, limit + 1).await?;
        Ok(Page::cut(jobs, limit, |job| job.id))
    }

    pub async fn job(&self, id: Uuid, caller: &Caller) -> Result<Job> {
        let job = store::jobs::read(&mut *self.node.connection().await?, id).await?;
        job.filter(|job| job.is_shown_to(caller)).ok_or_else(|| no_such_job(id))
    }

    /// What the job has done stays done, and it does no more once this returns.
    pub async fn cancel_job(&self, id: Uuid, by: &Attribution) -> Result<Job> {
        let mut work = Work::on_broker(&self.node).await?;
        let mut job = store::jobs::lock(&mut work.db, id).await?.ok_or_else(|| no_such_job(id))?;
        match job.status {
            JobStatus::Completed => Err(ErrorKind::Conflict.because("expected a running job, found one that is done")),
            JobStatus::Cancelled => Ok(job),
            JobStatus::Running => {
                (job.status, job.updated_at) = (JobStatus::Cancelled, work.view.now);
                store::jobs::update(&mut work.db, &job, job.done()..job.total).await?;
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

fn check_size(ids: &BTreeSet<InstanceId>) -> Result<()> {
    if ids.len() > MAX_INSTANCES {
        let cause = format!("expected at most {MAX_INSTANCES} instances in one job, found more; narrow the filter");
        return Err(ErrorKind::Invalid.because(cause));
    }
    Ok(())
}

fn no_such_job(id: Uuid) -> crate::Error {
    ErrorKind::NotFound.because(format!("there is no job {id}"))
}
