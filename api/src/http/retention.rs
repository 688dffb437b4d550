//! How long ended instances and their history are kept.

use std::{collections::BTreeMap, fmt, num::NonZeroU32};

use axum::{Json, http::StatusCode};
use baton_model::Span;
use baton_runtime::{Keep, KeptFor, Loss};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Api, Routes,
    input::{FromText, JsonBody, Query, Text},
    problem::{Particulars, Problem, Result, WouldDelete},
};

pub fn routes() -> Routes {
    routes!["server": get_retention, set_retention]
}

#[derive(Clone, Copy)]
struct Period(Option<Span>);

const FOREVER: &str = "forever";

impl FromText for Period {
    fn from_text(text: &str) -> Result<Self, String> {
        let kept = (text != FOREVER).then(|| KeptFor::from_text(text)).transpose();
        kept.map(|kept| Self(kept.map(|kept| kept.0))).map_err(|cause| format!("{cause}; {FOREVER:?} is allowed too"))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(span) => KeptFor(span).fmt(f),
            None => f.write_str(FOREVER),
        }
    }
}

/// What is left out is as for all processes.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ProcessRetention {
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = String)]
    ended_instances: Option<Text<Period>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 4294967295u32)]
    history_steps: Option<NonZeroU32>,
}

/// A `null` may be meant as "no limit", so it must not pass for a field that is left out.
fn not_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Text<Period>>, D::Error> {
    Text::<Period>::deserialize(deserializer).map(Some)
}

/// `endedInstances` is required, so that an empty body deletes nothing. What else is left out has its default.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Retention {
    /// How long an instance and its history are kept after it has ended: a duration, or `forever`. Months are written
    /// `P6M` and minutes `PT6M`.
    #[schema(value_type = String)]
    ended_instances: Text<Period>,
    /// How many of one instance's newest steps its history keeps, at least.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 4294967295u32, default = 100000)]
    history_steps: Option<NonZeroU32>,
    /// Exceptions, by the name of a deployed process.
    #[serde(default)]
    processes: BTreeMap<String, ProcessRetention>,
}

fn over(base: Keep, ended_instances: Option<Text<Period>>, history_steps: Option<NonZeroU32>) -> Keep {
    Keep {
        ended_instances: ended_instances.map_or(base.ended_instances, |period| period.0.0),
        history_steps: history_steps.unwrap_or(base.history_steps),
    }
}

impl From<Retention> for baton_runtime::Retention {
    fn from(given: Retention) -> Self {
        let general = over(Keep::default(), Some(given.ended_instances), given.history_steps);
        let processes = given.processes.into_iter();
        let processes = processes.map(|(name, own)| (name, over(general, own.ended_instances, own.history_steps)));
        Self { general, processes: processes.collect() }
    }
}

impl From<baton_runtime::Retention> for Retention {
    fn from(baton_runtime::Retention { general, processes }: baton_runtime::Retention) -> Self {
        let show = |keep: Keep| ProcessRetention {
            ended_instances: Some(Text(Period(keep.ended_instances))),
            history_steps: Some(keep.history_steps),
        };
        let (ended_instances, history_steps) = (Text(Period(general.ended_instances)), Some(general.history_steps));
        Self { ended_instances, history_steps, processes: processes.into_iter().map(|(n, k)| (n, show(k))).collect() }
    }
}

/// Get how long instances and their history are kept
#[utoipa::path(get, path = "/retention",
    responses((status = 200, description = "The policy, with every field filled in.", body = Retention)))]
async fn get_retention(api: Api) -> Result<Json<Retention>> {
    Ok(Json(api.runtime.instances.retention().await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Confirmation {
    /// Replace the policy even if that deletes something now.
    #[param(value_type = Option<bool>)]
    confirm: Option<Text<bool>>,
}

fn unconfirmed(Loss { ended_instances, history_steps }: Loss) -> Problem {
    let detail = format!(
        "this policy would delete {ended_instances} ended instances now, and {history_steps} steps from the histories \
         of live ones, for good; nothing was changed, so repeat the request with ?confirm=true if that is meant"
    );
    let would_delete = Some(WouldDelete { ended_instances, history_steps });
    Problem::new(StatusCode::CONFLICT, detail).with(Particulars { would_delete, ..Particulars::default() })
}

/// Replace that policy; what is past it is deleted at once
#[utoipa::path(put, path = "/retention", params(Confirmation), request_body = Retention, responses(
    (status = 200, description = "The policy, with every field filled in.", body = Retention),
    (status = 409, description = "It would delete what `wouldDelete` says, and `confirm` is not set."),
    (status = 422, description = "It names a process that is not deployed."),
))]
async fn set_retention(api: Api, query: Query, given: JsonBody<Retention>) -> Result<Json<Retention>> {
    let policy = given.0.into();
    let is_confirmed = query.last::<Confirmation>()?.confirm.is_some_and(|confirm| confirm.0);
    if let Some(loss) = api.runtime.instances.set_retention(&policy, is_confirmed).await? {
        return Err(unconfirmed(loss));
    }
    let shown = Retention::from(policy);
    let text = serde_json::to_string(&shown).unwrap_or_default();
    tracing::info!(operator = api.caller.name(), policy = text.as_str(), "Changed the retention policy");
    Ok(Json(shown))
}
