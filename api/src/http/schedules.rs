//! Schedules: see, make, change, pause and run them, and try out an expression.

use axum::{Json, http::StatusCode};
use baton_model::{
    Destination, Timestamp, Value,
    destination::NameError,
    schedule::{self, Plan},
};
use baton_runtime::{Catalog, ScheduleChange, ScheduleTarget, TickOutcome};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{
    Api, Context, Routes,
    caller::visible,
    etag::{Conditions, Tagged},
    input::{JsonBody, Paging, Path, Payload, Query, Text, Within},
    output::{Content, Page},
    problem::{Problem, Result},
};

pub fn routes() -> Routes {
    routes!["schedules":
        list_schedules, preview_schedule, get_schedule, put_schedule, change_schedule, delete_schedule,
        pause_schedule, resume_schedule, run_schedule
    ]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Schedule {
    name: String,
    /// A cron expression or an interval.
    cron: String,
    timezone: String,
    /// `once`, `all` or `skip`: which of the ticks fire that fell due while no node was running.
    #[schema(value_type = String)]
    missed: schedule::Missed,
    /// `allow` or `skip`: what becomes of a tick while the run before it has not ended.
    #[schema(value_type = String)]
    overlap: schedule::Overlap,
    parameters: Content,
    #[serde(flatten)]
    #[schema(inline)]
    target: Target,
    /// A `receive` of its process declares it, so it cannot be deleted or given another target.
    declared: bool,
    /// It has been changed from what its process declares.
    overridden: bool,
    paused: bool,
    /// Null while it is paused.
    #[schema(format = DateTime)]
    next_at: Option<String>,
    /// The scheduled time of the latest tick.
    #[schema(format = DateTime)]
    last_at: Option<String>,
    fired: i64,
    /// Ticks left out because the run before had not ended, or the target was retired.
    skipped: i64,
    /// Its process is retired, so its ticks are left out.
    target_retired: bool,
    /// For `If-Match`.
    etag: String,
}

#[derive(Default, Serialize, ToSchema)]
struct Target {
    process: Option<String>,
    operation: Option<String>,
    queue: Option<String>,
    topic: Option<String>,
}

impl Schedule {
    fn tagged(schedule: baton_runtime::Schedule, catalog: &Catalog) -> Tagged<Self> {
        let schedule = Self::new(schedule, catalog);
        Tagged(schedule.etag.clone(), schedule)
    }

    fn new(schedule: baton_runtime::Schedule, catalog: &Catalog) -> Self {
        let etag = schedule.etag().to_string();
        let (plan, declared) = (schedule.plan, schedule.declared.is_some());
        let mut target = Target::default();
        match schedule.target {
            ScheduleTarget::Operation { process, operation } => {
                target.process = Some(process.to_string());
                target.operation = (!declared).then(|| operation.to_string());
            }
            ScheduleTarget::Destination(Destination::Queue(name) | Destination::TemporaryQueue(name)) => {
                target.queue = Some(name.to_string());
            }
            ScheduleTarget::Destination(Destination::Topic(name) | Destination::TemporaryTopic(name)) => {
                target.topic = Some(name.to_string());
            }
        }
        Self {
            name: schedule.name,
            overridden: schedule.declared.is_some_and(|own| own != plan),
            parameters: Content::from(&plan.parameters),
            cron: plan.cron,
            timezone: plan.timezone,
            missed: plan.missed,
            overlap: plan.overlap,
            target_retired: target.process.as_ref().is_some_and(|process| catalog.is_retired(process)),
            etag,
            target,
            declared,
            paused: schedule.paused,
            next_at: schedule.next_at.map(schedule::shown),
            last_at: schedule.last_at.map(schedule::shown),
            fired: schedule.fired,
            skipped: schedule.skipped,
        }
    }
}

/// The target is `process` with `operation`, or `queue`, or `topic`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ScheduleRequest {
    /// A cron expression, or an interval such as `@every 5m`.
    cron: Option<String>,
    /// An IANA time zone; UTC by default.
    timezone: Option<String>,
    /// `once` (the default), `all` or `skip`.
    #[schema(value_type = Option<String>)]
    missed: Option<schedule::Missed>,
    /// `allow` (the default) or `skip`.
    #[schema(value_type = Option<String>)]
    overlap: Option<schedule::Overlap>,
    /// An object, which every tick carries.
    #[schema(value_type = Content, required = false)]
    parameters: Option<Box<RawValue>>,
    paused: Option<bool>,
    process: Option<String>,
    operation: Option<String>,
    queue: Option<String>,
    topic: Option<String>,
}

impl ScheduleRequest {
    fn change(self, conditions: Conditions) -> Result<ScheduleChange> {
        let destination = |named: Result<_, NameError>| {
            named
                .map(ScheduleTarget::Destination)
                .map_err(|error| Problem::bad_request(format!("as the target, {error}")))
        };
        let target = match (self.process, self.operation, self.queue, self.topic) {
            (None, None, None, None) => None,
            (Some(process), Some(operation), None, None) => {
                Some(ScheduleTarget::Operation { process: process.into(), operation: operation.into() })
            }
            (None, None, Some(queue), None) => Some(destination(Destination::queue(&queue))?),
            (None, None, None, Some(topic)) => Some(destination(Destination::topic(&topic))?),
            _ => {
                return Err(Problem::bad_request("expected one target: `process` and `operation`, `queue` or `topic`"));
            }
        };
        let parameters = self.parameters.as_deref().map(Value::from_raw).transpose()?;
        let Self { cron, timezone, missed, overlap, paused, .. } = self;
        Ok(ScheduleChange {
            cron,
            timezone,
            missed,
            overlap,
            parameters,
            target,
            paused,
            expected: conditions.expected()?,
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PreviewRequest {
    /// A cron expression or an interval.
    #[param(required = true)]
    cron: Option<String>,
    /// An IANA time zone; UTC by default.
    timezone: Option<String>,
    /// Now by default.
    #[param(value_type = Option<String>, format = DateTime)]
    after: Option<Text<Timestamp>>,
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 10)]
    count: Option<Text<Within<1, 1000>>>,
}

#[derive(Serialize, ToSchema)]
struct SchedulePreview {
    /// Times in UTC.
    items: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Tick {
    message_id: String,
    /// `sent` once a queue or a process has it, `dead` for a dead letter, `unrouted` if its topic has no subscriber, or
    /// `pending` if it is still on its way to a process.
    outcome: &'static str,
    /// Why it is a dead letter.
    reason: Option<String>,
}

/// The change, if the caller could itself send to its target.
async fn allowed(api: &Api, request: ScheduleRequest, conditions: Conditions) -> Result<ScheduleChange> {
    let change = request.change(conditions)?;
    match &change.target {
        Some(ScheduleTarget::Operation { process, .. }) => api.check_process(Some(process)).await?,
        Some(ScheduleTarget::Destination(to)) => api.caller.may_reach(to)?,
        None => {}
    }
    Ok(change)
}

async fn apply(api: &Context, name: &str, change: ScheduleChange) -> Result<Tagged<Schedule>> {
    Ok(Schedule::tagged(
        api.runtime.schedules.change_schedule(name, change).await?,
        &api.runtime.deployments.recent_catalog(),
    ))
}

fn needs_cron() -> Problem {
    Problem::bad_request("expected `cron`, such as `0 2 * * *` or `@every 5m`, found none")
}

/// List schedules by name
#[utoipa::path(get, path = "/schedules", params(Paging), responses((status = 200, body = Page<Schedule>)))]
async fn list_schedules(api: Api, query: Query) -> Result<Page<Schedule>> {
    let paging: Paging = query.last()?;
    let runtime = &api.runtime;
    let read = |after: Option<String>, limit| async move { runtime.schedules.schedules(after.as_deref(), limit).await };
    let shown = |one: &baton_runtime::Schedule| one.is_among(&api.caller.names).then(|| one.name.clone());
    let page = visible(&api.caller, (paging.name().map(String::from), paging.limit()), read, shown).await?;
    let catalog = runtime.deployments.catalog().await?;
    Ok(Page::of(page, |one| Schedule::new(one, &catalog)))
}

/// Show when an expression would tick
#[utoipa::path(get, path = "/schedules/preview", params(PreviewRequest), responses(
    (status = 200, description = "The next ticks.", body = SchedulePreview),
    (status = 422, description = "The expression or the time zone is wrong."),
))]
async fn preview_schedule(api: Api, query: Query) -> Result<Json<SchedulePreview>> {
    let PreviewRequest { cron, timezone, after, count } = query.last()?;
    let mut plan = Plan::new(&cron.ok_or_else(needs_cron)?);
    plan.timezone = timezone.filter(|zone| !zone.is_empty()).unwrap_or(plan.timezone);
    let (after, count) = (after.map(|time| time.0), count.map_or(10, |count| count.0.0));
    let ticks = api.runtime.schedules.preview_schedule(&plan, after, count).await?;
    Ok(Json(SchedulePreview { items: ticks.into_iter().map(schedule::shown).collect() }))
}

/// Show a schedule
#[utoipa::path(get, path = "/schedules/{name}",
    responses((status = 200, description = "The schedule.", body = Schedule)))]
async fn get_schedule(api: Api, Path(name): Path) -> Result<Tagged<Schedule>> {
    let catalog = api.runtime.deployments.catalog().await?;
    Ok(Schedule::tagged(api.runtime.schedules.schedule(&name).await?, &catalog))
}

/// Make a schedule, or replace its times and parameters
#[utoipa::path(put, path = "/schedules/{name}", params(Conditions), request_body = ScheduleRequest, responses(
    (status = 200, description = "It is replaced.", body = Schedule),
    (status = 201, description = "It is new.", body = Schedule),
    (status = 409, description = "A process declares it, with another target."),
))]
async fn put_schedule(
    api: Api,
    Path(name): Path,
    conditions: Conditions,
    JsonBody(mut request): JsonBody<ScheduleRequest>,
) -> Result<(StatusCode, Tagged<Schedule>)> {
    let cron = request.cron.take().ok_or_else(needs_cron)?;
    let change = allowed(&api, request, conditions).await?;
    let (schedule, is_new) = api.runtime.schedules.put_schedule(&name, &cron, change).await?;
    Ok((
        if is_new { StatusCode::CREATED } else { StatusCode::OK },
        Schedule::tagged(schedule, &api.runtime.deployments.recent_catalog()),
    ))
}

/// Change some of a schedule's fields
#[utoipa::path(patch, path = "/schedules/{name}", params(Conditions), request_body = ScheduleRequest, responses(
    (status = 200, description = "The schedule.", body = Schedule),
    (status = 409, description = "A process declares it, with another target."),
))]
async fn change_schedule(
    api: Api,
    Path(name): Path,
    conditions: Conditions,
    JsonBody(request): JsonBody<ScheduleRequest>,
) -> Result<Tagged<Schedule>> {
    apply(&api, &name, allowed(&api, request, conditions).await?).await
}

/// Delete a schedule
#[utoipa::path(delete, path = "/schedules/{name}", params(Conditions), responses(
    (status = 204, description = "It is deleted."),
    (status = 409, description = "A process declares it."),
))]
async fn delete_schedule(api: Api, Path(name): Path, conditions: Conditions) -> Result<StatusCode> {
    api.runtime.schedules.delete_schedule(&name, &conditions.expected()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn pausing(paused: bool) -> ScheduleChange {
    ScheduleChange { paused: Some(paused), ..ScheduleChange::default() }
}

/// Stop a schedule's ticks
#[utoipa::path(post, path = "/schedules/{name}/pause",
    responses((status = 200, description = "The schedule.", body = Schedule)))]
async fn pause_schedule(api: Api, Path(name): Path) -> Result<Tagged<Schedule>> {
    apply(&api, &name, pausing(true)).await
}

/// Let a schedule tick again, from now on
#[utoipa::path(post, path = "/schedules/{name}/resume",
    responses((status = 200, description = "The schedule.", body = Schedule)))]
async fn resume_schedule(api: Api, Path(name): Path) -> Result<Tagged<Schedule>> {
    apply(&api, &name, pausing(false)).await
}

/// Send a tick now, even while the schedule is paused
#[utoipa::path(post, path = "/schedules/{name}/run",
    responses((status = 202, description = "What became of the tick.", body = Tick)))]
async fn run_schedule(api: Api, Path(name): Path, body: Payload) -> Result<(StatusCode, Json<Tick>)> {
    if !matches!(body.bytes.trim_ascii(), b"" | b"{}") {
        return Err(Problem::bad_request(
            "expected no body; a tick has the schedule's `parameters`, which PATCH changes",
        ));
    }
    let (id, outcome) = api.runtime.schedules.run_schedule(&name).await?;
    let (outcome, reason) = match outcome {
        TickOutcome::Sent => ("sent", None),
        TickOutcome::Pending => ("pending", None),
        TickOutcome::Unrouted => ("unrouted", None),
        TickOutcome::Dead(reason) => ("dead", Some(reason)),
    };
    Ok((StatusCode::ACCEPTED, Json(Tick { message_id: id.to_string(), outcome, reason })))
}
