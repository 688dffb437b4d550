//! Queues' counters and policies.

use axum::Json;
use baton_model::Span;
use baton_runtime::{
    KeptFor,
    access::Kind,
    broker::{self, Order, QueueCounts, QueueInfo, QueueName},
};
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use utoipa::ToSchema;

use super::{named, topics::Subscription};
use crate::http::{
    Api, Routes,
    caller::visible,
    etag::{Conditions, Tagged},
    input::{FromText, JsonBody, Paging, Path, Query, Text},
    output::Page,
    problem::{Result, unknown},
};

pub fn routes() -> Routes {
    routes!["queues": list_queues, get_queue, set_policy, get_temporary]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Queue {
    name: String,
    counts: Counts,
    policy: Policy,
    /// Of its policy, for `If-Match`.
    etag: String,
    /// The number of deliveries that makes a dead letter: `maxDeliveries`, or its default.
    delivery_limit: Option<u32>,
    /// What feeds it, if it is a subscription's queue.
    subscription: Option<Subscription>,
}

impl From<QueueInfo> for Queue {
    fn from(QueueInfo { name, counts, policy, subscription }: QueueInfo) -> Self {
        Self {
            name: name.to_string(),
            counts: counts.into(),
            delivery_limit: policy.delivery_limit(&name),
            etag: policy.etag().to_string(),
            policy: policy.into(),
            subscription: subscription.map(Subscription::from),
        }
    }
}

fn tagged(queue: Queue) -> Tagged<Queue> {
    Tagged(queue.etag.clone(), queue)
}

/// Exact, and from one moment: `in` is the sum of the other five.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Counts {
    #[serde(rename = "in")]
    entered: u64,
    consumed: u64,
    dead_lettered: u64,
    /// Deleted, moved or resubmitted.
    removed: u64,
    leased: u64,
    /// Ready or delayed.
    waiting: u64,
}

impl From<QueueCounts> for Counts {
    fn from(QueueCounts { entered, consumed, dead_lettered, removed, leased, waiting, .. }: QueueCounts) -> Self {
        Self { entered, consumed, dead_lettered, removed, leased, waiting }
    }
}

#[derive(Serialize, ToSchema)]
struct Temporary {
    counts: TemporaryCounts,
}

#[derive(Serialize, ToSchema)]
struct TemporaryCounts {
    #[serde(flatten)]
    counts: Counts,
    /// Late replies, and messages that their owner did not stay to take.
    discarded: u64,
}

/// What is left out or null has its default.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Policy {
    /// After this many, a message that is not acknowledged becomes a dead letter.
    max_deliveries: Option<u32>,
    /// The wait before the second delivery, the third, and so on. The last repeats. Without any, it is a second,
    /// and doubles up to a minute.
    #[schema(value_type = Option<Vec<String>>)]
    redelivery_delays: Option<Vec<Text<Span>>>,
    /// Producers get 429 while this many messages are waiting or leased.
    max_depth: Option<u64>,
    /// `concurrent`, `grouped` (the default) or `serial`.
    #[schema(value_type = Option<String>)]
    order: Option<Text<Order>>,
    /// The time to live of messages that have none of their own.
    #[schema(value_type = Option<String>)]
    ttl: Option<Text<Span>>,
    /// Messages a second, for all consumers together.
    rate: Option<f64>,
    /// How long consumed and expired messages stay in the journal. Months are written `P6M` and minutes `PT6M`.
    #[schema(value_type = Option<String>)]
    journal: Option<Text<KeptFor>>,
}

impl FromText for Order {
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| unknown("value", text, Self::VARIANTS))
    }
}

impl From<broker::Policy> for Policy {
    fn from(policy: broker::Policy) -> Self {
        Self {
            max_deliveries: policy.max_deliveries,
            redelivery_delays: Some(policy.redelivery_delays.into_iter().map(Text).collect()),
            max_depth: policy.max_depth,
            order: Some(Text(policy.order)),
            ttl: policy.ttl.map(Text),
            rate: policy.rate,
            journal: policy.journal.map(KeptFor).map(Text),
        }
    }
}

impl From<Policy> for broker::Policy {
    fn from(policy: Policy) -> Self {
        Self {
            max_deliveries: policy.max_deliveries,
            redelivery_delays: policy.redelivery_delays.into_iter().flatten().map(|delay| delay.0).collect(),
            max_depth: policy.max_depth,
            order: policy.order.map(|order| order.0).unwrap_or_default(),
            ttl: policy.ttl.map(|ttl| ttl.0),
            rate: policy.rate,
            journal: policy.journal.map(|kept| kept.0.0),
        }
    }
}

/// List queues, by name
#[utoipa::path(get, path = "/queues", params(Paging), responses((status = 200, body = Page<Queue>)))]
async fn list_queues(api: Api, query: Query) -> Result<Page<Queue>> {
    let paging: Paging = query.last()?;
    let runtime = &api.runtime;
    let read = |after: Option<QueueName>, limit| async move { runtime.broker.queues(after.as_ref(), limit).await };
    let shown = |one: &QueueInfo| api.caller.names.has(Kind::Queue, one.name.as_str()).then(|| one.name.clone());
    let page = visible(&api.caller, (paging.cursor(QueueName::named)?, paging.limit()), read, shown).await?;
    Ok(Page::of(page, Queue::from))
}

/// Get a queue's counters and policy
#[utoipa::path(get, path = "/queues/{name}", responses(
    (status = 200, description = "The queue.", body = Queue),
    (status = 404, description = "Nothing has used the queue."),
))]
async fn get_queue(api: Api, Path(name): Path) -> Result<Tagged<Queue>> {
    Ok(tagged(api.runtime.broker.queue(&named(&name)?).await?.into()))
}

/// Replace a queue's policy
#[utoipa::path(put, path = "/queues/{name}", params(Conditions), request_body = Policy,
    responses((status = 200, description = "The queue.", body = Queue)))]
async fn set_policy(
    api: Api,
    Path(name): Path,
    conditions: Conditions,
    JsonBody(policy): JsonBody<Policy>,
) -> Result<Tagged<Queue>> {
    let queue = named(&name)?;
    api.runtime.broker.set_policy(&queue, &policy.into(), &conditions.expected()?).await?;
    Ok(tagged(api.runtime.broker.queue(&queue).await?.into()))
}

/// Get the counters of all temporary destinations together
#[utoipa::path(get, path = "/temp-queues", responses((status = 200, description = "The counters.", body = Temporary)))]
async fn get_temporary(api: Api) -> Result<Json<Temporary>> {
    let counts = api.runtime.broker.temporary_counts().await?;
    Ok(Json(Temporary { counts: TemporaryCounts { discarded: counts.discarded, counts: counts.into() } }))
}
