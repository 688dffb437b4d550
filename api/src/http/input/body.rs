//! Request bodies, read whole, never past the limit, and within the memory budget.

use std::{borrow::Cow, sync::Arc};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, MatchedPath, Request},
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use baton_model::{
    Value,
    value::{self, Format, View},
};
use baton_runtime::memory::{Budget, Share};
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;

use crate::http::{
    Context, offload_if_large,
    problem::{Problem, Result, excerpt, unknown},
};
use crate::listener::{ReadTimeout, Transport};

const DEPLOYMENTS: &str = "/api/v1/deployments";

pub struct Payload {
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// Others wait for it, so whoever waits for a reply gives it up first.
    pub share: Share,
}

/// A body that has been read already, with its share.
#[derive(Clone)]
struct Admitted(Bytes, Arc<Share>);

impl Payload {
    pub async fn read(request: Request, limit: usize, budget: &Budget) -> Result<Self> {
        let (mut head, mut body) = request.into_parts();
        let headers = head.headers;
        if let Some(Admitted(bytes, share)) = head.extensions.remove() {
            let share = Arc::into_inner(share).unwrap_or_else(|| budget.small.empty_share());
            return Ok(Self { headers, bytes, share });
        }
        if let Some(coding) = headers.get(header::CONTENT_ENCODING).filter(|coding| *coding != "identity") {
            let detail = format!("expected a body that is not compressed, found the Content-Encoding {coding:?}");
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
        }
        let declared = body.size_hint().lower();
        if declared > limit as u64 {
            return Err(too_large(limit, &declared.to_string()));
        }
        let mut arrival = budget.arrival(declared as usize);
        let mut read_timeout =
            head.extensions.get().map(|transport: &Transport| ReadTimeout::new(transport.timeouts.read));
        while let Some(chunk) = next_chunk(&mut body, read_timeout.as_ref()).await? {
            if arrival.length() + chunk.len() > limit {
                return Err(too_large(limit, "more"));
            }
            arrival.push(&chunk).await.map_err(lost)?;
            read_timeout.iter_mut().for_each(|read_timeout| read_timeout.count(chunk.len()));
        }
        // A deployment keeps its share for as long as it compiles, which no message is to wait for.
        let is_deployment = head.extensions.get().is_some_and(|it: &MatchedPath| it.as_str().starts_with(DEPLOYMENTS));
        let pool = if is_deployment && arrival.is_large() { &budget.deployments } else { budget.for_message(&arrival) };
        let (bytes, share) = arrival.admit(pool).await.map_err(lost)?;
        Ok(Self { headers, bytes: bytes.into(), share })
    }

    /// A request from which it can be read again.
    pub fn into_request(self, mut head: Parts) -> Request {
        head.extensions.insert(Admitted(self.bytes, Arc::new(self.share)));
        Request::from_parts(head, Body::empty())
    }

    /// Drops the rest of it.
    pub fn into_share(self) -> Share {
        self.share
    }

    pub fn content_type(&self) -> Option<Cow<'_, str>> {
        self.headers.get(header::CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The body as a message's, checked against its content type.
    pub fn value(&self) -> Result<Value> {
        Ok(offload_if_large(self.bytes.len(), || Value::received(self.content_type().as_deref(), self.bytes.clone()))?)
    }

    /// The body as a JSON object, whatever its content type. An empty one has no fields.
    pub fn object<T: DeserializeOwned>(&self) -> Result<T> {
        offload_if_large(self.bytes.len(), || self.parse_object())
    }

    fn parse_object<T: DeserializeOwned>(&self) -> Result<T> {
        let content_type = self.content_type().filter(|name| Format::of(name) == Format::Json);
        let bytes = if self.bytes.is_empty() { Bytes::from_static(b"{}") } else { self.bytes.clone() };
        let view = Value::received(Some(content_type.as_deref().unwrap_or(value::JSON)), bytes)?.view();
        let json = match &view {
            View::Json(json) => json.get(),
            View::Bytes(_) => "bytes",
        };
        if !json.starts_with('{') {
            return Err(Problem::bad_request(format!("expected a JSON object as the body, found {}", excerpt(json))));
        }
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            let place = if error.path().iter().len() == 0 { String::new() } else { format!(" at `{}`", error.path()) };
            Problem::bad_request(format!("in the body{}: {}", excerpt(&place), reword(&error.inner().to_string())))
        })
    }
}

async fn next_chunk(body: &mut Body, read_timeout: Option<&ReadTimeout>) -> Result<Option<Bytes>> {
    if body.is_end_stream() {
        return Ok(None);
    }
    let late = |cause| Problem::new(StatusCode::REQUEST_TIMEOUT, format!("expected the rest of the body, {cause}"));
    let frame = match read_timeout {
        Some(read_timeout) => read_timeout.wait(body.frame()).await.map_err(late)?,
        None => body.frame().await,
    };
    let frame = frame.transpose().map_err(|error| Problem::bad_request(format!("the body broke off: {error}")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn lost(error: std::io::Error) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("the body was lost, since {error}; try again shortly"))
}

fn too_large(limit: usize, found: &str) -> Problem {
    let detail = format!("expected a body within the limit of {limit} bytes (--max-body), found {found}");
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

/// Serde gives an unknown name and the known ones only as text, each between backticks.
fn reword(error: &str) -> String {
    let error = error.rsplit_once(" at line ").map_or(error, |(message, _)| message);
    let name = [("unknown field `", "field"), ("unknown variant `", "value")].into_iter().find_map(|(start, kind)| {
        let (found, known) = error.strip_prefix(start)?.rsplit_once("`, expected ")?;
        Some(unknown(kind, found, &Vec::from_iter(known.split('`').skip(1).step_by(2))))
    });
    name.unwrap_or_else(|| match (error.strip_prefix("missing field "), error.strip_prefix("invalid ")) {
        (Some(field), _) => format!("expected the field {field}, found none"),
        (_, Some(rest)) => match rest.split_once(": ").and_then(|(_, rest)| rest.rsplit_once(", expected ")) {
            Some((found, expected)) => format!("expected {}, found {}", plain(expected), excerpt(found)),
            None => error.to_owned(),
        },
        _ => error.to_owned(),
    })
}

fn plain(rust_type: &str) -> &str {
    match rust_type {
        "u8" | "u32" | "u64" => "a whole number that is in range",
        "f64" => "a number",
        "a sequence" => "an array",
        "a map" => "an object",
        other if other.starts_with("struct ") => "an object",
        other => other,
    }
}

impl FromRequest<Arc<Context>> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Context>) -> Result<Self> {
        Self::read(request, api.options.max_body_bytes, api.runtime.budget()).await
    }
}

pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Context>> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Context>) -> Result<Self> {
        Payload::from_request(request, api).await?.object().map(Self)
    }
}
