//! An operator's commands to one instance. Each answers with the instance as the command left it.

use std::collections::BTreeMap;

use axum::Json;
use baton_interpreter::{TimerChoice, history::Attribution};
use baton_model::Value;
use baton_runtime::{Command, etag::Etag};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::{
    Api, Context, Routes,
    etag::{Conditions, Tagged},
    input::{self, DateTime, JsonBody, Operator, Path, Query, Why},
    instances::{Instance, show},
    output::Content,
    problem::{Problem, Result},
};

pub fn routes() -> Routes {
    routes!["instances":
        retry_instance, skip_activity, suspend_instance, resume_instance, terminate_instance, fire_timer,
        set_variables
    ]
}

#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes")]
enum Commanded {
    /// The instance, after all that it could then do without waiting.
    #[response(status = 200)]
    Done(Box<Instance>),

    /// The instance's state does not allow it.
    #[response(status = 409)]
    Conflict,
}

type Shown = Result<Json<Instance>>;

async fn command(api: &Context, id: &str, command: Command, by: Attribution) -> Shown {
    let id = input::instance_id(id)?;
    api.runtime.instances.command(id, command, by).await?;
    show(api, id).await
}

/// Run the step that caused an incident again
#[utoipa::path(post, path = "/instances/{id}/retry", params(Operator),
    request_body = Option<Why>, responses(Commanded))]
async fn retry_instance(api: Api, Path(id): Path, who: Operator, why: JsonBody<Why>) -> Shown {
    command(&api, &id, Command::Retry, who.because(why.0.reason)?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Skipping {
    /// The `activity` of the instance's `fault`. With it, only a failure there is skipped.
    activity: Option<String>,
    /// Why, for the record.
    reason: Option<String>,
}

/// Go on without the step that caused an incident
#[utoipa::path(post, path = "/instances/{id}/skip", params(Operator),
    request_body = Option<Skipping>, responses(Commanded))]
async fn skip_activity(api: Api, Path(id): Path, who: Operator, JsonBody(body): JsonBody<Skipping>) -> Shown {
    command(&api, &id, Command::Skip { activity: body.activity }, who.because(body.reason)?).await
}

/// Pause an instance; its messages and timers wait
#[utoipa::path(post, path = "/instances/{id}/suspend", params(Operator),
    request_body = Option<Why>, responses(Commanded))]
async fn suspend_instance(api: Api, Path(id): Path, who: Operator, why: JsonBody<Why>) -> Shown {
    command(&api, &id, Command::Suspend, who.because(why.0.reason)?).await
}

/// Let a suspended instance go on
#[utoipa::path(post, path = "/instances/{id}/resume", params(Operator),
    request_body = Option<Why>, responses(Commanded))]
async fn resume_instance(api: Api, Path(id): Path, who: Operator, why: JsonBody<Why>) -> Shown {
    command(&api, &id, Command::Resume, who.because(why.0.reason)?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Termination {
    /// First run its termination handlers, and compensate what it has completed. It is `running` meanwhile.
    compensate: Option<bool>,
    /// Why, for the record.
    reason: Option<String>,
}

/// End an instance
#[utoipa::path(post, path = "/instances/{id}/terminate", params(Operator),
    request_body = Option<Termination>, responses(Commanded))]
async fn terminate_instance(api: Api, Path(id): Path, who: Operator, JsonBody(body): JsonBody<Termination>) -> Shown {
    let terminate = Command::Terminate { compensate: body.compensate == Some(true) };
    command(&api, &id, terminate, who.because(body.reason)?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Firing {
    /// The `activity` of an entry in `waitingFor`, or the name of an `onAlarm` among event handlers.
    activity: Option<String>,
    /// Its `due` or `retryAt`.
    due: Option<DateTime>,
    /// Why, for the record.
    reason: Option<String>,
}

/// Fire the earliest timer that fits, or make a call's next attempt, now
#[utoipa::path(post, path = "/instances/{id}/fire-timer", params(Operator),
    request_body = Option<Firing>, responses(Commanded))]
async fn fire_timer(api: Api, Path(id): Path, who: Operator, JsonBody(body): JsonBody<Firing>) -> Shown {
    let choice = TimerChoice { activity: body.activity, due: body.due.map(|due| due.0) };
    command(&api, &id, Command::FireTimer(choice), who.because(body.reason)?).await
}

pub type Patch = BTreeMap<String, Box<RawValue>>;

pub fn assignment(patch: Patch) -> Result<Command> {
    values(patch).map(Command::SetVariables)
}

fn values(patch: Patch) -> Result<Vec<(String, Value)>> {
    if patch.is_empty() {
        return Err(Problem::bad_request("expected an object of variables and their new values, found none"));
    }
    let variables = patch.into_iter().map(|(name, json)| Ok((name, Value::from_raw(&json)?)));
    block_in_place(|| variables.collect())
}

/// Set variables, all or none
#[utoipa::path(patch, path = "/instances/{id}/variables", params(Operator, Why, Conditions),
    request_body(description = "The new values, by name.", content = BTreeMap<String, Content>),
    responses(Commanded, (status = 422, description = "The instance has no such variable.")))]
async fn set_variables(
    api: Api,
    Path(id): Path,
    who: Operator,
    query: Query,
    conditions: Conditions,
    JsonBody(patch): JsonBody<Patch>,
) -> Result<Tagged<Instance>> {
    let (values, by) = (values(patch)?, who.because(query.last::<Why>()?.reason)?);
    let id = input::instance_id(&id)?;
    api.runtime.instances.set_variables(id, values, by, conditions.expected()?).await?;
    let instance = api.runtime.instances.instance(id).await?;
    Ok(block_in_place(|| Tagged(Etag::of_variables(&instance.description.variables).to_string(), instance.into())))
}
