//! The nodes, and who takes messages from them.

use axum::Json;
use baton_model::{Destination, topic::TopicPattern};
use baton_runtime::{access::Kind, broker::QueueName, observe::NodeInfo, telemetry::LastingFailure};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{
    Api, Routes,
    bridges::BridgeState,
    broker::{named, topic},
    input::{DateTime, Path, Text},
    problem::Result,
};

pub fn routes() -> Routes {
    routes!["insight": list_nodes, list_queue_consumers, list_topic_consumers]
}

#[derive(Serialize, ToSchema)]
struct ServerNodes {
    items: Vec<ServerNode>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ServerNode {
    id: String,
    /// Where it serves HTTP. Null while it starts.
    #[schema(required)]
    address: Option<String>,
    /// Baton's.
    version: String,
    started_at: DateTime,
    seen_at: DateTime,
    /// It is the one that answered.
    current: bool,
    /// Its background tasks that have been failing for five seconds or more. Empty for a token with patterns.
    failures: Vec<TaskFailure>,
}

#[derive(Serialize, ToSchema)]
struct TaskFailure {
    /// The kind of task, such as `timers` or `retention`.
    task: String,
    /// What it works on, such as a queue. Null if the node has only one such task.
    #[schema(required)]
    subject: Option<String>,
    since: DateTime,
    /// Of the latest attempt.
    cause: String,
}

impl From<LastingFailure> for TaskFailure {
    fn from(LastingFailure { task, subject, since, cause }: LastingFailure) -> Self {
        Self { task, subject: Some(subject).filter(|it| !it.is_empty()), since: Text(since), cause }
    }
}

/// List the nodes, oldest first
#[utoipa::path(get, path = "/nodes", responses((status = 200, description = "All of them.", body = ServerNodes)))]
async fn list_nodes(api: Api) -> Result<Json<ServerNodes>> {
    let nodes = api.runtime.insight.nodes().await?.into_iter().map(|NodeInfo { id, seen_at, profile }| ServerNode {
        id: id.to_string(),
        address: profile.address,
        version: profile.version,
        started_at: Text(profile.started_at),
        seen_at: Text(seen_at),
        current: id == api.runtime.node_id(),
        failures: profile.failures.into_iter().filter(|_| !api.caller.names.is_limited()).map(Into::into).collect(),
    });
    Ok(Json(ServerNodes { items: nodes.collect() }))
}

#[derive(Serialize, ToSchema)]
struct Consumers {
    /// STOMP subscriptions, and HTTP clients that have polled in the last minute, on all nodes.
    items: Vec<Consumer>,
    /// The processes that take from it.
    processes: Vec<String>,
    /// The routes that take its messages to other brokers.
    bridges: Vec<BridgeConsumer>,
}

#[derive(Serialize, ToSchema)]
struct BridgeConsumer {
    bridge: String,
    route: String,
    state: BridgeState,
    /// Since the route first ran.
    forwarded: u64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Consumer {
    /// `http`, `stomp`, `openwire` or `amqp`.
    protocol: &'static str,
    /// Its network address.
    client: String,
    /// The id that its connection gave itself.
    #[schema(required)]
    client_id: Option<String>,
    node_id: String,
    /// What it asked for, such as `/queue/orders` or `/topic/prices.>`.
    destination: String,
    /// Its first 100 bytes.
    #[schema(required)]
    selector: Option<String>,
    /// Its subscriptions, or its requests that are waiting.
    open: u32,
    /// Messages that it has been given since `since`.
    delivered: u64,
    since: DateTime,
    seen_at: DateTime,
}

async fn consumers(api: &Api, of: &Destination) -> Result<Json<Consumers>> {
    let (names, mut items) = (&api.caller.names, Vec::new());
    for NodeInfo { id, profile, .. } in api.runtime.insight.nodes().await? {
        let wanted =
            profile.consumers.into_iter().filter(|(key, _)| covers(&key.destination, of) || covers(&key.queue, of));
        let wanted = wanted.filter(|(key, _)| {
            key.destination.strip_prefix("/topic/").is_none_or(|asked| names.has(Kind::Topic, asked))
        });
        items.extend(wanted.map(|(key, consumer)| Consumer {
            protocol: key.protocol.into(),
            client: key.client,
            client_id: key.client_id,
            node_id: id.to_string(),
            destination: key.destination,
            selector: key.selector,
            open: consumer.open,
            delivered: consumer.delivered,
            since: Text(consumer.since),
            seen_at: Text(consumer.seen_at),
        }));
    }
    let takers = api.runtime.deployments.catalog().await?.takers(of);
    let processes = takers.iter().filter(|name| names.has(Kind::Process, name)).map(ToString::to_string).collect();
    let routes = api.runtime.insight.bridge_routes().await?.into_iter().filter(|route| {
        route.drains().is_some_and(|queue| {
            names.has(Kind::Queue, queue.as_str()) && (queue.destination() == *of || covers(&route.report.from, of))
        })
    });
    let bridges = routes.map(|route| BridgeConsumer {
        bridge: route.name.bridge,
        route: route.name.route,
        state: route.report.state.into(),
        forwarded: route.counts.forwarded,
    });
    Ok(Json(Consumers { items, processes, bridges: bridges.collect() }))
}

/// Whether subscribing to `asked`, which may have wildcards, brings the messages of `destination`.
fn covers(asked: &str, destination: &Destination) -> bool {
    match (asked.strip_prefix("/topic/").map(TopicPattern::parse), destination) {
        (Some(Ok(pattern)), Destination::Topic(name)) => pattern.matches(name),
        _ => asked == destination.to_string(),
    }
}

/// List a queue's consumers
#[utoipa::path(get, path = "/queues/{name}/consumers",
    responses((status = 200, description = "All of them.", body = Consumers)))]
async fn list_queue_consumers(api: Api, Path(name): Path) -> Result<Json<Consumers>> {
    consumers(&api, &named::<QueueName>(&name)?.destination()).await
}

/// List a topic's consumers
#[utoipa::path(get, path = "/topics/{name}/consumers",
    responses((status = 200, description = "All of them.", body = Consumers)))]
async fn list_topic_consumers(api: Api, Path(name): Path) -> Result<Json<Consumers>> {
    consumers(&api, &topic(&name)?).await
}
