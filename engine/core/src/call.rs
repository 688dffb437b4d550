//! Connectors' calls, between the turn that decided on them and the turn that takes their result.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use baton_model::{CallId, HttpRequest, InstanceId, MessageId, Reach, Span, Target, Value, connector::EndpointName};
use serde::{Deserialize, Serialize};
use url::Url;

/// The kind of an HTTP request.
pub const HTTP: &str = EndpointName::HTTP;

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
    /// That of the instance. Format 1 does not have it.
    #[serde(default)]
    pub process: Option<Arc<str>>,
    /// Set if it is an [addressed reply](crate::addressed_reply): that message, less its body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Box<baton_model::Message>>,
}

impl PendingCall {
    pub fn http(&self) -> Option<&HttpRequest> {
        if let Target::Http(request) = &self.target { Some(request) } else { None }
    }

    /// How long its caller is waited for. One that fetches pages holds each of them to the timeout itself.
    pub fn patience(&self) -> Duration {
        let is_paged = self.http().is_some_and(|request| request.pages.is_some());
        self.timeout.filter(|_| !is_paged).map_or(Duration::MAX, |span| span.to_std())
    }

    pub fn kind(&self) -> &str {
        if let Target::Connector(request) = &self.target { &request.kind } else { HTTP }
    }

    /// Those of a connector's request.
    pub fn options(&self) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        if let Target::Connector(request) = &self.target { &request.options } else { &NONE }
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

/// The kinds and names of the endpoints among routes.
pub fn endpoint_names(routes: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let named = routes.iter().filter_map(|route| route.strip_suffix('/').filter(|rest| !rest.contains('/')));
    named.map(|route| route.split_once(':').unwrap_or((HTTP, route))).filter(|(kind, _)| *kind != "file")
}
