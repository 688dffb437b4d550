//! The secrets that a request shows: a token in `Authorization`, or a session in a cookie.

use std::borrow::Cow;

use axum::http::{HeaderMap, header};
use base64::{Engine, engine::general_purpose::STANDARD};

pub const COOKIE: &str = "baton_session";

/// A header that cannot be read gives an empty token, which is wrong like any other.
pub fn token(headers: &HeaderMap) -> Option<Cow<'_, str>> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().unwrap_or_default();
    let (scheme, rest) = value.split_once(' ').unwrap_or_default();
    let password = || {
        let pair = String::from_utf8(STANDARD.decode(rest.trim()).ok()?).ok()?;
        Some(pair.rsplit_once(':')?.1.to_owned())
    };
    Some(match scheme {
        _ if scheme.eq_ignore_ascii_case("bearer") => rest.trim().into(),
        _ if scheme.eq_ignore_ascii_case("basic") => password().unwrap_or_default().into(),
        _ => "".into(),
    })
}

/// The token, or else the session.
pub fn secret(headers: &HeaderMap) -> Option<String> {
    token(headers).map(Cow::into_owned).or_else(|| session(headers).map(String::from))
}

pub fn session(headers: &HeaderMap) -> Option<&str> {
    // As bytes, because another program on this host may have set a cookie that is not text.
    let cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut cookies = cookies.filter_map(|cookie| str::from_utf8(cookie).ok());
    cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}
