//! Jobs: one command for many instances, chosen with the instance list's own parameters or by id.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{RawQuery, State},
    http::StatusCode,
};
use baton_interpreter::TimerChoice;
use baton_model::{InstanceId, Timestamp};
use baton_runtime::{Command, Selection};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    Api, Routes,
    access::{Who, visible},
    input::{Filter, JsonBody, NoQuery, Operator, Paging, Path, Query, Text, Why},
    migration::migration,
    output::{Content, Page},
    problem::{Problem, Result, excerpt},
    repair::{Patch, assignment},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_jobs, create_job)).routes(routes!(get_job)).routes(routes!(cancel_job))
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
    #[schema(value_type = Option<String>, format = DateTime)]
    due: Option<Text<Timestamp>>,
    /// For `setVariables`.
    #[schema(value_type = Option<BTreeMap<String, Content>>)]
    variables: Option<Patch>,
    /// For `migrate`: the target.
    version: Option<u32>,
    /// For `migrate`.
    mapping: Option<BTreeMap<String, String>>,
    /// For `migrate`: only count the instances that could move, and say why the others could not.
    dry_run: Option<bool>,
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
                Command::Migrate(migration(version, self.mapping.take(), self.dry_run.take())?)
            }
        };
        let left = [
            ("compensate", self.compensate.is_some()),
            ("activity", self.activity.is_some()),
            ("due", self.due.is_some()),
            ("variables", self.variables.is_some()),
            ("version", self.version.is_some()),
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
    dry_run: bool,
    /// The query that chose its instances, unless they were named.
    filter: Option<String>,
    operator: Option<String>,
    reason: Option<String>,
    /// The instances that it chose. Each ends up in one of the three counts, unless the job is cancelled.
    total: u64,
    succeeded: u64,
    /// They had ceased to match, had just taken the same skip or firing, or already ran the target.
    skipped: u64,
    /// A retry has failed if the instance has an incident again.
    failed: u64,
    /// The first 100.
    failures: Vec<JobFailure>,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    updated_at: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct JobFailure {
    instance_id: String,
    detail: String,
}

impl From<baton_runtime::Job> for Job {
    fn from(job: baton_runtime::Job) -> Self {
        let migration = if let Command::Migrate(migration) = &job.spec.command { Some(migration) } else { None };
        let failures = job.failures.into_iter();
        Self {
            id: job.id.to_string(),
            status: job.status.into(),
            action: job.spec.command.action().into(),
            compensate: matches!(job.spec.command, Command::Terminate { compensate: true }),
            version: migration.map(|migration| migration.version),
            dry_run: migration.is_some_and(|migration| migration.dry_run),
            filter: job.spec.filter,
            operator: job.spec.by.operator,
            reason: job.spec.by.reason,
            total: job.total,
            succeeded: job.succeeded,
            skipped: job.skipped,
            failed: job.failed,
            failures: failures
                .map(|it| JobFailure { instance_id: it.instance.to_string(), detail: it.cause })
                .collect(),
            created_at: job.created_at.to_string(),
            updated_at: job.updated_at.to_string(),
        }
    }
}

fn job_id(text: &str) -> Result<Uuid> {
    text.parse().map_err(|_| Problem::not_found(format!("there is no job {:?}", excerpt(text))))
}

/// Act on every instance that matches a filter now, or on those named
#[utoipa::path(post, path = "/jobs", tag = "jobs", params(Filter, Operator), request_body = JobRequest, responses(
    (status = 202, description = "The job is stored, and goes on in the background.", body = Job),
    (status = 404, description = "There is no such process."),
    (status = 409, description = "The target of the migration is retired."),
    (status = 422, description = "The action does not fit the filter, or there are too many instances."),
))]
async fn create_job(
    State(api): Api,
    Who(caller): Who,
    RawQuery(query): RawQuery,
    who: Operator,
    JsonBody(mut request): JsonBody<JobRequest>,
) -> Result<(StatusCode, Json<Job>)> {
    let (command, mut selection) = (request.take_command()?, selection(query, request.ids)?);
    match &mut selection {
        Selection::Ids(ids) => api.runtime.check_instances(&caller.names, ids).await?,
        Selection::Filter(filter, _) => {
            api.check_process(&caller, filter.process.as_deref()).await?;
            filter.names = caller.names;
        }
    }
    let job = api.runtime.create_job(command, selection, who.because(request.reason)?).await?;
    Ok((StatusCode::ACCEPTED, Json(job.into())))
}

/// List jobs, newest first
#[utoipa::path(get, path = "/jobs", tag = "jobs", params(Paging),
    responses((status = 200, description = "A page.", body = Page<Job>)))]
async fn list_jobs(State(api): Api, Who(caller): Who, query: Query) -> Result<Json<Page<Job>>> {
    let paging: Paging = query.last()?;
    let read = |before, limit| api.runtime.jobs(before, limit);
    let shown = |job: &baton_runtime::Job| job.is_shown_to(&caller).then_some(job.id);
    Ok(Json(Page::of(visible(&caller, (paging.cursor(str::parse)?, paging.limit()), read, shown).await?, Job::from)))
}

/// Get a job and its progress
#[utoipa::path(get, path = "/jobs/{id}", tag = "jobs", responses(
    (status = 200, description = "The job.", body = Job),
    (status = 404, description = "There is no such job."),
))]
async fn get_job(State(api): Api, Who(caller): Who, Path(id): Path<String>, _: NoQuery) -> Result<Json<Job>> {
    Ok(Json(api.runtime.job(job_id(&id)?, &caller).await?.into()))
}

/// Stop a job; what it has done stays done
#[utoipa::path(post, path = "/jobs/{id}/cancel", tag = "jobs", params(Operator), request_body = Option<Why>, responses(
    (status = 200, description = "The job, with its final counts.", body = Job),
    (status = 404, description = "There is no such job."),
    (status = 409, description = "It has completed."),
))]
async fn cancel_job(
    State(api): Api,
    Who(caller): Who,
    Path(id): Path<String>,
    who: Operator,
    _: NoQuery,
    why: JsonBody<Why>,
) -> Result<Json<Job>> {
    let job = api.runtime.job(job_id(&id)?, &caller).await?;
    Ok(Json(api.runtime.cancel_job(job.id, &who.because(why.0.reason)?).await?.into()))
}
