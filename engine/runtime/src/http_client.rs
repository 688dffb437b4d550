//! The HTTP clients that calls are made with, and which of them may use a proxy or an idle connection.

use std::{cell::Cell, error::Error as _, io, net::IpAddr, sync::OnceLock};

use baton_core::{Result, credentials::install_tls_provider};
use reqwest::{Client, ClientBuilder, Request, Response, redirect};
use rustls::{AlertDescription, ClientConfig};
use tower::util::MapRequestLayer;
use url::{Host, Url};

tokio::task_local! {
    /// The request that this task is sending has begun a connection of its own.
    static HAS_CONNECTED: Cell<bool>;
}

pub fn client_builder() -> ClientBuilder {
    install_tls_provider();
    // A redirect would turn a POST into a GET, or take its credentials elsewhere, so the process gets a fault.
    let builder = Client::builder().redirect(redirect::Policy::none());
    builder.user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
}

/// Whether a request may go through a proxy that the environment names. To a proxy, loopback is another machine, and
/// without TLS it reads all that it passes on.
pub fn may_use_proxy(url: &Url, has_credentials: bool) -> bool {
    let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => is_local(address.into()),
        Some(Host::Ipv6(address)) => is_local(address.into()),
        None => false,
    };
    let has_credentials = has_credentials || !url.username().is_empty() || url.password().is_some();
    !is_loopback && (url.scheme() == "https" || !has_credentials)
}

/// How a request travels.
#[derive(Clone, Copy)]
pub struct Way {
    pub may_use_proxy: bool,
    /// It may be sent over a connection that an earlier request has left open.
    pub may_reuse: bool,
}

/// One for each [`Way`], built when it is first needed. So a machine without usable root certificates can still run
/// processes that make no calls.
#[derive(Default)]
pub struct Clients {
    tls: Option<ClientConfig>,
    built: [[OnceLock<Result<Client, String>>; 2]; 2],
}

pub enum SendError {
    NotSent(String),
    /// The partner may have had the request.
    InDoubt(String),
}

impl Clients {
    pub fn new(tls: Option<ClientConfig>) -> Self {
        Self { tls, ..Self::default() }
    }

    pub fn get(&self, way: Way) -> Result<&Client, String> {
        let build = || {
            let mut builder = client_builder().connector_layer(MapRequestLayer::new(note_connecting));
            if let Some(tls) = &self.tls {
                builder = builder.tls_backend_preconfigured(tls.clone());
            }
            if !way.may_use_proxy {
                builder = builder.no_proxy();
            }
            if !way.may_reuse {
                builder = builder.pool_max_idle_per_host(0);
            }
            builder.build().map_err(explain)
        };
        self.built[usize::from(way.may_use_proxy)][usize::from(way.may_reuse)]
            .get_or_init(build)
            .as_ref()
            .map_err(Clone::clone)
    }

    /// A partner may close an idle connection just as a request sets out on it. That request is sent once more, over a
    /// new connection.
    pub async fn send(&self, way: Way, request: Request) -> Result<Response, SendError> {
        let (client, again) = (self.get(way).map_err(SendError::NotSent)?, request.try_clone());
        let first = async { (client.execute(request).await, HAS_CONNECTED.with(Cell::get)) };
        match (HAS_CONNECTED.scope(Cell::new(false), first).await, again) {
            ((Err(error), false), Some(again)) if way.may_reuse && was_closed(&error) => {
                let client = self.get(Way { may_reuse: false, ..way }).map_err(SendError::InDoubt)?;
                client.execute(again).await.map_err(|error| SendError::InDoubt(explain(error)))
            }
            ((Err(error), _), _) if error.is_connect() || error.is_builder() || refuses_certificate(&error) => {
                Err(SendError::NotSent(explain(error)))
            }
            ((answer, _), _) => answer.map_err(|error| SendError::InDoubt(explain(error))),
        }
    }
}

fn note_connecting<Address>(address: Address) -> Address {
    HAS_CONNECTED.try_with(|has_connected| has_connected.set(true)).ok();
    address
}

fn was_closed(error: &reqwest::Error) -> bool {
    let is_closed = |error: &hyper::Error| error.is_incomplete_message() || error.is_canceled() || error.is_closed();
    causes(error).any(|cause| cause.is::<io::Error>() || cause.downcast_ref().is_some_and(is_closed))
}

/// In TLS 1.3 a server says so only after the client has taken the connection for made.
fn refuses_certificate(error: &reqwest::Error) -> bool {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    let mut inner = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref());
    inner.any(|cause| {
        matches!(
            cause.downcast_ref::<rustls::Error>(),
            Some(rustls::Error::AlertReceived(
                BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA
            ))
        )
    })
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}

/// The whole chain of causes, as the outermost says only that a request failed. A URL may hold a secret.
pub fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    causes(&error).fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_gets_neither_loopback_nor_credentials_that_it_could_read() {
        let may = |url: &str, has_credentials| may_use_proxy(&url.parse().unwrap(), has_credentials);
        for url in ["http://localhost", "https://a.localhost.", "http://127.9.9.9", "http://[::ffff:127.0.0.1]"] {
            assert!(!may(url, false), "{url}");
        }
        assert!(!may("http://a.test", true) && !may("http://me:pw@a.test", false));
        assert!(may("https://a.test", true) && may("http://a.test", false) && may("http://localhost.test", false));
    }
}
