//! Where a connection comes from: from this machine or another, straight or through a proxy.

use std::net::IpAddr;

use axum::http::{HeaderMap, header, uri::Authority};

const PROXY_HEADERS: [&str; 3] = ["via", "cdn-loop", "x-envoy-external-address"];
/// Each kind of proxy has its own names, and they have one of these in them.
const PROXY_WORDS: [&str; 4] = ["forwarded", "client-ip", "real-ip", "connecting-ip"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    /// From an address beyond loopback.
    pub is_remote: bool,
    /// From an address beyond loopback, without TLS.
    pub is_readable: bool,
    /// The request, or the one that opened the WebSocket, was not made straight to loopback.
    pub is_proxied: bool,
}

impl Peer {
    pub fn of_connection(client: IpAddr, is_tls: bool) -> Self {
        let is_remote = !client.to_canonical().is_loopback();
        Self { is_remote, is_readable: is_remote && !is_tls, is_proxied: false }
    }

    /// Of one request on the connection.
    pub fn with_headers(self, headers: &HeaderMap) -> Self {
        Self { is_proxied: has_proxy_marks(headers), ..self }
    }
}

/// It has a header that proxies add, or was addressed to something other than loopback.
fn has_proxy_marks(headers: &HeaderMap) -> bool {
    let is_mark = |name: &str| PROXY_WORDS.iter().any(|word| name.contains(word)) || PROXY_HEADERS.contains(&name);
    let names_loopback = |host: &[u8]| Authority::try_from(host).is_ok_and(|found| is_loopback(found.host()));
    headers.keys().any(|name| is_mark(name.as_str()))
        || headers.get(header::HOST).is_some_and(|host| !names_loopback(host.as_bytes()))
}

/// Of a host as a URL has it.
pub(super) fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

/// Whether a URL's host is `localhost` or a loopback address. No name is looked up.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.to_canonical().is_loopback())
}
