//! How many messages a purge, move, resubmission or replay would take, before it is asked for.

use axum::Json;
use baton_runtime::broker::{Count, Disposal, MessageFilter, Replay};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Selection, named};
use crate::http::{
    Api, Routes,
    input::{DateTime, Path, Query},
    problem::{Problem, Result, unknown},
};

pub fn routes() -> Routes {
    routes!["queues": count_messages, count_journal]
}

#[derive(Serialize, ToSchema)]
struct MessageCount {
    /// How many messages the action would take.
    count: u64,
    /// Given to the action, it keeps that to these messages.
    counted: String,
    /// Which other matches it would leave, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl From<Count> for MessageCount {
    fn from(count: Count) -> Self {
        Self { count: count.counted.count, counted: count.counted.to_string(), reason: why_left(&count) }
    }
}

pub fn why_left(count: &Count) -> Option<String> {
    let causes = [
        (count.leased, "leased to a consumer"),
        (count.not_dead_letters, "not dead-lettered, and so without a place to go back to"),
        (count.not_allowed, "from a place that this token may not reach"),
    ];
    let parts = causes.into_iter().filter(|(count, _)| *count > 0).map(|(count, cause)| match count {
        1 => format!("1 message is {cause}"),
        _ => format!("{count} messages are {cause}"),
    });
    Some(Vec::from_iter(parts).join("; ")).filter(|text| !text.is_empty())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Purpose {
    /// `purge` or `move`, which take the same messages, or `resubmit`.
    #[param(default = "purge")]
    action: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// The earliest `leftAt`.
    from: Option<DateTime>,
    /// The latest `leftAt`.
    until: Option<DateTime>,
}

/// Count the messages that a purge, move or resubmission would take
#[utoipa::path(get, path = "/queues/{name}/count", params(Purpose, Selection), responses(
    (status = 200, description = "The exact number.", body = MessageCount),
    (status = 409, description = "Leased messages lie between the others in more than 100 places."),
))]
async fn count_messages(api: Api, Path(name): Path, mut query: Query) -> Result<Json<MessageCount>> {
    let disposal = match query.take::<Purpose>()?.action.as_deref() {
        None | Some("purge" | "move") => Disposal::Delete,
        Some("resubmit") => Disposal::Resubmit(api.caller.names.clone()),
        Some(other) => {
            let cause = unknown("value", other, &["purge", "move", "resubmit"]);
            return Err(Problem::bad_request(format!("for the query parameter `action`, {cause}")));
        }
    };
    let filter = MessageFilter::selecting(query.last::<Selection>()?.selector());
    Ok(Json(api.runtime.broker.count_messages(&named(&name)?, &filter, &disposal).await?.into()))
}

/// Count the journalled messages that a replay would send
#[utoipa::path(get, path = "/queues/{name}/journal/count", params(Period, Selection),
    responses((status = 200, description = "The exact number.", body = MessageCount)))]
async fn count_journal(api: Api, Path(name): Path, mut query: Query) -> Result<Json<MessageCount>> {
    let Period { from, until } = query.take()?;
    let filter = MessageFilter::selecting(query.last::<Selection>()?.selector());
    let replay = Replay { filter, from: from.map(|it| it.0), until: until.map(|it| it.0), to: None };
    Ok(Json(api.runtime.broker.count_journal(&named(&name)?, &replay).await?.into()))
}
