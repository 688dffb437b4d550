//! `Idempotency-Key` on every route that changes something.
//!
//! A route that sends messages takes the key itself, since its turn records it. Every other one is run by [`honour`],
//! and needs no code of its own.

use std::sync::Arc;

use axum::{
    body::{Body, to_bytes},
    extract::{FromRequestParts, MatchedPath, Request},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use baton_runtime::{
    access::Caller,
    idempotency::{Ending, KeyedRequest, Outcome},
};
use bytes::Bytes;
use utoipa::{
    IntoParams,
    openapi::{OpenApi, RefOr},
};

use super::{
    Context, PREFIX,
    input::{IdempotencyKey, Payload},
    offload_if_large,
    openapi::{operations, takes_key},
    output,
    problem::{self, Problem, Result},
};

/// The routes that [`honour`] runs, each with its path as the router has it.
pub type Covered = Vec<(Method, String)>;

/// Adds the header to each route that changes something and does not take it itself, and says which those are.
///
/// Signing in or out twice is harmless, and is open to callers who may not make the server store anything.
pub fn declare(document: &mut OpenApi) -> Covered {
    let mut covered = Covered::new();
    for (path, method, operation) in operations(&mut document.paths) {
        let changes = method != Method::GET && path.strip_prefix(PREFIX).is_some_and(|route| route != "/session");
        if changes && !takes_key(operation) {
            let key = IdempotencyKey::into_params(|| None).into_iter().map(RefOr::T);
            operation.parameters.get_or_insert_default().extend(key);
            covered.push((method, path.to_owned()));
        }
    }
    covered
}

/// Runs the request's handler, unless its key has been used. `secret` finds what the caller showed to say who it is.
pub async fn honour(
    api: &Arc<Context>,
    request: Request,
    next: Next,
    secret: fn(&HeaderMap) -> Option<String>,
) -> Response {
    let is_covered = |route: &MatchedPath| {
        api.covered.iter().any(|(method, path)| method == request.method() && path == route.as_str())
    };
    if !request.headers().contains_key("idempotency-key") || !request.extensions().get().is_some_and(is_covered) {
        return next.run(request).await;
    }
    let secret = secret(request.headers());
    // A task of its own keeps the answer for a caller who has hung up.
    let outcome = tokio::spawn(once(api.clone(), request, next, secret)).await;
    outcome.unwrap_or_else(|error| Err(broken(error))).into_response()
}

async fn once(api: Arc<Context>, request: Request, next: Next, secret: Option<String>) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let key = IdempotencyKey::from_request_parts(&mut head, &()).await?.0.unwrap_or_default();
    let request = Request::from_parts(head.clone(), body);
    let payload = Payload::read(request, api.options.max_body_bytes, api.runtime.budget()).await?;
    let bytes = &payload.bytes;
    let caller = head.extensions.get::<Caller>().and_then(Caller::name);
    let place = [head.method.as_str(), head.uri.path(), caller.unwrap_or_default()];
    let secret = secret.as_deref().filter(|_| caller.is_some());
    let keyed =
        offload_if_large(bytes.len(), || KeyedRequest::new(&key, &place, content(head.uri.query(), bytes), secret));
    let handle = async { ending(next.run(payload.into_request(head)).await).await };
    match api.runtime.idempotency.once(keyed, handle).await? {
        Outcome::Handled(response) => Ok(response),
        Outcome::Repeated(answer) => decode(answer.into()).ok_or_else(|| broken("its stored answer cannot be read")),
        Outcome::UnderWay => {
            let detail = "the first request with this Idempotency-Key is still being handled; repeat it shortly";
            Ok(([(header::RETRY_AFTER, "1")], Problem::new(StatusCode::CONFLICT, detail)).into_response())
        }
    }
}

/// What makes two requests the same: the query in any order and less `wait`, and the body. A multipart form's
/// boundary is left out, since a client draws a new one for each try.
fn content<'a>(query: Option<&'a str>, body: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let parameters = query.unwrap_or_default().split('&').filter(|one| !one.is_empty() && !one.starts_with("wait="));
    let mut parameters: Vec<&[u8]> = parameters.map(str::as_bytes).collect();
    parameters.sort_unstable();
    let lines = body.split(|byte| *byte == b'\n');
    let first = lines.clone().map(<[u8]>::trim_ascii).find(|line| !line.is_empty());
    let boundary = first.filter(|line| line.starts_with(b"--") && body.windows(20).any(is_disposition));
    let lines = lines.map(move |line| boundary.and_then(|boundary| line.strip_prefix(boundary)).unwrap_or(line));
    parameters.into_iter().chain([&b""[..]]).chain(lines)
}

fn is_disposition(text: &[u8]) -> bool {
    text.eq_ignore_ascii_case(b"content-disposition:")
}

async fn ending(response: Response) -> (Response, Ending) {
    // A worker's fault is an answer, and a 504 says that a request was sent.
    match response.status().as_u16() {
        400..500 if !response.headers().contains_key(output::FAULT) => return (response, Ending::Refused),
        500..504 => return (response, Ending::Failed),
        _ => {}
    }
    let (head, body) = response.into_parts();
    let body = match to_bytes(body, usize::MAX).await {
        Ok(body) => body,
        Err(error) => return (broken(error).into_response(), Ending::Failed),
    };
    let answer = encode(head.status, &head.headers, &body);
    let holds_secret = head.headers.get(header::CACHE_CONTROL).is_some_and(|value| value == "no-store");
    let ending = if holds_secret { Ending::Confided(answer) } else { Ending::Answered(answer) };
    (Response::from_parts(head, body.into()), ending)
}

/// The status, a line for each header's name and one for its value, an empty line, and the body.
fn encode(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Vec<u8> {
    let mut lines = vec![status.as_str().as_bytes()];
    lines.extend(headers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]));
    lines.extend([&b""[..], body]);
    lines.join(&b'\n')
}

fn decode(mut answer: Bytes) -> Option<Response> {
    let mut line = || {
        let end = answer.iter().position(|byte| *byte == b'\n')?;
        Some(answer.split_to(end + 1).slice(..end))
    };
    let (status, mut headers) = (StatusCode::from_bytes(&line()?).ok()?, HeaderMap::new());
    while let Some(name) = line().filter(|name| !name.is_empty()) {
        headers.append(HeaderName::from_bytes(&name).ok()?, HeaderValue::from_bytes(&line()?).ok()?);
    }
    let mut response = Response::new(Body::from(answer));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Some(response)
}

fn broken(cause: impl std::fmt::Display) -> Problem {
    tracing::error!("A request with an Idempotency-Key failed: {cause}");
    Problem::new(problem::status(500), format!("the request failed: {cause}"))
}
