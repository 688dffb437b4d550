//! Instances by activity, and incidents by cause.

use axum::Json;
use baton_model::process::NodeId;
use baton_runtime::observe;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{OfProcess, Window, millis};
use crate::http::{
    Api, Routes,
    input::{DateTime, Paging, Path, Query, Text, Within},
    output::Page,
    problem::Result,
};

pub fn routes() -> Routes {
    routes!["insight": get_activities, list_incident_causes]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfVersion {
    /// By default, the newest.
    #[param(value_type = Option<u32>, minimum = 1)]
    version: Option<Text<Within<1, { i32::MAX as usize }>>>,
}

#[derive(Serialize, ToSchema)]
struct Activities {
    version: u32,
    /// Since when `runs` and the times count.
    from: DateTime,
    /// By id. Those with nothing but zeros are left out.
    items: Vec<ActivityFigures>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActivityFigures {
    activity_id: u32,
    /// Running instances that wait there now.
    waiting: u64,
    /// Suspended instances that wait there now.
    suspended: u64,
    /// Instances that have their incident there now.
    incidents: u64,
    /// How often it was entered.
    runs: u64,
    /// How often an instance moved on from it after a wait or an incident. An activity that never waits has none.
    stays: u64,
    /// Of those stays.
    total_ms: u64,
    mean_ms: u64,
    max_ms: u64,
}

impl From<(NodeId, observe::ActivityFigures)> for ActivityFigures {
    fn from((id, figures): (NodeId, observe::ActivityFigures)) -> Self {
        let observe::ActivityFigures { waiting, suspended, incidents, runs, stays, total, longest } = figures;
        let (total_ms, max_ms) = (millis(total), millis(longest));
        let mean_ms = total_ms.checked_div(stays).unwrap_or(0);
        Self { activity_id: id.0, waiting, suspended, incidents, runs, stays, total_ms, mean_ms, max_ms }
    }
}

/// Get the instances at each activity, and the time spent there
#[utoipa::path(get, path = "/processes/{name}/activities", params(OfVersion, Window), responses(
    (status = 200, description = "The figures of one version.", body = Activities),
    (status = 404, description = "There is no such process or version."),
))]
async fn get_activities(api: Api, Path(name): Path, mut query: Query) -> Result<Json<Activities>> {
    let (OfVersion { version }, window): (_, Window) = (query.take()?, query.last()?);
    let found = api.runtime.insight.activities(&name, version.map(|number| number.0.0 as u32), window.span()).await?;
    let items = found.figures.into_iter().map(ActivityFigures::from).collect();
    Ok(Json(Activities { version: found.version, from: Text(found.from), items }))
}

/// `process`, `version`, `activityId` (as `activity`) and `fault` are the filter that lists its instances.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct IncidentCause {
    process: String,
    version: u32,
    /// Null if no activity caused it.
    #[schema(required)]
    activity_id: Option<u32>,
    #[schema(required)]
    activity: Option<String>,
    /// Its name, without a namespace.
    fault: String,
    count: u64,
    /// The youngest of the instances.
    instance_id: String,
    /// Of that instance's fault.
    message: String,
    /// When that instance last changed.
    at: DateTime,
}

impl From<observe::IncidentCause> for IncidentCause {
    fn from(cause: observe::IncidentCause) -> Self {
        let observe::IncidentCause { process, version, activity, fault, count, instance, at, message } = cause;
        let (activity_id, activity) = activity.map(|(id, label)| (id.0, label)).unzip();
        let (instance_id, at) = (instance.to_string(), Text(at));
        Self { process, version, activity_id, activity, fault, count, instance_id, message, at }
    }
}

/// List incidents by cause, the commonest first
#[utoipa::path(get, path = "/incidents", params(OfProcess, Paging),
    responses((status = 200, body = Page<IncidentCause>)))]
async fn list_incident_causes(api: Api, mut query: Query) -> Result<Page<IncidentCause>> {
    let (process, paging): (OfProcess, Paging) = (query.take()?, query.last()?);
    api.check_process(process.name()).await?;
    let page = api
        .runtime
        .insight
        .incident_causes(&api.caller.names, process.name(), paging.cursor(str::parse)?, paging.limit())
        .await?;
    Ok(Page::of(page, IncidentCause::from))
}
