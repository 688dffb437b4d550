//! Serves the console's files, which are part of the binary. They hold no data, so they need no token.
//!
//! Every other request passes through untouched, so the API's errors and SOAP's addresses stay as they are.

use axum::{
    Router,
    extract::Request,
    http::{Method, header},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
};

const PAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/web/dist/index.html"));
/// Each name has a hash of the content.
const ASSETS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The first segments of the console's addresses, as in `src/shell/routes.tsx`.
const SECTIONS: [&str; 12] = [
    "processes",
    "deploy",
    "libraries",
    "instances",
    "unmatched",
    "queues",
    "topics",
    "map",
    "endpoints",
    "schedules",
    "jobs",
    "settings",
];

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

/// Puts the console in front of `routes`.
pub fn around(routes: Router) -> Router {
    routes.layer(from_fn(async |request: Request, next: Next| match answer(&request) {
        Some(response) => response,
        None => next.run(request).await,
    }))
}

fn answer(request: &Request) -> Option<Response> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return None;
    }
    if let Some(wanted) = request.uri().path().strip_prefix("/assets/") {
        let (name, content) = ASSETS.iter().find(|(name, _)| *name == wanted)?;
        return Some(file(content, media_type(name), "public, max-age=31536000, immutable"));
    }
    is_page(request)
        .then(|| ([(header::VARY, "accept")], file(PAGE, "text/html; charset=utf-8", "no-cache")).into_response())
}

fn is_page(request: &Request) -> bool {
    let accept = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (wants_html, wants_json) = (accept.contains("text/html"), accept.contains("json"));
    // A SOAP service may be at any path, such as /processes/Order.
    let query = request.uri().query().and_then(|query| query.split(['=', '&']).next()).unwrap_or_default();
    if (wants_json && !wants_html) || query.eq_ignore_ascii_case("wsdl") || query.eq_ignore_ascii_case("xsd") {
        return false;
    }
    let mut segments = request.uri().path().trim_end_matches('/').split('/').skip(1);
    match (segments.next(), segments.next(), segments.next()) {
        (None, ..) | (Some("processes" | "instances" | "queues"), Some(_), None) => true,
        // A script that asks for a list has forgotten /api/v1, and the API tells it so.
        (Some(section), _, None) => wants_html && SECTIONS.contains(&section),
        _ => false,
    }
}

fn file(content: &'static [u8], media_type: &'static str, caching: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, content).into_response()
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        Some("txt") => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    }
}
