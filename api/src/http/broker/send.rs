//! Producing: one message, a batch, or a request that waits for its reply.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use baton_model::{Destination, Message, MessageId, Outgoing};
use baton_runtime::{
    ErrorKind,
    access::Caller,
    broker::{Acknowledgement, Post, Posted, Receive},
    idempotency::aside,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoResponses, ToSchema};

use super::{check_count, named, topic};
use crate::http::{
    Api, Context, Routes,
    access::Who,
    input::{Envelope, IdempotencyKey, JsonBody, MessageFields, NoQuery, Path, Payload, Query, Trace, Wait},
    offload_if_large,
    output::{self, Content},
    problem::{Particulars, Problem, Result},
};

const DEFAULT_WAIT_SECONDS: i64 = 30;

pub fn routes() -> Routes {
    routes![send_message, publish_message, send_reply, send_batch, publish_batch, request_on_queue, request_on_topic]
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
#[utoipa::path(post, path = "/queues/{name}/messages", tag = "queues", params(MessageFields, IdempotencyKey),
    request_body(description = "The message.", content = Content, content_type = "*/*"),
    responses((status = 202, description = "It is stored.", body = Sent), Full))]
async fn send_message(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    query: Query,
    key: IdempotencyKey,
    payload: Payload,
) -> Accepted<Sent> {
    one(&api, &caller, named(&name)?, query, key, payload).await
}

/// Publish a message to a topic
#[utoipa::path(post, path = "/topics/{name}/messages", tag = "topics", params(MessageFields, IdempotencyKey),
    request_body(description = "The message.", content = Content, content_type = "*/*"),
    responses((status = 202, description = "Every subscriber has a copy.", body = Sent), Full))]
async fn publish_message(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    query: Query,
    key: IdempotencyKey,
    payload: Payload,
) -> Accepted<Sent> {
    one(&api, &caller, topic(&name)?, query, key, payload).await
}

/// Answer a message whose `replyTo` is `/temp-queue/{name}`
#[utoipa::path(post, path = "/temp-queues/{name}/messages", tag = "queues", params(MessageFields, IdempotencyKey),
    request_body(description = "The reply.", content = Content, content_type = "*/*"),
    responses((status = 202, description = "It is stored, or counted as discarded if nobody waits.", body = Sent)))]
async fn send_reply(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    query: Query,
    key: IdempotencyKey,
    payload: Payload,
) -> Accepted<Sent> {
    let name = name.strip_prefix("/temp-queue/").unwrap_or(&name);
    one(&api, &caller, named(&format!("/temp-queue/{name}"))?, query, key, payload).await
}

async fn one(
    api: &Context,
    caller: &Caller,
    to: Destination,
    mut query: Query,
    key: IdempotencyKey,
    body: Payload,
) -> Accepted<Sent> {
    let mut message = MessageFields::take(&mut query, body.value()?)?;
    Trace::of(&body.headers).mark(&mut message);
    query.finish()?;
    let Posted { ids, unrouted, .. } = post(api, caller, &to, vec![message], key).await?;
    let message_id = ids.first().map(MessageId::to_string).unwrap_or_default();
    Ok((StatusCode::ACCEPTED, Json(Sent { message_id, unrouted: (unrouted > 0).then_some(true) })))
}

async fn post(
    api: &Context,
    caller: &Caller,
    to: &Destination,
    mut messages: Vec<Outgoing>,
    key: IdempotencyKey,
) -> Result<Posted> {
    messages.iter_mut().try_for_each(|message| api.runtime.access.authorize_send(caller, Some(to), message))?;
    let sends = messages.into_iter().map(|message| (to.clone(), message)).collect();
    let posted = api.runtime.broker.post(Post { sends, idempotency_key: key.0, ..Post::default() }).await;
    posted.map_err(|error| not_sent(error, caller, to))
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
#[utoipa::path(post, path = "/queues/{name}/batch", tag = "queues", params(IdempotencyKey), request_body = Batch,
    responses((status = 202, description = "They are stored.", body = BatchSent), Full))]
async fn send_batch(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    _: NoQuery,
    key: IdempotencyKey,
    trace: Trace,
    JsonBody(batch): JsonBody<Batch>,
) -> Accepted<BatchSent> {
    many(&api, &caller, named(&name)?, key, trace, batch).await
}

/// Publish messages to a topic, all or none
#[utoipa::path(post, path = "/topics/{name}/batch", tag = "topics", params(IdempotencyKey), request_body = Batch,
    responses((status = 202, description = "Every subscriber has its copies.", body = BatchSent), Full))]
async fn publish_batch(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    _: NoQuery,
    key: IdempotencyKey,
    trace: Trace,
    JsonBody(batch): JsonBody<Batch>,
) -> Accepted<BatchSent> {
    many(&api, &caller, topic(&name)?, key, trace, batch).await
}

async fn many(
    api: &Context,
    caller: &Caller,
    to: Destination,
    key: IdempotencyKey,
    trace: Trace,
    batch: Batch,
) -> Accepted<BatchSent> {
    check_count("messages", batch.messages.len())?;
    let bytes = batch.messages.iter().map(Envelope::size).sum();
    let opened = batch.messages.into_iter().enumerate().map(|(index, envelope)| {
        envelope.open().map_err(|cause| Problem::bad_request(format!("in the body at `messages[{index}]`: {cause}")))
    });
    let mut messages: Vec<_> = offload_if_large(bytes, || opened.collect::<Result<_>>())?;
    messages.iter_mut().for_each(|message| trace.mark(message));
    let Posted { ids, unrouted, .. } =
        if messages.is_empty() { Posted::default() } else { post(api, caller, &to, messages, key).await? };
    let message_ids = ids.iter().map(MessageId::to_string).collect();
    Ok((StatusCode::ACCEPTED, Json(BatchSent { message_ids, unrouted: (unrouted > 0).then_some(unrouted) })))
}

/// Send a request to a queue, and wait for its reply
///
/// Baton sets `replyTo`, and waits 30 seconds unless `wait` says otherwise.
#[utoipa::path(post, path = "/queues/{name}/request", tag = "queues", params(MessageFields, Wait),
    request_body(description = "The request.", content = Content, content_type = "*/*"),
    responses(
        (status = 200, description = "The reply's body.", body = Content, content_type = "*/*"),
        (status = 422, description = "The name is not allowed; or a fault, named in `Baton-Fault`."),
        (status = 504, description = "No reply came in time. A request that nobody has taken is withdrawn."),
        Full,
    ))]
async fn request_on_queue(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    query: Query,
    body: Payload,
) -> Result<Response> {
    request(&api, &caller, named(&name)?, query, body).await
}

/// Publish a request to a topic, and wait for the first reply
#[utoipa::path(post, path = "/topics/{name}/request", tag = "topics", params(MessageFields, Wait),
    request_body(description = "The request.", content = Content, content_type = "*/*"),
    responses(
        (status = 200, description = "As for a queue.", body = Content, content_type = "*/*"),
        (status = 504, description = "No reply came in time."),
        Full,
    ))]
async fn request_on_topic(
    State(api): Api,
    Who(caller): Who,
    Path(name): Path<String>,
    query: Query,
    body: Payload,
) -> Result<Response> {
    request(&api, &caller, topic(&name)?, query, body).await
}

async fn request(
    api: &Context,
    caller: &Caller,
    to: Destination,
    mut query: Query,
    payload: Payload,
) -> Result<Response> {
    let mut message = MessageFields::take(&mut query, payload.value()?)?;
    Trace::of(&payload.headers).mark(&mut message);
    let wait = query.last::<Wait>()?.or_seconds(DEFAULT_WAIT_SECONDS);
    if message.fields.reply_to.is_some() {
        return Err(Problem::bad_request(
            "expected no replyTo, found one: the reply goes to this call alone; post to .../messages to use it",
        ));
    }
    let session = api.runtime.broker.open_session().await?;
    let queue = aside(session.create_queue()).await?;
    message.fields.reply_to = Some(queue.destination());
    api.runtime.access.authorize_send(caller, Some(&to), &mut message)?;
    let sent = session.send_request(to.clone(), message).await;
    let (mut session, Posted { ids, .. }) = sent.map_err(|error| not_sent(error, caller, &to))?;
    let acknowledgement = Acknowledgement::Auto;
    let receive = Receive { queue: &queue, max: 1, wait: wait.to_std(), selector: None, acknowledgement };
    // The request is stored, so a failure to look must not read as a refusal.
    let cause = match api.runtime.broker.receive(receive).await.map(|mut replies| replies.pop()) {
        Ok(Some(reply)) => {
            session.answered();
            return Ok(answer(&reply.envelope.message));
        }
        Ok(None) if api.runtime.is_ready() => format!("expected a reply within {wait}, found none"),
        Ok(None) => "the server stopped waiting for the reply".to_owned(),
        Err(error) => error.detail,
    };
    // A session that cannot be closed now goes on trying by itself.
    aside(session.close()).await.ok();
    let particulars = Particulars { message_id: ids.first().map(MessageId::to_string), ..Particulars::default() };
    let detail =
        format!("{cause}; the request to {to} is withdrawn unless it was taken, and a later reply is discarded");
    Err(Problem::new(StatusCode::GATEWAY_TIMEOUT, detail).with(particulars))
}

fn answer(reply: &Message) -> Response {
    let mut response = output::verbatim(Some(&reply.body));
    for (name, value) in &reply.fields.properties {
        if name == "faultName" {
            *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
            response.headers_mut().insert(output::FAULT, output::header_value(&value.to_string()));
        } else {
            output::add_header(response.headers_mut(), &format!("baton-property-{name}"), &value.to_string(), None);
        }
    }
    response
}
