//! Calls and writes between the turn that decided on them and the turn that takes their result.

use baton_model::{
    CallId, HttpRequest, InstanceId, MessageId, Reach, Span, Value,
    file::{FilePath, WriteMode},
};
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Serialize, Deserialize)]
pub struct PendingCall {
    pub instance: InstanceId,
    pub id: CallId,
    pub idempotency_key: MessageId,
    pub request: HttpRequest,
    pub timeout: Span,
}

impl PendingCall {
    /// Host and port, or an endpoint's name, which is what calls are rationed by. Empty if the URL is broken.
    pub fn host(&self) -> String {
        match &self.request.reach {
            Reach::Endpoint(name) => name.to_string(),
            _ => host_of(&self.request.url).unwrap_or_default(),
        }
    }
}

pub fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

/// `None` for a request that no endpoint may make. A computed URL is one, or a message could borrow credentials.
pub fn endpoint_route(request: &HttpRequest) -> Option<String> {
    match &request.reach {
        Reach::Endpoint(name) => Some(format!("{name}/")),
        Reach::Partner => Url::parse(&request.url).ok().as_ref().map(route_of),
        Reach::Written | Reach::Computed => None,
    }
}

/// It ends in `/`, so that one is the start of another only by whole segments.
pub fn route_of(url: &Url) -> String {
    format!("{}{}/", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

#[derive(Serialize, Deserialize)]
pub struct PendingWrite {
    pub instance: InstanceId,
    pub call: CallId,
    pub path: FilePath,
    pub mode: WriteMode,
    pub body: Value,
}

/// The names among routes.
pub fn endpoint_names(routes: &[String]) -> impl Iterator<Item = &str> {
    routes.iter().filter(|route| !route.contains(':')).map(|route| route.trim_end_matches('/'))
}
