//! Keeps other sites' pages from using a browser's way to the server.
//!
//! A page can send a request anywhere, which `Origin` gives away. It can also point its own host name at loopback, so
//! that it counts as the server's page, which `Host` gives away.

use axum::http::{HeaderMap, HeaderValue, Uri, header, uri::Authority};

use super::peer::{address, is_loopback};

const ANY: &str = "*";

#[derive(Default)]
pub struct Sites {
    /// As [`Self::origin`] gives them.
    pub origins: Vec<String>,
    /// As [`Self::host`] gives them.
    pub hosts: Vec<String>,
    /// The server listens beyond loopback, so any IP address may be its own.
    pub is_exposed: bool,
}

/// Whose page made a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageOrigin {
    /// The server's, or none.
    Own,
    Listed,
    /// Allowed only by `*`, which is not enough to use a cookie.
    Any,
}

impl Sites {
    /// Reads a setting, and writes it as a browser would.
    pub fn origin(text: &str) -> Result<String, &'static str> {
        let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
        let default_port = if text.starts_with("https:") { ":443" } else { ":80" };
        match authority_of(&text) {
            None if text != ANY => Err("expected an origin such as https://shop.example, without a path, or *"),
            _ => Ok(text.strip_suffix(default_port).unwrap_or(&text).to_owned()),
        }
    }

    /// Reads a setting.
    pub fn host(text: &str) -> Result<String, &'static str> {
        let text = text.trim().to_ascii_lowercase();
        if text == ANY || (!text.contains('*') && text.parse::<Authority>().is_ok_and(|found| found.host() == text)) {
            return Ok(text);
        }
        Err("expected a host name such as baton.example, without a scheme or port, or *")
    }

    /// For a request that has no token to show that it was meant for this server.
    pub(crate) fn check_host(&self, headers: &HeaderMap) -> Result<(), String> {
        let Some(found) = headers.get(header::HOST) else { return Ok(()) };
        let is_known = |host: &str| {
            is_loopback(host)
                || (self.is_exposed && address(host).is_some())
                || self.hosts.iter().any(|allowed| allowed == ANY || allowed.eq_ignore_ascii_case(host))
        };
        if own_authority(headers).is_some_and(|authority| is_known(authority.host())) {
            return Ok(());
        }
        Err(format!("expected this machine as the Host, found {}; allow a name with --server-name", shown(found)))
    }

    pub(crate) fn check_origin(&self, headers: &HeaderMap) -> Result<PageOrigin, String> {
        let Some(origin) = headers.get(header::ORIGIN) else {
            // A link or an image has no `Origin`, and a GET may call an operation.
            return match headers.get("sec-fetch-site").map(HeaderValue::as_bytes) {
                Some(b"cross-site" | b"same-site") => {
                    Err("expected a request from the server's own pages, found one from another site".to_owned())
                }
                _ => Ok(PageOrigin::Own),
            };
        };
        let text = origin.to_str().unwrap_or_default();
        // A proxy may have replaced `Host`.
        let is_proxy = |page: &Authority| self.hosts.iter().any(|host| host.eq_ignore_ascii_case(page.as_str()));
        if authority_of(text).is_some_and(|page| is_proxy(&page) || Some(page) == own_authority(headers)) {
            Ok(PageOrigin::Own)
        } else if self.origins.iter().any(|allowed| allowed != ANY && allowed.eq_ignore_ascii_case(text)) {
            Ok(PageOrigin::Listed)
        } else if self.origins.iter().any(|allowed| allowed == ANY) {
            Ok(PageOrigin::Any)
        } else {
            Err(format!("expected the server's own Origin, found {}; allow it with --allow-origin", shown(origin)))
        }
    }

    /// For a WebSocket. It takes no cookie, and STOMP has a port of its own, so the page's port does not matter.
    pub(crate) fn check_origin_host(&self, headers: &HeaderMap) -> Result<(), String> {
        let page = headers.get(header::ORIGIN).and_then(|origin| authority_of(origin.to_str().ok()?));
        let is_same = |(page, own): (Authority, Authority)| {
            page.host().eq_ignore_ascii_case(own.host()) || (is_loopback(page.host()) && is_loopback(own.host()))
        };
        if page.zip(own_authority(headers)).is_some_and(is_same) {
            Ok(())
        } else {
            self.check_origin(headers).map(drop)
        }
    }
}

fn authority_of(origin: &str) -> Option<Authority> {
    let parts = origin.parse::<Uri>().ok()?.into_parts();
    let (scheme, authority) = parts.scheme.zip(parts.authority)?;
    (origin.len() == scheme.as_str().len() + "://".len() + authority.as_str().len()).then_some(authority)
}

fn own_authority(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()
}

fn shown(value: &HeaderValue) -> String {
    format!("{:?}", baton_model::excerpt(&String::from_utf8_lossy(value.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_static(value))).collect()
    }

    #[test]
    fn an_address_beyond_loopback_is_a_host_only_of_an_exposed_server() {
        let exposed = Sites { is_exposed: true, ..Sites::default() };
        for host in ["LOCALHOST:1", "127.0.0.2", "[::1]:8080"] {
            assert!(Sites::default().check_host(&headers(&[("host", host)])).is_ok(), "{host}");
        }
        assert!(Sites::default().check_host(&headers(&[("host", "192.0.2.1:80")])).is_err());
        assert!(exposed.check_host(&headers(&[("host", "192.0.2.1:80")])).is_ok());
        for host in ["localhost.example", "127.0.0.1.example", "", "a b"] {
            assert!(exposed.check_host(&headers(&[("host", host)])).is_err(), "{host}");
        }
    }

    #[test]
    fn settings_are_read_as_browsers_write_them() {
        assert_eq!(Sites::origin("HTTPS://Shop.example:443/").unwrap(), "https://shop.example");
        assert_eq!(Sites::origin("http://localhost:3000").unwrap(), "http://localhost:3000");
        for bad in ["shop.example", "https://shop.example/app", "null", ""] {
            assert!(Sites::origin(bad).is_err(), "{bad}");
        }
        for bad in ["https://shop.example", "shop.example:80", "*.example", ""] {
            assert!(Sites::host(bad).is_err(), "{bad}");
        }
    }
}
