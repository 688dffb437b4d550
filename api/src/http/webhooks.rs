//! Inbound webhooks. A request is a message for the webhook's one target, and nothing that is unsigned can steer it.

use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use baton_model::Outgoing;
use baton_runtime::{OperationRequest, access::Caller, broker::Post};
use serde_json::json;

use super::{
    Routes, Unauthenticated,
    input::{Path, Payload, Trace, Wait},
    offload_if_large,
    operations::{call, shared_headers},
    output::Content,
    problem::{Problem, Result, excerpt},
};
use crate::auth::WebhookTarget;

/// Beside its stronger signature, GitHub sends this one.
const SHA1_SIGNATURE: &str = "x-hub-signature";

pub fn routes() -> Routes {
    routes!["access": take_webhook]
}

/// Deliver a signed webhook
///
/// The signature takes the place of a token. An operation answers as it does at its own route.
#[utoipa::path(post, path = "/webhooks/{name}",
    request_body(description = "The message.", content = Content, content_type = "*/*"),
    responses(
        (status = 202, description = "It is stored, and this has its `messageId`.", body = Object),
        (status = 401, description = "The signature is missing, wrong or too old."),
        (status = 404, description = "There is no such webhook."),
        (status = "default", description = "The operation's reply, or a problem.", body = Content, content_type = "*/*"),
    ))]
async fn take_webhook(State(api): Unauthenticated, Path(name): Path, request: Request) -> Result<Response> {
    let unknown = || Problem::not_found(format!("there is no webhook named {:?}", excerpt(&name)));
    let webhook = api.auth.webhook(&name).ok_or_else(unknown)?;
    let refuse = |cause| Problem::new(StatusCode::UNAUTHORIZED, cause);
    let now = baton_runtime::clock::since_1970().as_secs();
    webhook.check_headers(request.headers(), now).map_err(refuse)?;
    let payload = Payload::read(request, api.options.max_body_bytes, api.runtime.budget()).await?;
    let headers = &payload.headers;
    offload_if_large(payload.bytes.len(), || webhook.check_signature(headers, &payload.bytes)).map_err(refuse)?;

    let mut message = Outgoing::new(payload.value()?);
    // No token's name has a colon.
    message.fields.sender = Some(format!("webhook:{name}"));
    message.fields.kind = webhook.kind(headers).map(String::from);
    message.fields.http = shared_headers(headers);
    message.fields.http.retain(|name, _| name != webhook.signature_header.as_str() && name != SHA1_SIGNATURE);
    let idempotency_key = webhook.id(headers).map(String::from);
    match webhook.target.clone() {
        WebhookTarget::Operation { process, operation } => {
            let request = OperationRequest { process, operation, message, by_get: false, idempotency_key };
            call(&api, &Caller::ANONYMOUS, request, payload.into_share(), Wait::default()).await
        }
        WebhookTarget::Destination(to) => {
            Trace::of(headers).mark(&mut message);
            let post = Post { sends: vec![(to, message)], idempotency_key, ..Post::default() };
            let id = api.runtime.broker.post(post).await?.ids.first().map(ToString::to_string);
            Ok((StatusCode::ACCEPTED, Json(json!({ "messageId": id }))).into_response())
        }
    }
}
