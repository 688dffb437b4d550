//! Tells a request that a proxy has passed on from one that a program on this machine has made.

use std::net::IpAddr;

use axum::http::{HeaderMap, header, uri::Authority};

/// Besides those that start with `x-forwarded-`.
const PROXY_HEADERS: [&str; 7] =
    ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "x-envoy-external-address"];

/// It has a header that proxies add, or was addressed to something other than loopback.
pub(super) fn has_proxy_marks(headers: &HeaderMap) -> bool {
    let is_mark = |name: &str| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name);
    let names_loopback = |host: &[u8]| Authority::try_from(host).is_ok_and(|found| is_loopback(found.host()));
    headers.keys().any(|name| is_mark(name.as_str()))
        || headers.get(header::HOST).is_some_and(|host| !names_loopback(host.as_bytes()))
}

/// Of a host as a URL has it.
pub(crate) fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

/// Whether a URL's host is `localhost` or a loopback address. No name is looked up.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.to_canonical().is_loopback())
}
