//! One attempt of an HTTP call: its request, and what became of that.

use std::io::{self, Cursor, Read};

use baton_connector::{
    AnswerRoom, Outcome,
    http_client::{explain, may_use_proxy},
    memory::SMALL_BYTES,
};
use baton_core::PendingCall;
use baton_model::{HttpRequest, Reach, Response, Value, credential, value};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::{
    Method, Request, Url,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use crate::{
    allowed::AllowedHosts,
    clients::{Clients, SendError, Transport},
    endpoint::Endpoint,
};

pub struct Http {
    /// The longest base URL first.
    pub endpoints: Vec<Endpoint>,
    pub allowed_hosts: AllowedHosts,
    /// For the calls that belong to no endpoint.
    pub clients: Clients,
}

impl Http {
    pub async fn attempt(&self, call: &PendingCall, room: &AnswerRoom, max_body_bytes: usize) -> Outcome {
        let Some(written @ HttpRequest { url, reach, headers, once, .. }) = call.http() else {
            return Outcome::Refused("it is not an HTTP request".to_owned());
        };
        let endpoint = call
            .route()
            .and_then(|route| self.endpoints.iter().find(|one| one.routes.iter().any(|own| route.starts_with(own))));
        let parsed = || Url::parse(url).map_err(|error| format!("its URL is malformed: {error}"));
        let url = match (reach, endpoint) {
            (Reach::Endpoint(_), Some(endpoint)) => endpoint.url_of(url),
            // Worth another attempt, as the node that has it may be restarting.
            (Reach::Endpoint(name), None) => {
                let way_out = format!("add [endpoints.{name}] to the file of --config");
                return Outcome::Unreachable(format!("no running node has the endpoint `{name}`; {way_out}"));
            }
            (Reach::Computed, _) => parsed().and_then(|url| self.allowed_hosts.check(&url).map(|()| url)),
            (Reach::Written | Reach::Partner, _) => parsed(),
        };
        let url = match url {
            Ok(url) => url,
            Err(cause) => return Outcome::Refused(cause),
        };
        let has_credentials = endpoint.is_some_and(Endpoint::has_credentials)
            || credential::is_value(url.as_str())
            || headers.iter().any(|(name, value)| credential::is_header(name, value));
        // On a connection that turns out to be closed, nobody can tell whether the request was taken.
        let transport = Transport { may_use_proxy: may_use_proxy(&url, has_credentials), may_reuse: !once };
        let clients = endpoint.map_or(&self.clients, |endpoint| &endpoint.clients);
        let request = match request(clients, transport, endpoint, url, written, &call.idempotency_key.to_string()) {
            Ok(request) => request,
            Err(cause) => return Outcome::Refused(cause),
        };
        match clients.send(transport, request).await {
            Ok(answer) => read(answer, endpoint, room, max_body_bytes).await,
            Err(SendError::NotSent(cause)) => Outcome::Unreachable(cause),
            Err(SendError::InDoubt(cause)) => Outcome::Interrupted(cause),
        }
    }
}

fn request(
    clients: &Clients,
    transport: Transport,
    endpoint: Option<&Endpoint>,
    url: Url,
    written: &HttpRequest,
    key: &str,
) -> Result<Request, String> {
    let HttpRequest { method, body, .. } = written;
    let method = Method::from_bytes(method.as_bytes()).map_err(|_| format!("{method:?} is not an HTTP method"))?;
    let body = body.as_ref().map(|body| body.body().1);
    let mut headers = headers(written, key)?;
    // Servers answer 411 if a method that is made for a body does not say how long that is.
    if matches!(method, Method::POST | Method::PUT | Method::PATCH) && body.as_ref().is_none_or(|it| it.is_empty()) {
        headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
    }
    let mut request = clients.get(transport)?.request(method, url).headers(headers);
    if let Some(endpoint) = endpoint {
        request = endpoint.prove(request, key, body.as_deref().unwrap_or_default());
    }
    if let Some(body) = body {
        request = request.body(body);
    }
    request.build().map_err(explain)
}

fn headers(written: &HttpRequest, key: &str) -> Result<HeaderMap, String> {
    let parse = |name: &str, value: &str| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        header.ok_or_else(|| format!("the header {name:?} has characters that HTTP does not allow"))
    };
    let mut headers = HeaderMap::new();
    for (name, value) in &written.headers {
        let (name, value) = parse(name, value)?;
        headers.try_append(name, value).map_err(|error| error.to_string())?;
    }

    let content_type = written.body.as_ref().map(|body| ("content-type", body.body().0));
    for (name, value) in content_type.into_iter().chain([("idempotency-key", key), ("accept-encoding", "gzip")]) {
        let (name, value) = parse(name, value)?;
        headers.try_entry(name).map_err(|error| error.to_string())?.or_insert(value);
    }
    Ok(headers)
}

async fn read(
    mut answer: reqwest::Response,
    endpoint: Option<&Endpoint>,
    room: &AnswerRoom,
    max_bytes: usize,
) -> Outcome {
    let status = answer.status();
    let bytes = match receive(&mut answer, room, max_bytes).await {
        Ok(bytes) => bytes,
        Err(cause) => return Outcome::Interrupted(cause),
    };
    let bytes = match decode(bytes, answer.headers(), room, max_bytes).await {
        Ok(bytes) => bytes,
        Err(cause) if status.is_success() => return Outcome::Unreadable(cause),
        // The status says all that the call needs.
        Err(_) => Vec::new(),
    };
    let hidden = |bytes: Vec<u8>| endpoint.iter().fold(bytes, |bytes, it| it.hide_secrets(bytes, status.is_success()));
    let bytes = hidden(bytes);
    let text = |value: &HeaderValue| String::from_utf8_lossy(&hidden(value.as_bytes().into())).into_owned();
    let content_type = answer.headers().get(CONTENT_TYPE).map(text);
    // A body that belies its content type is kept as it is, and fails only the activity that reads it.
    let body = (!bytes.is_empty()).then(|| bytes::Bytes::from(bytes)).map(|bytes| {
        let checked = Value::received(content_type.as_deref(), bytes.clone());
        checked.unwrap_or_else(|_| Value::from_body(content_type.as_deref().unwrap_or(value::BYTES), bytes))
    });
    let headers = answer.headers().iter().filter(|(name, _)| **name != CONTENT_ENCODING);
    let headers = headers.map(|(name, value)| (name.to_string(), text(value))).collect();
    Outcome::Answered(Response { headers, ..Response::new(status.as_u16(), body) })
}

/// Stops once it is past the limit.
async fn receive(answer: &mut reqwest::Response, room: &AnswerRoom, max_bytes: usize) -> Result<Vec<u8>, String> {
    let mut body = room.arrival(answer.content_length().unwrap_or(0).min(max_bytes as u64) as usize);
    while body.length() <= max_bytes
        && let Some(chunk) = answer.chunk().await.map_err(explain)?
    {
        body.push(&chunk).await.map_err(|error| error.to_string())?;
    }
    room.admit(body).await.map_err(|error| error.to_string())
}

/// Undoes the answer's compression. The limit holds before and after that.
async fn decode(
    mut bytes: Vec<u8>,
    headers: &HeaderMap,
    room: &AnswerRoom,
    max_bytes: usize,
) -> Result<Vec<u8>, String> {
    let mut codings = Vec::new();
    for value in headers.get_all(CONTENT_ENCODING) {
        codings.extend(value.as_bytes().split(|it| *it == b','));
    }
    for coding in codings.into_iter().rev() {
        if bytes.is_empty() || bytes.len() > max_bytes {
            break;
        }
        let coding = String::from_utf8_lossy(coding.trim_ascii()).to_ascii_lowercase();
        let decoded = match coding.as_str() {
            "gzip" | "x-gzip" => up_to(MultiGzDecoder::new(Cursor::new(bytes)), room, max_bytes).await,
            "deflate" => up_to(ZlibDecoder::new(Cursor::new(bytes)), room, max_bytes).await,
            "br" | "zstd" | "compress" | "x-compress" => {
                return Err(format!("its answer is compressed with `{coding}`; ask for gzip in Accept-Encoding"));
            }
            // `identity`, or the name of a character set, which some servers put here.
            _ => continue,
        };
        bytes = decoded.map_err(|error| format!("its answer is not the {coding} that it claims to be: {error}"))?;
    }
    if bytes.len() > max_bytes {
        return Err(format!("its answer is larger than the limit of {max_bytes} bytes (--max-body)"));
    }
    Ok(bytes)
}

/// Stops once it is past the limit.
async fn up_to(mut decoder: impl Read, room: &AnswerRoom, max_bytes: usize) -> io::Result<Vec<u8>> {
    // Decoding may have to wait for memory, and so must hold none that others wait for.
    room.release();
    let (mut decoded, mut chunk) = (room.arrival(0), Vec::new());
    while decoded.length() <= max_bytes && decoder.by_ref().take(SMALL_BYTES as u64).read_to_end(&mut chunk)? > 0 {
        decoded.push(&chunk).await?;
        chunk.clear();
    }
    drop(decoder);
    room.admit(decoded).await
}
