//! One request of an HTTP call, and what became of it.

use std::sync::Arc;

use baton_connector::{Call, Outcome, Secrets, http_client::explain};
use baton_model::{HttpRequest, Response, Value, credential};
use reqwest::{
    Method, Request, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue},
};

use crate::{
    answer,
    clients::{Clients, SendError, Transport},
    endpoint::Endpoint,
    oauth2::Token,
    soap,
};

/// What the requests of one attempt have in common.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub call: &'a Call,
    pub written: &'a HttpRequest,
    pub endpoint: Option<&'a Endpoint>,
    pub clients: &'a Clients,
    pub max_bytes: usize,
}

impl Exchange<'_> {
    /// The answer has no secret that this node knows. `key` is the request's idempotency key.
    pub async fn fetch(&self, url: &Url, key: &str) -> Result<Response, Outcome> {
        let tokens = self.endpoint.and_then(|endpoint| endpoint.tokens.as_ref());
        let mut used: Vec<Arc<Token>> = Vec::new();
        let answer = loop {
            let Some(tokens) = tokens else { break self.send(url, key, None).await? };
            let token = tokens.token().await.map_err(Outcome::Unreachable)?;
            let answer = self.send(url, key, Some(&token)).await?;
            used.push(token.clone());
            // A token that is refused although it is new is not to blame.
            if answer.status() != StatusCode::UNAUTHORIZED || used.len() > 1 {
                break answer;
            }
            drop(answer);
            tokens.discard(&token);
            self.pace().await?;
        };
        let recent = tokens.iter().flat_map(|tokens| tokens.recent());
        let others = Vec::from_iter(recent.filter(|token| used.iter().all(|own| !Arc::ptr_eq(own, token))));
        let is_good = answer.status().is_success();
        let secrets = (self.endpoint.iter().flat_map(|endpoint| endpoint.secrets(is_good)))
            .chain(used.iter().chain(&others).map(|token| &token.secrets))
            .chain(self.clients.proxying.proxy().map(|proxy| &proxy.secrets));
        let secrets: Vec<&Secrets> = secrets.collect();
        let response = answer::read(answer, &secrets, &self.call.answer, self.max_bytes).await?;
        if self.written.soap.is_some() || self.ws_security().is_some() { soap::checked(response) } else { Ok(response) }
    }

    fn ws_security(&self) -> Option<&soap::WsSecurity> {
        self.endpoint?.ws_security.as_ref()
    }

    /// Waits until the endpoint's `rate` allows a request after the call's first. Fails if it has been withdrawn.
    pub async fn pace(&self) -> Result<(), Outcome> {
        self.call.pace.next_request(self.endpoint.map(|endpoint| &*endpoint.common)).await
    }

    async fn send(&self, url: &Url, key: &str, token: Option<&Token>) -> Result<reqwest::Response, Outcome> {
        let has_credentials = self.endpoint.is_some_and(Endpoint::has_credentials)
            || credential::is_value(url.as_str())
            || self.written.headers.iter().any(|(name, value)| credential::is_header(name, value));
        // On a connection that turns out to be closed, nobody can tell whether the request was taken.
        let transport = self.clients.transport(url, has_credentials, !self.written.once);
        let mut request = self.request(transport, url, key).map_err(Outcome::Refused)?;
        if let Some(token) = token {
            request.headers_mut().insert(AUTHORIZATION, token.authorization.clone());
        }
        self.clients.send(transport, request).await.map_err(|error| match error {
            SendError::NotSent(cause) => Outcome::Unreachable(cause),
            SendError::InDoubt(cause) => Outcome::Interrupted(cause),
        })
    }

    fn request(&self, transport: Transport, url: &Url, key: &str) -> Result<Request, String> {
        let (method, body) = (&self.written.method, soap::body(self.written, self.ws_security(), url)?);
        let method = Method::from_bytes(method.as_bytes()).map_err(|_| format!("{method:?} is not an HTTP method"))?;
        let mut headers = headers(self.written, body.as_ref(), key)?;
        let body = body.as_ref().map(|body| body.body().1);
        // Servers answer 411 if a method that is made for a body does not say how long that is.
        if matches!(method, Method::POST | Method::PUT | Method::PATCH) && body.as_ref().is_none_or(|it| it.is_empty())
        {
            headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        let mut request = self.clients.get(transport)?.request(method, url.clone()).headers(headers);
        if let Some(endpoint) = self.endpoint {
            request = endpoint.prove(request, key, body.as_deref().unwrap_or_default());
        }
        if let Some(body) = body {
            request = request.body(body);
        }
        request.build().map_err(explain)
    }
}

fn headers(written: &HttpRequest, body: Option<&Value>, key: &str) -> Result<HeaderMap, String> {
    let parse = |name: &str, value: &str| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        header.ok_or_else(|| format!("the header {name:?} has characters that HTTP does not allow"))
    };
    let mut headers = HeaderMap::new();
    for (name, value) in &written.headers {
        let (name, value) = parse(name, value)?;
        headers.try_append(name, value).map_err(|error| error.to_string())?;
    }

    let content_type = body.map(|body| ("content-type", body.body().0));
    for (name, value) in content_type.into_iter().chain([("idempotency-key", key), ("accept-encoding", "gzip")]) {
        let (name, value) = parse(name, value)?;
        headers.try_entry(name).map_err(|error| error.to_string())?.or_insert(value);
    }
    Ok(headers)
}
