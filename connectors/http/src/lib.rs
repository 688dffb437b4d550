//! Makes the HTTP calls of `invoke`: to a URL that is written or allowed (`allowed`), or to a named `endpoint`.
//!
//! Every attempt carries the call's idempotency key, by which the partner can tell a repeat.

mod allowed;
mod answer;
mod clients;
mod config;
mod endpoint;
mod exchange;
mod link;
mod oauth2;
mod pages;
mod probe;
mod proxy;
mod soap;

use std::sync::Arc;

use baton_connector::{Call, Caller, Configuration, Connectors, Environment, Offer, Outcome, Peer, async_trait};
use baton_core::{
    Result,
    call::{HTTP, route_of},
};
use baton_model::{HttpRequest, Reach, Response};
use url::Url;

use self::{
    allowed::AllowedHosts,
    clients::Clients,
    config::EndpointConfig,
    endpoint::{Endpoint, place_of},
    exchange::Exchange,
    proxy::{ProxyConfig, Proxying},
};

pub use allowed::HostPattern;

struct Http {
    /// The longest base URL first.
    endpoints: Vec<Arc<Endpoint>>,
    allowed_hosts: AllowedHosts,
    /// For the calls that belong to no endpoint.
    clients: Clients,
}

/// If `allowed` has any hosts, they stand in place of the configuration's.
pub fn install(connectors: &mut Connectors, config: &mut Configuration, allowed: &[HostPattern]) -> Result<(), String> {
    let configured: Vec<HostPattern> = config.take("allow-hosts")?;
    let allowed_hosts = AllowedHosts(if allowed.is_empty() { configured } else { allowed.to_vec() });
    let proxy: Option<ProxyConfig> = config.take("proxy")?;
    let proxying = proxy.map(|proxy| proxy.load(Proxying::Shared)).transpose()?.unwrap_or_default();
    let mut endpoints = Vec::new();
    for (common, table) in config.take_endpoints::<EndpointConfig>(HTTP, &["http", "https"])? {
        let name = common.name.clone();
        let endpoint = table.load(common, &proxying).map_err(|cause| format!("in [endpoints.{name}]: {cause}"))?;
        endpoints.push(Arc::new(endpoint));
    }
    connectors.endpoints.extend(endpoints.iter().map(|endpoint| (endpoint.common.clone(), endpoint.clone() as _)));
    endpoints.sort_by_key(|endpoint| std::cmp::Reverse(endpoint.routes[1].len()));
    connectors.callers.push(Arc::new(Http { endpoints, allowed_hosts, clients: Clients::new(None, proxying) }));
    Ok(())
}

#[async_trait]
impl Caller for Http {
    fn offer(&self) -> Offer {
        let peer = |endpoint: &Arc<Endpoint>| Peer { routes: endpoint.routes.to_vec(), ..Peer::of(&endpoint.common) };
        let peers = self.endpoints.iter().map(peer).collect();
        Offer { kind: HTTP, task: ("calls", String::new()), peers, takes_unrouted: true, ..Offer::default() }
    }

    fn is_failure(&self, response: &Response) -> bool {
        (response.status >= 500 || response.status == 401) && !soap::is_decline(response)
    }

    fn check_computed_url(&self, url: &str, process: &str) -> Result<(), String> {
        let url = Url::parse(url).map_err(|error| format!("the URL is malformed: {error}"))?;
        self.allowed_hosts.check(&url).and_then(|()| self.check_process(&url, process))
    }

    async fn call(&self, environment: Environment, calls: &[Call]) -> Result<Vec<Option<Outcome>>> {
        let mut outcomes = Vec::new();
        for call in calls {
            let answer = self.attempt(call, environment.max_body_bytes).await.map(answer::without_credentials);
            outcomes.push(Some(answer.map_or_else(|failure| failure, Outcome::Answered)));
        }
        Ok(outcomes)
    }
}

impl Http {
    async fn attempt(&self, call: &Call, max_bytes: usize) -> Result<Response, Outcome> {
        let Some(written @ HttpRequest { url, reach, pages, .. }) = call.request.http() else {
            return Err(Outcome::Refused("it is not an HTTP request".to_owned()));
        };
        let route = call.request.route();
        let has_route = |one: &&Arc<Endpoint>| route.iter().any(|it| one.routes.iter().any(|own| it.starts_with(own)));
        let endpoint = self.endpoints.iter().find(has_route).map(|endpoint| &**endpoint);
        let check = |url: &Url| match endpoint {
            Some(endpoint) if !route_of(url).starts_with(&endpoint.routes[1]) => {
                Err("that leads out of the endpoint's URL".to_owned())
            }
            _ if matches!(reach, Reach::Endpoint(_)) => Ok(()),
            _ => self.check_process(url, call.request.process.as_deref().unwrap_or_default()),
        };
        let parsed = || Url::parse(url).map_err(|error| format!("its URL is malformed: {error}"));
        let url = match (reach, endpoint) {
            (Reach::Endpoint(_), Some(endpoint)) => endpoint.url_of(url),
            // Worth another attempt, as the node that has it may be restarting.
            (Reach::Endpoint(name), None) => {
                let way_out = format!("add [endpoints.{name}] to the file of --config");
                return Err(Outcome::Unreachable(format!("no running node has the endpoint `{name}`; {way_out}")));
            }
            (Reach::Computed, _) => parsed().and_then(|url| self.allowed_hosts.check(&url).map(|()| url)),
            (Reach::Written | Reach::Partner, _) => parsed(),
        };
        let url = url.and_then(|url| check(&url).map(|()| url)).map_err(Outcome::Refused)?;
        let clients = endpoint.map_or(&self.clients, |endpoint| &endpoint.clients);
        let exchange = Exchange { call, written, endpoint, clients, max_bytes };
        match pages {
            Some(paging) => Box::pin(pages::collect(&exchange, paging, &url, check)).await,
            None => exchange.fetch(&url, &call.request.idempotency_key.to_string()).await,
        }
    }

    /// A process that may not use an endpoint may not spell out its address either. Of the endpoints that a URL is
    /// under, the nearest decide.
    fn check_process(&self, url: &Url, process: &str) -> Result<(), String> {
        if self.endpoints.is_empty() {
            return Ok(());
        }
        let place = place_of(url);
        let above = self.endpoints.iter().filter(|endpoint| place.starts_with(&endpoint.place));
        let verdicts = above.map(|endpoint| (endpoint.place.len(), endpoint.common.check_process(process)));
        verdicts.max_by_key(|(length, verdict)| (*length, verdict.is_ok())).map_or(Ok(()), |(_, verdict)| verdict)
    }
}
