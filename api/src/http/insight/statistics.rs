//! Figures over time, and the summary of the whole server.

use std::collections::BTreeMap;

use axum::Json;
use baton_runtime::{
    broker::{QueueInfo, QueueName},
    observe::{self, Figure, Point},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{OfProcess, Window, millis};
use crate::http::{
    Api, Routes,
    broker::{named, topic},
    input::{DateTime, Path, Query, Text},
    output::by_status,
    problem::Result,
};

pub fn routes() -> Routes {
    routes!["insight": get_overview, get_instance_statistics, get_queue_statistics, get_topic_statistics]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Overview {
    /// Instances of all processes, by status. Every status is present.
    counts: BTreeMap<String, u64>,
    /// Messages that match no instance. Counting stops at 1,000.
    held: u64,
    dead_letters: u64,
    /// Up to ten, the deepest first.
    deepest_queues: Vec<QueueDepth>,
}

#[derive(Serialize, ToSchema)]
struct QueueDepth {
    name: String,
    waiting: u64,
    leased: u64,
}

/// Get a summary of the whole server
#[utoipa::path(get, path = "/overview", responses((status = 200, description = "The summary.", body = Overview)))]
async fn get_overview(api: Api) -> Result<Json<Overview>> {
    let observe::Overview { counts, held, dead_letters, deepest_queues } =
        api.runtime.insight.overview(&api.caller.names).await?;
    let depth = |QueueInfo { name, counts, .. }| QueueDepth {
        name: name.to_string(),
        waiting: counts.waiting,
        leased: counts.leased,
    };
    Ok(Json(Overview {
        counts: by_status(counts),
        held,
        dead_letters,
        deepest_queues: deepest_queues.into_iter().map(depth).collect(),
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Series<T> {
    /// The length of each point's interval. A count divided by it is a rate.
    step_seconds: u64,
    /// Up to 120, oldest first, with none left out. The last is still filling.
    points: Vec<T>,
    /// All the points together.
    total: T,
}

impl<T> Series<T> {
    fn of(series: &observe::Series, show: impl Fn(&Point) -> T) -> Self {
        Self {
            step_seconds: series.step.as_secs(),
            total: show(&series.total),
            points: series.points.iter().map(show).collect(),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct InstancePoint {
    /// When its interval starts.
    at: DateTime,
    started: u64,
    completed: u64,
    faulted: u64,
    terminated: u64,
    /// How often an instance stopped at an incident.
    incidents: u64,
    /// From start to end, of the instances that ended. Null if none did.
    #[schema(required)]
    duration_ms: Option<Percentiles>,
}

/// Each is right to within 5%.
#[derive(Serialize, ToSchema)]
struct Percentiles {
    p50: u64,
    p95: u64,
    p99: u64,
    max: u64,
}

impl InstancePoint {
    fn new(point: &Point) -> Self {
        let at = |share| point.durations().percentile(share).map(millis);
        let percentiles = || Some(Percentiles { p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)?, max: at(1.0)? });
        Self {
            at: Text(point.at),
            started: point.count(Figure::Started),
            completed: point.count(Figure::Completed),
            faulted: point.count(Figure::Faulted),
            terminated: point.count(Figure::Terminated),
            incidents: point.count(Figure::Incidents),
            duration_ms: percentiles(),
        }
    }
}

/// Get the throughput and duration of instances over time
#[utoipa::path(get, path = "/statistics/instances", params(OfProcess, Window), responses(
    (status = 200, description = "The series.", body = Series<InstancePoint>),
    (status = 422, description = "The window is too long."),
))]
async fn get_instance_statistics(api: Api, mut query: Query) -> Result<Json<Series<InstancePoint>>> {
    let (process, window): (OfProcess, Window) = (query.take()?, query.last()?);
    match process.name() {
        None => api.caller.may_use_all()?,
        named => api.check_process(named).await?,
    }
    Ok(Json(Series::of(&api.runtime.insight.instance_series(process.name(), window.span()).await?, InstancePoint::new)))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct QueuePoint {
    /// When its interval starts.
    at: DateTime,
    #[serde(rename = "in")]
    entered: u64,
    consumed: u64,
    dead_lettered: u64,
    removed: u64,
    /// Waiting or leased as the interval ended, worked back from the depth now.
    depth: u64,
}

/// Get a queue's traffic and depth over time
#[utoipa::path(get, path = "/statistics/queues/{name}", params(Window), responses(
    (status = 200, description = "The series.", body = Series<QueuePoint>),
    (status = 404, description = "Nothing has used the queue."),
))]
async fn get_queue_statistics(api: Api, Path(name): Path, query: Query) -> Result<Json<Series<QueuePoint>>> {
    let (queue, window): (QueueName, Window) = (named(&name)?, query.last()?);
    let counts = api.runtime.broker.queue(&queue).await?.counts;
    let mut series =
        Series::of(&api.runtime.insight.message_series(&queue.destination(), window.span()).await?, |point| {
            QueuePoint {
                at: Text(point.at),
                entered: point.count(Figure::In),
                consumed: point.count(Figure::Consumed),
                dead_lettered: point.count(Figure::DeadLettered),
                removed: point.count(Figure::Removed),
                depth: counts.waiting + counts.leased,
            }
        });
    let mut depth = series.total.depth;
    for point in series.points.iter_mut().rev() {
        point.depth = depth;
        depth = (depth + point.consumed + point.dead_lettered + point.removed).saturating_sub(point.entered);
    }
    Ok(Json(series))
}

#[derive(Serialize, ToSchema)]
struct TopicPoint {
    /// When its interval starts.
    at: DateTime,
    published: u64,
    /// Messages that no subscription and no process wanted.
    unrouted: u64,
}

/// Get a topic's traffic over time
#[utoipa::path(get, path = "/statistics/topics/{name}", params(Window),
    responses((status = 200, description = "The series.", body = Series<TopicPoint>)))]
async fn get_topic_statistics(api: Api, Path(name): Path, query: Query) -> Result<Json<Series<TopicPoint>>> {
    let (topic, window): (_, Window) = (topic(&name)?, query.last()?);
    Ok(Json(Series::of(&api.runtime.insight.message_series(&topic, window.span()).await?, |point| TopicPoint {
        at: Text(point.at),
        published: point.count(Figure::In),
        unrouted: point.count(Figure::Unrouted),
    })))
}
