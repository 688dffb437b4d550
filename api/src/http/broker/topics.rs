//! Topics and their durable subscriptions.

use axum::{Json, http::StatusCode};
use baton_model::{Destination, selector::Selector, topic::TopicPattern};
use baton_runtime::{
    access::Kind,
    broker::{self, QueueName, TopicInfo},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Selection, invalid_name, manage::Bound, named};
use crate::http::{
    Api, Routes,
    caller::visible,
    etag::{Conditions, Tagged},
    input::{JsonBody, Paging, Path, Query, Text, ValueLimit},
    output::{Message, Page},
    problem::{Problem, Result},
};

pub fn routes() -> Routes {
    routes!["topics": get_subscription, subscribe, unsubscribe, list_topics, list_recent, list_subscriptions]
}

#[derive(Serialize, ToSchema)]
struct Topic {
    name: String,
    published: u64,
    /// Messages that no subscription and no process wanted.
    unrouted: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Subscription {
    /// Also the name of the queue that has its messages.
    name: String,
    topic: String,
    selector: Option<String>,
    /// For `If-Match`.
    etag: String,
}

impl From<broker::Subscription> for Subscription {
    fn from(subscription: broker::Subscription) -> Self {
        let etag = subscription.etag().to_string();
        let broker::Subscription { queue, topic, selector } = subscription;
        let topic = match topic {
            Destination::Topic(pattern) => pattern.to_string(),
            other => other.to_string(),
        };
        Self { name: queue.to_string(), topic, selector: selector.map(|selector| selector.text().to_owned()), etag }
    }
}

fn tagged(subscription: broker::Subscription) -> Tagged<Subscription> {
    let shown = Subscription::from(subscription);
    Tagged(shown.etag.clone(), shown)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Interest {
    /// Its parts are separated by dots. `*` matches one part, and `>` all that follow.
    topic: String,
    #[schema(value_type = Option<String>)]
    selector: Option<Text<Selector>>,
}

/// List the topics that have been published to, by name
#[utoipa::path(get, path = "/topics", params(Paging), responses((status = 200, body = Page<Topic>)))]
async fn list_topics(api: Api, query: Query) -> Result<Page<Topic>> {
    let paging: Paging = query.last()?;
    let runtime = &api.runtime;
    let read = |after: Option<String>, limit| async move { runtime.broker.topics(after.as_deref(), limit).await };
    let shown = |one: &TopicInfo| api.caller.names.has(Kind::Topic, &one.name).then(|| one.name.clone());
    let page = visible(&api.caller, (paging.name().map(String::from), paging.limit()), read, shown).await?;
    Ok(Page::of(page, |TopicInfo { name, published, unrouted }| Topic { name, published, unrouted }))
}

#[derive(Serialize, ToSchema)]
struct RecentMessages {
    /// Up to 100, newest first.
    items: Vec<RecentMessage>,
}

#[derive(Serialize, ToSchema)]
struct RecentMessage {
    #[serde(flatten)]
    message: Message,
    /// Whether the selector matches it.
    matches: bool,
    /// The body's whole size, if `maxValueBytes` cut it short.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<usize>,
}

/// Try a selector on a topic's latest messages
///
/// They are those that its durable subscriptions still hold or have journalled. The name may have wildcards.
#[utoipa::path(get, path = "/topics/{name}/recent", params(Selection, ValueLimit),
    responses((status = 200, description = "Matches and others alike.", body = RecentMessages)))]
async fn list_recent(api: Api, Path(name): Path, mut query: Query) -> Result<Json<RecentMessages>> {
    let (selection, limit): (Selection, ValueLimit) = (query.take()?, query.last()?);
    let topic = TopicPattern::parse(name.strip_prefix("/topic/").unwrap_or(&name)).map_err(invalid_name)?;
    let found = api.runtime.broker.recent_publications(&topic, selection.selector(), &api.caller.names).await?;
    let items = found.into_iter().map(|(envelope, matches)| {
        let (message, truncated) = Message::within(envelope, &limit);
        RecentMessage { message, matches, truncated }
    });
    Ok(Json(RecentMessages { items: tokio::task::block_in_place(|| items.collect()) }))
}

/// List durable subscriptions, by name
#[utoipa::path(get, path = "/subscriptions", params(Paging), responses((status = 200, body = Page<Subscription>)))]
async fn list_subscriptions(api: Api, query: Query) -> Result<Page<Subscription>> {
    let paging: Paging = query.last()?;
    let page = api.runtime.broker.subscriptions(&api.caller.names, paging.name(), paging.limit()).await?;
    Ok(Page::of(page, Subscription::from))
}

/// Get a durable subscription
#[utoipa::path(get, path = "/subscriptions/{name}",
    responses((status = 200, description = "The subscription.", body = Subscription)))]
async fn get_subscription(api: Api, Path(name): Path) -> Result<Tagged<Subscription>> {
    let queue: QueueName = named(&name)?;
    let found = api.runtime.broker.subscription(&queue).await?;
    let found = found.ok_or_else(|| Problem::not_found(format!("there is no subscription named {name:?}")))?;
    Ok(tagged(found))
}

/// Create or change a durable subscription, which is read as the queue of its name
#[utoipa::path(put, path = "/subscriptions/{name}", params(Conditions), request_body = Interest, responses(
    (status = 201, description = "It is new.", body = Subscription),
    (status = 200, description = "It existed, and keeps the messages that it had.", body = Subscription),
    (status = 409, description = "A queue of that name holds messages that came from no topic."),
))]
async fn subscribe(
    api: Api,
    Path(name): Path,
    conditions: Conditions,
    JsonBody(Interest { topic, selector }): JsonBody<Interest>,
) -> Result<(StatusCode, Tagged<Subscription>)> {
    let topic = Destination::Topic(topic.strip_prefix("/topic/").unwrap_or(&topic).into());
    api.caller.may_reach(&topic)?;
    let subscription = broker::Subscription { queue: named(&name)?, topic, selector: selector.map(|it| it.0) };
    let is_new = api.runtime.broker.subscribe(&subscription, &conditions.expected()?).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, tagged(subscription)))
}

/// End a durable subscription, and delete the messages that wait in it
///
/// With `counted`, messages that came after that count stay in the queue of its name.
#[utoipa::path(delete, path = "/subscriptions/{name}", params(Bound, Conditions),
    responses((status = 204, description = "It has ended.")))]
async fn unsubscribe(api: Api, Path(name): Path, query: Query, when: Conditions) -> Result<StatusCode> {
    let counted = query.last::<Bound>()?.counted.map(|counted| counted.0);
    api.runtime.broker.unsubscribe(&named(&name)?, counted.as_ref(), &when.expected()?).await?;
    Ok(StatusCode::NO_CONTENT)
}
