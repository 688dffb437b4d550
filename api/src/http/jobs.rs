//! Jobs: one command for many instances, chosen with the instance list's own parameters or by id.

use std::collections::BTreeMap;

use axum::{Json, extract::RawQuery, http::StatusCode};
use baton_interpreter::{Status, TimerChoice};
use baton_model::InstanceId;
use baton_runtime::{Command, JobOutcome, Previewed, Selection};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    Api, Routes,
    caller::visible,
    input::{DateTime, Filter, JsonBody, Operator, Paging, Path, Query, Text, Why},
    migration::migration,
    output::{Content, Page},
    problem::{Problem, Result, excerpt},
    repair::{Patch, assignment},
};

pub fn routes() -> Routes {
    routes!["jobs": list_jobs, create_job, preview_job, get_job, list_job_instances, cancel_job]
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
enum JobAction {
    Retry,
    Skip,
    Suspend,
    Resume,
    Terminate,
    FireTimer,
    SetVariables,
    Migrate,
}

/// The fields of each action are those of its route for one instance.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct JobRequest {
    action: JobAction,
    /// In place of a filter in the query.
    #[schema(value_type = Option<Vec<String>>)]
    ids: Option<Vec<Text<InstanceId>>>,
    /// Why, for the record.
    reason: Option<String>,
    /// For `terminate`.
    compensate: Option<bool>,
    /// For `skip` and `fireTimer`.
    activity: Option<String>,
    /// For `fireTimer`.
    due: Option<DateTime>,
    /// For `setVariables`.
    #[schema(value_type = Option<BTreeMap<String, Content>>)]
    variables: Option<Patch>,
    /// For `migrate`: the target.
    version: Option<u32>,
    /// For `migrate`: an instance that runs neither this version nor the target fails.
    from: Option<u32>,
    /// For `migrate`.
    mapping: Option<BTreeMap<String, String>>,
    /// For `migrate`: only count the instances that could move, and say why the others could not.
    dry_run: Option<bool>,
    /// With a filter: the job leaves out instances that have started since, and is refused if it has more than these.
    preview: Option<PreviewedCount>,
}

/// From `GET /jobs/preview`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PreviewedCount {
    at: DateTime,
    /// Its number for this action.
    count: u64,
}

impl JobRequest {
    fn take_command(&mut self) -> Result<Command> {
        let command = match self.action {
            JobAction::Retry => Command::Retry,
            JobAction::Skip => Command::Skip { activity: self.activity.take() },
            JobAction::Suspend => Command::Suspend,
            JobAction::Resume => Command::Resume,
            JobAction::Terminate => Command::Terminate { compensate: self.compensate.take() == Some(true) },
            JobAction::FireTimer => Command::FireTimer(TimerChoice {
                activity: self.activity.take(),
                due: self.due.take().map(|due| due.0),
            }),
            JobAction::SetVariables => assignment(self.variables.take().unwrap_or_default())?,
            JobAction::Migrate => {
                let missing = || Problem::bad_request("in the body: expected the field `version`, found none");
                let version = self.version.take().ok_or_else(missing)?;
                Command::Migrate(migration(self.from.take(), version, self.mapping.take(), self.dry_run.take())?)
            }
        };
        let left = [
            ("compensate", self.compensate.is_some()),
            ("activity", self.activity.is_some()),
            ("due", self.due.is_some()),
            ("variables", self.variables.is_some()),
            ("version", self.version.is_some()),
            ("from", self.from.is_some()),
            ("mapping", self.mapping.is_some()),
            ("dryRun", self.dry_run.is_some()),
        ];
        let Some((field, _)) = left.into_iter().find(|(_, is_left)| *is_left) else { return Ok(command) };
        let action: &str = command.action().into();
        Err(Problem::bad_request(format!("in the body: expected only the fields of {action}, found `{field}`")))
    }
}

/// A list ignores a blank parameter. Here that would widen the job, so it is refused.
fn selection(query: Option<String>, ids: Option<Vec<Text<InstanceId>>>) -> Result<Selection> {
    let parameters = Query::parse(query.as_deref())?.into_rest();
    if let Some((name, _)) = parameters.iter().find(|(_, value)| value.is_empty()) {
        return Err(Problem::bad_request(format!("expected a value for `{}` in the query, found none", excerpt(name))));
    }
    let expected = |found| Problem::bad_request(format!("expected a filter in the query or `ids`, found {found}"));
    match (query.filter(|_| !parameters.is_empty()), ids) {
        (Some(query), None) => {
            let filter = Query::parse(Some(&query))?.last::<Filter>()?;
            Ok(Selection::Filter(Box::new(filter.into()), query))
        }
        (None, Some(ids)) if !ids.is_empty() => Ok(Selection::Ids(ids.into_iter().map(|id| id.0).collect())),
        (Some(_), Some(_)) => Err(expected("both")),
        (None, _) => Err(expected("neither")),
    }
}

/// Keeps the selection to what the caller may see.
async fn confine(api: &Api, mut selection: Selection) -> Result<Selection> {
    match &mut selection {
        Selection::Ids(ids) => api.runtime.instances.check_instances(&api.caller.names, ids).await?,
        Selection::Filter(filter, _) => {
            api.check_process(filter.process.as_deref()).await?;
            filter.names = api.caller.names.clone();
        }
    }
    Ok(selection)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Job {
    id: String,
    /// `running`, `completed` or `cancelled`.
    status: &'static str,
    #[schema(value_type = JobAction)]
    action: &'static str,
    /// It terminates with compensation.
    compensate: bool,
    /// The target of a migration.
    version: Option<u32>,
    /// The activities that a migration pairs by hand.
    mapping: BTreeMap<String, String>,
    dry_run: bool,
    /// The query that chose its instances, unless they were named.
    filter: Option<String>,
    operator: Option<String>,
    reason: Option<String>,
    /// The instances that it chose. Each is in one of the five counts that follow.
    total: u64,
    succeeded: u64,
    /// They had ceased to match, had just taken the same skip or firing, or already ran the target.
    skipped: u64,
    /// They refused the command, or it led to an incident, a fault or an unintended termination.
    failed: u64,
    /// They have taken the command and are in a call or at work, or were when the job was stopped.
    waiting: u64,
    /// They have not had their turn.
    pending: u64,
    /// What a migration changes besides the version. The first 100.
    notes: Vec<JobNote>,
    /// Who cancelled it, at `updatedAt`.
    stopped: Option<JobStop>,
    /// The first 100.
    failures: Vec<JobFailure>,
    created_at: DateTime,
    updated_at: DateTime,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct JobFailure {
    instance_id: String,
    detail: String,
}

#[derive(Serialize, ToSchema)]
struct JobNote {
    text: String,
    /// How many it concerns.
    instances: u64,
}

#[derive(Serialize, ToSchema)]
struct JobStop {
    operator: Option<String>,
    reason: Option<String>,
}

impl From<baton_runtime::Job> for Job {
    fn from(job: baton_runtime::Job) -> Self {
        let pending = job.total.saturating_sub(job.done());
        let migration = if let Command::Migrate(migration) = &job.spec.command { Some(migration) } else { None };
        let failures = job.failures.into_iter();
        Self {
            id: job.id.to_string(),
            status: job.status.into(),
            action: job.spec.command.action().into(),
            compensate: matches!(job.spec.command, Command::Terminate { compensate: true }),
            version: migration.map(|migration| migration.version),
            mapping: migration.map(|migration| migration.mapping.iter().cloned().collect()).unwrap_or_default(),
            dry_run: migration.is_some_and(|migration| migration.dry_run),
            filter: job.spec.filter,
            operator: job.spec.by.operator,
            reason: job.spec.by.reason,
            total: job.total,
            succeeded: job.succeeded,
            skipped: job.skipped,
            failed: job.failed,
            waiting: job.awaited,
            pending,
            notes: job.notes.into_iter().map(|(text, instances)| JobNote { text, instances }).collect(),
            stopped: job.stopped.map(|by| JobStop { operator: by.operator, reason: by.reason }),
            failures: failures
                .map(|it| JobFailure { instance_id: it.instance.to_string(), detail: it.cause })
                .collect(),
            created_at: Text(job.created_at),
            updated_at: Text(job.updated_at),
        }
    }
}

fn job_id(text: &str) -> Result<Uuid> {
    text.parse().map_err(|_| Problem::not_found(format!("there is no job {:?}", excerpt(text))))
}

/// Act on every instance that matches a filter now, or on those named
#[utoipa::path(post, path = "/jobs", params(Filter, Operator), request_body = JobRequest, responses(
    (status = 202, description = "The job is stored, and goes on in the background.", body = Job),
    (status = 409, description = "The target of the migration is retired, or more instances match than in the `preview`."),
    (status = 422, description = "The action does not fit the filter, or there are too many instances."),
))]
async fn create_job(
    api: Api,
    RawQuery(query): RawQuery,
    who: Operator,
    JsonBody(mut request): JsonBody<JobRequest>,
) -> Result<(StatusCode, Json<Job>)> {
    let (command, selection) = (request.take_command()?, selection(query, request.ids)?);
    let selection = confine(&api, selection).await?;
    let previewed = request.preview.map(|it| Previewed { at: it.at.0, count: it.count });
    let job = api.runtime.jobs.create_job(command, selection, previewed, who.because(request.reason)?).await?;
    Ok((StatusCode::ACCEPTED, Json(job.into())))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    /// In place of a filter: ids of instances, with commas between them.
    ids: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct JobPreview {
    /// Instances that start from this time on are not counted.
    at: DateTime,
    /// How many of the instances each action applies to.
    actions: BTreeMap<&'static str, u64>,
    /// How many `fireTimer` applies to if it names an `activity`, for each that has a timer.
    timers: BTreeMap<String, u64>,
    /// The versions that the live ones run.
    versions: Vec<PreviewedVersion>,
}

#[derive(Serialize, ToSchema)]
struct PreviewedVersion {
    process: String,
    version: u32,
    instances: u64,
}

/// Count the instances that a job would act on
#[utoipa::path(get, path = "/jobs/preview", params(Filter, Named), responses(
    (status = 200, description = "The exact numbers. Nothing is stored.", body = JobPreview),
    (status = 422, description = "There are too many instances for one job."),
))]
async fn preview_job(api: Api, mut query: Query) -> Result<Json<JobPreview>> {
    let chosen = match query.take::<Named>()?.ids {
        Some(ids) => {
            query.finish()?;
            Selection::Ids(ids.split(',').map(super::input::instance_id).collect::<Result<_>>()?)
        }
        None => Selection::Filter(Box::new(query.last::<Filter>()?.into()), String::new()),
    };
    let preview = api.runtime.jobs.preview_job(confine(&api, chosen).await?).await?;
    let with = |status: Status| preview.by_status.get(&status).copied().unwrap_or(0);
    let live: u64 = preview.by_status.values().sum();
    let actions = BTreeMap::from([
        ("retry", with(Status::Incident)),
        ("skip", with(Status::Incident)),
        ("suspend", with(Status::Running)),
        ("resume", with(Status::Suspended)),
        ("fireTimer", preview.by_timer.get(&None).copied().unwrap_or(0)),
        ("terminate", live),
        ("setVariables", live),
        ("migrate", live),
    ]);
    let versions = preview.by_version.into_iter();
    let versions = versions.map(|((process, version), instances)| PreviewedVersion { process, version, instances });
    let timers = preview.by_timer.into_iter().filter_map(|(activity, count)| Some((activity?, count))).collect();
    Ok(Json(JobPreview { at: Text(preview.at), actions, timers, versions: versions.collect() }))
}

/// List jobs, newest first
#[utoipa::path(get, path = "/jobs", params(Paging), responses((status = 200, body = Page<Job>)))]
async fn list_jobs(api: Api, query: Query) -> Result<Page<Job>> {
    let paging: Paging = query.last()?;
    let read = |before, limit| api.runtime.jobs.jobs(before, limit);
    let shown = |job: &baton_runtime::Job| job.is_shown_to(&api.caller).then_some(job.id);
    Ok(Page::of(visible(&api.caller, (paging.cursor(str::parse)?, paging.limit()), read, shown).await?, Job::from))
}

/// Get a job and its progress
#[utoipa::path(get, path = "/jobs/{id}", responses((status = 200, description = "The job.", body = Job)))]
async fn get_job(api: Api, Path(id): Path) -> Result<Json<Job>> {
    Ok(Json(api.runtime.jobs.job(job_id(&id)?, &api.caller).await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Count {
    /// `succeeded`, `skipped`, `failed`, `waiting` or `pending`.
    outcome: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct JobInstance {
    instance_id: String,
    /// Why it failed or was skipped, or the notes of its migration.
    detail: Option<String>,
}

/// List the instances behind one of a job's counts
#[utoipa::path(get, path = "/jobs/{id}/instances", params(Count, Paging),
    responses((status = 200, description = "A page, oldest first.", body = Page<JobInstance>)))]
async fn list_job_instances(api: Api, Path(id): Path, mut query: Query) -> Result<Page<JobInstance>> {
    let job = api.runtime.jobs.job(job_id(&id)?, &api.caller).await?;
    let (Count { outcome }, paging): (Count, Paging) = (query.take()?, query.last()?);
    let outcome: JobOutcome = outcome.parse().map_err(|_| {
        let found = excerpt(&outcome);
        Problem::bad_request(format!(
            "expected the outcome succeeded, skipped, failed, waiting or pending, found {found:?}"
        ))
    })?;
    let page = api.runtime.jobs.job_results(&job, outcome, paging.cursor(str::parse)?, paging.limit()).await?;
    Ok(Page::of(page, |one| JobInstance { instance_id: one.instance.to_string(), detail: one.detail }))
}

/// Stop a job; what it has done stays done
#[utoipa::path(post, path = "/jobs/{id}/cancel", params(Operator), request_body = Option<Why>, responses(
    (status = 200, description = "The job, with its final counts.", body = Job),
    (status = 409, description = "It has completed."),
))]
async fn cancel_job(api: Api, Path(id): Path, who: Operator, why: JsonBody<Why>) -> Result<Json<Job>> {
    let job = api.runtime.jobs.job(job_id(&id)?, &api.caller).await?;
    Ok(Json(api.runtime.jobs.cancel_job(job.id, &who.because(why.0.reason)?).await?.into()))
}
