//! Producing: one message, a batch, or a request that waits for its reply.

use axum::{Json, http::StatusCode, response::Response};
use baton_model::{Destination, Message, MessageId, Outgoing, Property};
use baton_runtime::{
    ErrorKind,
    access::Caller,
    broker::{Acknowledgement, Post, Posted, Receive},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoResponses, ToSchema};

use super::{check_count, named, topic};
use crate::http::{
    Api, Routes,
    input::{Envelope, IdempotencyKey, MessageFields, Path, Payload, Query, Trace, Wait},
    offload_if_large,
    output::{self, Content},
    problem::{Particulars, Problem, Result},
};

const DEFAULT_WAIT_SECONDS: i64 = 30;

pub fn routes() -> Routes {
    [
        routes!["queues": send_message, send_reply, send_batch, request_on_queue],
        routes!["topics": publish_message, publish_batch, request_on_topic],
    ]
    .concat()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Sent {
    message_id: String,
    /// Present if it was published and no subscription or process wanted it, so that it is not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    unrouted: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    /// Up to 10,000, which enter in this order.
    messages: Vec<Envelope>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BatchSent {
    message_ids: Vec<String>,
    /// How many were published and wanted by no subscription or process, if any were. Those are not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    unrouted: Option<usize>,
}

/// A queue, or the server, is at its `maxDepth`.
#[derive(IntoResponses)]
#[response(status = 429)]
struct Full;

type Accepted<T> = Result<(StatusCode, Json<T>)>;

/// Send a message to a queue
///
/// The name may also be a whole `replyTo`, percent-encoded.
#[utoipa::path(post, path = "/queues/{name}/messages", params(MessageFields, IdempotencyKey),
    request_body(description = "The message.", content = Content, content_type = "*/*"),
    responses((status = 202, description = "It is stored.", body = Sent), Full))]
async fn send_message(api: Api, Path(name): Path, query: Query, key: IdempotencyKey, body: Payload) -> Accepted<Sent> {
    one(&api, named(&name)?, query, key, body).await
}

/// Publish a message to a topic
#[utoipa::path(post, path = "/topics/{name}/messages", params(MessageFields, IdempotencyKey),
    request_body(description = "The message.", content = Content, content_type = "*/*"),
    responses((status = 202, description = "Every subscriber has a copy.", body = Sent), Full))]
async fn publish_message(
    api: Api,
    Path(name): Path,
    query: Query,
    key: IdempotencyKey,
    body: Payload,
) -> Accepted<Sent> {
    one(&api, topic(&name)?, query, key, body).await
}

/// Answer a message whose `replyTo` is `/temp-queue/{name}`
#[utoipa::path(post, path = "/temp-queues/{name}/messages", params(MessageFields, IdempotencyKey),
    request_body(description = "The reply.", content = Content, content_type = "*/*"),
    responses((status = 202, description = "It is stored, or counted as discarded if nobody waits.", body = Sent)))]
async fn send_reply(api: Api, Path(name): Path, query: Query, key: IdempotencyKey, body: Payload) -> Accepted<Sent> {
    let name = name.strip_prefix("/temp-queue/").unwrap_or(&name);
    one(&api, named(&format!("/temp-queue/{name}"))?, query, key, body).await
}

async fn one(api: &Api, to: Destination, mut query: Query, key: IdempotencyKey, body: Payload) -> Accepted<Sent> {
    let mut message = MessageFields::take(&mut query, body.value()?)?;
    Trace::of(&body.headers).mark(&mut message);
    query.finish()?;
    let Posted { ids, unrouted, .. } = post(api, &to, vec![message], key).await?;
    let message_id = ids.first().map(MessageId::to_string).unwrap_or_default();
    Ok((StatusCode::ACCEPTED, Json(Sent { message_id, unrouted: (unrouted > 0).then_some(true) })))
}

async fn post(api: &Api, to: &Destination, mut messages: Vec<Outgoing>, key: IdempotencyKey) -> Result<Posted> {
    messages.iter_mut().try_for_each(|message| api.runtime.access.authorize_send(&api.caller, Some(to), message))?;
    let sends = messages.into_iter().map(|message| (to.clone(), message)).collect();
    let posted = api.runtime.broker.post(Post { sends, idempotency_key: key.0, ..Post::default() }).await;
    posted.map_err(|error| not_sent(error, &api.caller, to))
}

fn not_sent(mut error: baton_runtime::Error, caller: &Caller, to: &Destination) -> Problem {
    // The subscriber that has no room may be another's.
    let is_about_depth = matches!(error.kind, ErrorKind::Full | ErrorKind::Invalid);
    if is_about_depth && caller.names.is_limited() && matches!(to, Destination::Topic(_)) {
        error.detail = format!("a subscriber of {to}, or the server, has no room for so many more messages");
    }
    error.into()
}

/// Send messages to a queue, all or none
#[utoipa::path(post, path = "/queues/{name}/batch", params(IdempotencyKey), request_body = Batch,
    responses((status = 202, description = "They are stored.", body = BatchSent), Full))]
async fn send_batch(api: Api, Path(name): Path, key: IdempotencyKey, body: Payload) -> Accepted<BatchSent> {
    many(&api, named(&name)?, key, body).await
}

/// Publish messages to a topic, all or none
#[utoipa::path(post, path = "/topics/{name}/batch", params(IdempotencyKey), request_body = Batch,
    responses((status = 202, description = "Every subscriber has its copies.", body = BatchSent), Full))]
async fn publish_batch(api: Api, Path(name): Path, key: IdempotencyKey, body: Payload) -> Accepted<BatchSent> {
    many(&api, topic(&name)?, key, body).await
}

async fn many(api: &Api, to: Destination, key: IdempotencyKey, body: Payload) -> Accepted<BatchSent> {
    let (batch, trace): (Batch, _) = (body.object()?, Trace::of(&body.headers));
    check_count("messages", batch.messages.len())?;
    let bytes = batch.messages.iter().map(Envelope::size).sum();
    let opened = batch.messages.into_iter().enumerate().map(|(index, envelope)| {
        envelope.open().map_err(|cause| Problem::bad_request(format!("in the body at `messages[{index}]`: {cause}")))
    });
    let mut messages: Vec<_> = offload_if_large(bytes, || opened.collect::<Result<_>>())?;
    messages.iter_mut().for_each(|message| trace.mark(message));
    let Posted { ids, unrouted, .. } =
        if messages.is_empty() { Posted::default() } else { post(api, &to, messages, key).await? };
    let message_ids = ids.iter().map(MessageId::to_string).collect();
    Ok((StatusCode::ACCEPTED, Json(BatchSent { message_ids, unrouted: (unrouted > 0).then_some(unrouted) })))
}

/// Send a request to a queue, and wait for its reply
///
/// Baton sets `replyTo`, and waits 30 seconds unless `wait` says otherwise.
#[utoipa::path(post, path = "/queues/{name}/request", params(MessageFields, Wait),
    request_body(description = "The request.", content = Content, content_type = "*/*"),
    responses(
        (status = 200, description = "The reply's body.", body = Content, content_type = "*/*"),
        (status = 422, description = "The name is not allowed; or a fault, named in `Baton-Fault`."),
        (status = 504, description = "No reply came in time. A request that nobody has taken is withdrawn."),
        Full,
    ))]
async fn request_on_queue(api: Api, Path(name): Path, query: Query, body: Payload) -> Result<Response> {
    request(&api, named(&name)?, query, body).await
}

/// Publish a request to a topic, and wait for the first reply
#[utoipa::path(post, path = "/topics/{name}/request", params(MessageFields, Wait),
    request_body(description = "The request.", content = Content, content_type = "*/*"),
    responses(
        (status = 200, description = "As for a queue.", body = Content, content_type = "*/*"),
        (status = 504, description = "No reply came in time."),
        Full,
    ))]
async fn request_on_topic(api: Api, Path(name): Path, query: Query, body: Payload) -> Result<Response> {
    request(&api, topic(&name)?, query, body).await
}

async fn request(api: &Api, to: Destination, mut query: Query, body: Payload) -> Result<Response> {
    let mut message = MessageFields::take(&mut query, body.value()?)?;
    Trace::of(&body.headers).mark(&mut message);
    let wait = query.last::<Wait>()?.or_seconds(DEFAULT_WAIT_SECONDS);
    if message.fields.reply_to.is_some() {
        return Err(Problem::bad_request(
            "expected no replyTo, found one: the reply goes to this call alone; post to .../messages to use it",
        ));
    }
    let session = api.runtime.broker.open_session().await?;
    let queue = session.create_queue().await?;
    message.fields.reply_to = Some(queue.destination());
    api.runtime.access.authorize_send(&api.caller, Some(&to), &mut message)?;
    let sent = session.send_request(to.clone(), message).await;
    drop(body);
    let (mut session, Posted { ids, .. }) = sent.map_err(|error| not_sent(error, &api.caller, &to))?;
    let acknowledgement = Acknowledgement::Auto;
    let receive = Receive { queue: &queue, max: 1, wait: wait.to_std(), selector: None, acknowledgement };
    // The request is stored, so a failure to look must not read as a refusal.
    let cause = match api.runtime.broker.receive(receive).await.map(|(mut replies, _)| replies.pop()) {
        Ok(Some(reply)) => {
            session.answered();
            return Ok(answer(&reply.envelope.message));
        }
        Ok(None) if api.runtime.is_ready() => format!("expected a reply within {wait}, found none"),
        Ok(None) => "the server stopped waiting for the reply".to_owned(),
        Err(error) => error.detail,
    };
    // A session that cannot be closed now goes on trying by itself.
    session.close().await.ok();
    let particulars = Particulars { message_id: ids.first().map(MessageId::to_string), ..Particulars::default() };
    let detail =
        format!("{cause}; the request to {to} is withdrawn unless it was taken, and a later reply is discarded");
    Err(Problem::new(StatusCode::GATEWAY_TIMEOUT, detail).with(particulars))
}

fn answer(reply: &Message) -> Response {
    let mut response = output::verbatim(Some(&reply.body));
    for (name, value) in reply.fields.properties.iter().filter(|(_, value)| **value != Property::Null) {
        if name == "faultName" {
            *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
            response.headers_mut().insert(output::FAULT, output::header_value(&value.to_string()));
        } else {
            output::add_header(response.headers_mut(), &format!("baton-property-{name}"), &value.to_string(), None);
        }
    }
    response
}
