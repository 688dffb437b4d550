//! Connectors' calls, between the turn that decided on them and the turn that takes their result.

use baton_model::{CallId, HttpRequest, InstanceId, MessageId, Reach, Span, Target, Value};
use serde::{Deserialize, Serialize};
use url::Url;

/// The kind of an HTTP request.
pub const HTTP: &str = "http";

#[derive(Serialize, Deserialize)]
pub struct PendingCall {
    pub instance: InstanceId,
    pub id: CallId,
    /// The same on every attempt, until the request is corrected.
    pub idempotency_key: MessageId,
    /// It is an external one.
    pub target: Target,
    /// An HTTP request has its own.
    #[serde(default)]
    pub body: Option<Value>,
    #[serde(default)]
    pub timeout: Option<Span>,
}

impl PendingCall {
    pub fn http(&self) -> Option<&HttpRequest> {
        if let Target::Http(request) = &self.target { Some(request) } else { None }
    }

    pub fn kind(&self) -> &str {
        if let Target::Connector(request) = &self.target { &request.kind } else { HTTP }
    }

    pub fn body(&self) -> Option<&Value> {
        self.http().map_or(&self.body, |request| &request.body).as_ref()
    }

    /// What calls are rationed by: an endpoint's name, a host and port, or else the route. Empty if a URL is broken.
    pub fn peer(&self) -> String {
        match self.http() {
            Some(HttpRequest { reach: Reach::Endpoint(name), .. }) => name.to_string(),
            Some(request) => host_of(&request.url).unwrap_or_default(),
            None => self.route().unwrap_or_default(),
        }
    }

    /// `None` for a request that no endpoint may make. A computed URL is one, or a message could borrow credentials.
    pub fn route(&self) -> Option<String> {
        match &self.target {
            Target::Connector(request) => Some(request.route.clone()),
            Target::Http(HttpRequest { reach: Reach::Endpoint(name), .. }) => Some(format!("{name}/")),
            Target::Http(HttpRequest { reach: Reach::Partner, url, .. }) => Url::parse(url).ok().as_ref().map(route_of),
            _ => None,
        }
    }
}

pub fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

/// It ends in `/`, so that one is the start of another only by whole segments.
pub fn route_of(url: &Url) -> String {
    format!("{}{}/", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

/// The names among routes.
pub fn endpoint_names(routes: &[String]) -> impl Iterator<Item = &str> {
    routes.iter().filter(|route| !route.contains(':')).map(|route| route.trim_end_matches('/'))
}
