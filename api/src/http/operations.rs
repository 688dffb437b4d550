//! Calling a process's operations, and fetching their replies.

use std::collections::BTreeMap;

use axum::{
    Json,
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use baton_model::{InstanceId, MessageId, Outgoing, Value};
use baton_runtime::{
    ErrorKind, OperationRequest, Placement,
    access::{Caller, Role},
    memory::Share,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Api, Context, PREFIX, Routes,
    input::{self, IdempotencyKey, MessageFields, Path, Payload, Query, Text, Wait},
    output::{self, Content, header_value},
    problem::{self, Particulars, Problem, Result},
};

const INSTANCE_ID: HeaderName = HeaderName::from_static("baton-instance-id");
const DEFAULT_WAIT_SECONDS: i64 = 30;

pub fn routes() -> Routes {
    routes!["processes": call_operation, query_operation, get_reply]
}

/// A message that is durably in a process's hands.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Accepted {
    #[schema(value_type = String)]
    message_id: Text<MessageId>,
    /// `started`, `delivered` or `held`.
    #[schema(value_type = String)]
    outcome: Placement,
    /// Null while the message is held.
    #[schema(value_type = Option<String>, required)]
    instance_id: Option<Text<InstanceId>>,
}

/// Send a message to an operation
///
/// A request-reply operation answers with its reply, for which it waits 30 seconds unless `wait` says otherwise.
#[utoipa::path(post, path = "/processes/{name}/operations/{*operation}", params(MessageFields, Wait, IdempotencyKey),
    request_body(description = "The message.", content = Content, content_type = "*/*"),
    responses(
        (status = 200, description = "The reply, which may set another status.", body = Content, content_type = "*/*",
            headers(("Baton-Instance-Id" = String))),
        (status = 202, description = "The operation is one-way, or the reply will be at `Location`.", body = Accepted,
            headers(("Location" = String))),
        (status = 404, description = "There is no such process or operation, or the message is early and cannot wait."),
        (status = 409, description = "The message can only start an instance, and its key belongs to a live one."),
        (status = 422, description = "The message has no key or is invalid; or a fault, named in `Baton-Fault`."),
        (status = 500, description = "The instance in `instanceId` failed before it replied."),
    ))]
async fn call_operation(
    api: Api,
    Path((process, operation)): Path<(String, String)>,
    mut query: Query,
    key: IdempotencyKey,
    payload: Payload,
) -> Result<Response> {
    let mut message = MessageFields::take(&mut query, payload.value()?)?;
    message.fields.http = shared_headers(&payload.headers);
    let request = OperationRequest { process, operation, message, by_get: false, idempotency_key: key.0 };
    call(&api, &api.caller, request, payload.into_share(), query.last()?).await
}

/// Call an operation that has `method="GET"`
///
/// The query, less `wait`, is the body: an object of strings, with an array for a name that is repeated.
#[utoipa::path(get, path = "/processes/{name}/operations/{*operation}", params(Wait, IdempotencyKey),
    responses(
        (status = 200, description = "The reply, as for POST.", body = Content, content_type = "*/*"),
        (status = 202, description = "As for POST.", body = Accepted),
        (status = 404, description = "As for POST."),
        (status = 405, description = "The operation takes only POST."),
        (status = 409, description = "As for POST."),
    ))]
async fn query_operation(
    api: Api,
    Path((process, operation)): Path<(String, String)>,
    mut query: Query,
    key: IdempotencyKey,
    headers: HeaderMap,
) -> Result<Response> {
    let wait = query.take()?;
    let mut message = Outgoing::new(object_of(query.into_rest()));
    message.fields.http = shared_headers(&headers);
    let request = OperationRequest { process, operation, message, by_get: true, idempotency_key: key.0 };
    call(&api, &api.caller, request, api.runtime.budget().small.empty_share(), wait).await
}

/// Fetch the reply to an earlier request
#[utoipa::path(get, path = "/replies/{messageId}", params(Wait), responses(
    (status = 200, description = "The reply, as the operation would have given it.", body = Content,
        content_type = "*/*", headers(("Baton-Instance-Id" = String))),
    (status = 202, description = "There is none yet, after `wait` (by default none).", body = Accepted),
    (status = 404, description = "No reply is due or kept for this message."),
))]
async fn get_reply(api: Api, Path(id): Path, query: Query) -> Result<Response> {
    let message = input::message_id(&id)?;
    let only_own = api.caller.role() == Role::Sender || api.caller.names.is_limited();
    let sender = api.caller.name().filter(|_| only_own);
    let reply = api.runtime.instances.reply(message, sender, query.last::<Wait>()?.or_seconds(0).to_std()).await?;
    let placement = if reply.instance.is_some() { Placement::Delivered } else { Placement::Held };
    let (instance, response) = (reply.instance, reply.response);
    Ok(answer(baton_runtime::Accepted { message, placement, instance, request_reply: true, response }))
}

pub async fn call(
    api: &Context,
    caller: &Caller,
    mut request: OperationRequest,
    share: Share,
    wait: Wait,
) -> Result<Response> {
    api.runtime.access.authorize_send(caller, None, &mut request.message)?;
    match api.runtime.instances.call(request, share, wait.or_seconds(DEFAULT_WAIT_SECONDS).to_std()).await {
        Ok(accepted) => Ok(answer(accepted)),
        Err(error) if error.kind == ErrorKind::WrongMethod => {
            Ok(([(header::ALLOW, HeaderValue::from_static("POST"))], Problem::from(error)).into_response())
        }
        Err(error) => Err(error.into()),
    }
}

pub fn answer(accepted: baton_runtime::Accepted) -> Response {
    let baton_runtime::Accepted { message, placement, instance, request_reply, response } = accepted;
    let response = response.map(|response| reply(response, instance)).unwrap_or_else(|| {
        let location = request_reply.then(|| [(header::LOCATION, reply_path(message))]);
        let receipt = Accepted { message_id: Text(message), outcome: placement, instance_id: instance.map(Text) };
        (StatusCode::ACCEPTED, location, Json(receipt)).into_response()
    });
    name_instance(response, instance)
}

fn reply(reply: baton_model::Response, instance: Option<InstanceId>) -> Response {
    let status = problem::status(reply.status);
    let mut response = match (&reply.fault, &reply.body) {
        // HTTP allows these no body, and a client that is told of a length would wait for one.
        _ if matches!(reply.status, 204 | 205 | 304) => Response::default(),
        (Some(fault), None) => {
            let (instance_id, name) = (instance.map(|id| id.to_string()), Some(fault.name.to_string()));
            let particulars = Particulars { instance_id, fault: name, ..Particulars::default() };
            Problem::new(status, &fault.message).with(particulars).into_response()
        }
        (_, body) => output::verbatim(body.as_ref()),
    };
    *response.status_mut() = status;
    let headers = response.headers_mut();
    for (name, value) in &reply.headers {
        output::add_header(headers, name, value, instance);
    }
    if let Some(fault) = &reply.fault {
        headers.insert(output::FAULT, header_value(&fault.name.to_string()));
    }
    response
}

pub fn reply_path(message: MessageId) -> String {
    format!("{PREFIX}/replies/{message}")
}

pub fn name_instance(mut response: Response, instance: Option<InstanceId>) -> Response {
    if let Some(id) = instance {
        response.headers_mut().insert(INSTANCE_ID, header_value(&id.to_string()));
    }
    response
}

/// The headers that a process sees as `.http`.
pub fn shared_headers(headers: &HeaderMap) -> BTreeMap<String, String> {
    let mut shared = BTreeMap::<String, String>::new();
    for (name, value) in headers {
        let value = String::from_utf8_lossy(value.as_bytes());
        if !output::is_hop_by_hop(name) && !baton_model::credential::is_header(name.as_str(), &value) {
            let entry = shared.entry(name.as_str().to_owned());
            entry.and_modify(|earlier| earlier.extend([", ", &value])).or_insert_with(|| value.into_owned());
        }
    }
    shared
}

fn object_of(pairs: Vec<(String, String)>) -> Value {
    use serde_json::Value as Json;
    let mut by_name = BTreeMap::<String, Vec<String>>::new();
    pairs.into_iter().for_each(|(name, value)| by_name.entry(name).or_default().push(value));
    let fields = by_name.into_iter().map(|(name, mut values)| match values.len() {
        1 => (name, Json::from(values.pop())),
        _ => (name, Json::from(values)),
    });
    Value::from_body(baton_model::value::JSON, Json::Object(fields.collect()).to_string())
}
