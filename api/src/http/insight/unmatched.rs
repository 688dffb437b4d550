//! Held messages and dead letters, each with why nothing took it.

use axum::{Json, http::StatusCode};
use baton_interpreter::SetKey;
use baton_model::{InstanceId, process::Key};
use baton_runtime::{
    broker::QueueName,
    instances::{self, Likeness, Unmatched, UnmatchedFilter, UnmatchedId, UnmatchedState},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::OfProcess;
use crate::http::{
    Api, Routes,
    input::{self, DateTime, JsonBody, Operator, Paging, Path, Query, Text, ValueLimit},
    instances::{Instance, show},
    output::{Correlation, Message, Page, variant_names},
    problem::{Problem, Result, excerpt, unknown},
};

pub fn routes() -> Routes {
    routes!["insight": list_unmatched, get_unmatched, discard_held, deliver_unmatched]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Sought {
    /// `held` or `dead`.
    #[param(default = "held")]
    state: Option<String>,
    /// Only those with a key, a part of one, an id or a correlation id that looks like this.
    key: Option<String>,
    /// Only those with this `address`.
    address: Option<String>,
    /// Only those whose key is like one of this instance's, or one typo away from it.
    #[param(value_type = Option<String>)]
    instance: Option<Text<InstanceId>>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct InQueue {
    /// For a dead letter, its `queue`.
    queue: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Redirection {
    /// The id of the instance that is to take it.
    #[schema(required, value_type = String)]
    instance: Option<String>,
    /// For a dead letter, its `queue`.
    queue: Option<String>,
    /// The `correlations` of one entry in `waitingFor`, if the instance waits for it under several keys.
    keys: Option<Vec<Correlation>>,
    /// Why, for the record.
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct UnmatchedMessage {
    /// Its place among the held messages, or in its queue.
    number: i64,
    /// `held` or `dead`.
    state: &'static str,
    message: Message,
    /// The body's whole size, if `maxValueBytes` cut it short.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<usize>,
    /// Where it was sent, such as `/processes/order/operations/pay` or `/queue/answers`.
    #[schema(required)]
    address: Option<String>,
    /// Of a held message.
    #[schema(required)]
    held_since: Option<DateTime>,
    /// When a held message becomes a dead letter.
    #[schema(required)]
    held_until: Option<DateTime>,
    /// The queue that has the dead letter.
    #[schema(required)]
    queue: Option<String>,
    /// What its correlation expressions compute.
    keys: Vec<ComputedKey>,
    reason: String,
    /// Up to three, the likeliest first.
    near_misses: Vec<NearMiss>,
}

#[derive(Serialize, ToSchema)]
struct ComputedKey {
    process: String,
    #[serde(flatten)]
    correlation: Correlation,
}

/// An instance whose key comes close to the message's.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct NearMiss {
    kind: NearMissKind,
    explanation: String,
    instance_id: String,
    process: String,
    status: &'static str,
    /// When the instance ended, or else last changed.
    at: DateTime,
    #[serde(flatten)]
    correlation: Correlation,
}

variant_names!(NearMissKind of Likeness);

impl From<instances::NearMiss> for NearMiss {
    fn from(instances::NearMiss { likeness, instance, key, explanation }: instances::NearMiss) -> Self {
        Self {
            kind: likeness.into(),
            explanation,
            instance_id: instance.id.to_string(),
            process: instance.process,
            status: instance.status.as_str(),
            at: Text(instance.updated_at),
            correlation: key.into(),
        }
    }
}

impl UnmatchedMessage {
    fn new(
        Unmatched { number, state, address, envelope, keys, reason, near_misses }: Unmatched,
        limit: &ValueLimit,
    ) -> Self {
        let (state, since, until, queue) = match state {
            UnmatchedState::Held { since, until } => ("held", Some(since), until, None),
            UnmatchedState::Dead { queue } => ("dead", None, None, Some(queue.to_string())),
        };
        let keys =
            keys.into_iter().map(|one| ComputedKey { process: one.process.to_string(), correlation: one.key.into() });
        let (message, truncated) = Message::within(envelope, limit);
        Self {
            number,
            state,
            truncated,
            message,
            address: address.map(|address| address.to_string()),
            held_since: since.map(Text),
            held_until: until.map(Text),
            queue,
            keys: keys.collect(),
            reason,
            near_misses: near_misses.into_iter().map(NearMiss::from).collect(),
        }
    }
}

/// List the messages that no instance took, newest first
#[utoipa::path(get, path = "/unmatched", params(Sought, OfProcess, ValueLimit, Paging), responses(
    (status = 200, description = "A page, which may be short and still have a `next`.", body = Page<UnmatchedMessage>),
    (status = 404, description = "There is no such process or instance."),
))]
async fn list_unmatched(api: Api, mut query: Query) -> Result<Page<UnmatchedMessage>> {
    let (sought, process, limit, paging): (Sought, OfProcess, ValueLimit, Paging) =
        (query.take()?, query.take()?, query.take()?, query.last()?);
    let dead = match sought.state.as_deref() {
        None | Some("" | "held") => false,
        Some("dead") => true,
        Some(other) => return Err(Problem::bad_request(unknown("state", other, &["held", "dead"]))),
    };
    api.check_process(process.name()).await?;
    let key = sought.key.as_deref().filter(|key| !key.is_empty());
    let (address, instance) = (sought.address.as_deref().filter(|to| !to.is_empty()), sought.instance.map(|id| id.0));
    let filter = UnmatchedFilter { dead, process: process.name(), address, key, instance, names: &api.caller.names };
    let page = api.runtime.instances.unmatched(&filter, paging.position()?, paging.limit()).await?;
    Ok(Page::of(page, |one| UnmatchedMessage::new(one, &limit)))
}

/// Discard a held message
#[utoipa::path(delete, path = "/unmatched/{number}", responses(
    (status = 204, description = "It is gone. A caller who waited for its reply gets a 404."),
    (status = 404, description = "No such message is held."),
))]
async fn discard_held(api: Api, Path(number): Path) -> Result<StatusCode> {
    api.runtime.instances.discard_held(identify(&number, None)?.number, &api.caller.names).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn identify(number: &str, queue: Option<&str>) -> Result<UnmatchedId> {
    let malformed = |_| Problem::not_found(format!("expected the `number` of a message, found {:?}", excerpt(number)));
    Ok(UnmatchedId { number: number.parse().map_err(malformed)?, queue: queue.map(QueueName::named).transpose()? })
}

/// Get a held message or a dead letter, whole
#[utoipa::path(get, path = "/unmatched/{number}", params(InQueue), responses(
    (status = 200, description = "The message.", body = UnmatchedMessage),
    (status = 404, description = "There is no such message."),
))]
async fn get_unmatched(api: Api, Path(number): Path, query: Query) -> Result<Json<UnmatchedMessage>> {
    let id = identify(&number, query.last::<InQueue>()?.queue.as_deref())?;
    let found = api.runtime.instances.unmatched_message(&id, &api.caller.names).await?;
    Ok(Json(tokio::task::block_in_place(|| UnmatchedMessage::new(found, &ValueLimit::default()))))
}

/// Give a held message or a dead letter to an instance, whatever its key
#[utoipa::path(post, path = "/unmatched/{number}/deliver", params(Operator), request_body = Redirection,
    responses(
        (status = 200, description = "The instance, after all that it could then do without waiting.", body = Instance),
        (status = 404, description = "There is no such message or instance."),
        (status = 409, description = "The instance cannot take it now. The message stays where it is."),
    ))]
async fn deliver_unmatched(
    api: Api,
    Path(number): Path,
    who: Operator,
    JsonBody(Redirection { instance, queue, keys, reason }): JsonBody<Redirection>,
) -> Result<Json<Instance>> {
    let message = identify(&number, queue.as_deref())?;
    let found = api.runtime.instances.unmatched_message(&message, &api.caller.names).await?;
    if found.address.is_some_and(|address| !api.caller.names.has_address(&address)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "the message was sent to a name that the token does not have"));
    }
    let missing = || Problem::bad_request("expected the id of the `instance` that is to take the message, found none");
    let instance = input::instance_id(&instance.ok_or_else(missing)?)?;
    let keys =
        keys.into_iter().flatten().map(|Correlation { set, key }| SetKey { set: set.into(), key: Key::new(key) });
    api.runtime
        .instances
        .deliver(&message, instance, keys.collect(), who.because(reason)?, api.caller.names.clone())
        .await?;
    show(&api, instance).await
}
