//! Requests that match no route.

use std::ops::ControlFlow;

use axum::{
    extract::{MatchedPath, Request, State},
    http::{Method, StatusCode},
    response::Response,
};
use baton_model::diagnostic::nearest;

use super::{
    Context, PREFIX, Unauthenticated, openapi,
    problem::{Problem, Result, excerpt},
};

/// The router adds `Allow`.
pub async fn wrong_method(State(api): Unauthenticated, method: Method, route: MatchedPath) -> Problem {
    let item = api.document.paths.paths.get(&openapi::template(route.as_str()));
    let expected = item.map_or("another method".to_owned(), |item| openapi::methods(item).join(" or "));
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("expected {expected}, found {}", excerpt(method.as_str())))
}

/// A binding may know it.
pub async fn other_path(State(api): Unauthenticated, mut request: Request) -> Result<Response> {
    for binding in api.bindings {
        match (binding.fallback)(&api, request).await {
            ControlFlow::Break(response) => return Ok(response),
            ControlFlow::Continue(passed_on) => request = passed_on,
        }
    }
    let path = request.uri().path();
    let hint = nearest_route(&api, path).map(|route| format!("did you mean {route}?"));
    let hint = hint.as_deref().unwrap_or("/openapi.json lists them");
    Err(Problem::not_found(format!("expected the path of a route, found {:?}; {hint}", excerpt(path))))
}

/// Compares the path with each route of as many segments, filled in with the caller's own names.
fn nearest_route(api: &Context, path: &str) -> Option<String> {
    let path = path.trim_end_matches('/');
    [path.to_owned(), format!("{PREFIX}{path}")].iter().find_map(|path| {
        let routes = api.document.paths.paths.keys().filter(|it| it.split('/').count() == path.split('/').count());
        let filled = routes.map(|route| {
            let segments = route.split('/').zip(path.split('/'));
            Vec::from_iter(segments.map(|(fixed, given)| if fixed.starts_with('{') { given } else { fixed })).join("/")
        });
        let is_close = |route: &String| {
            route.split('/').zip(path.split('/')).all(|(fixed, given)| nearest(given, [fixed]).is_some())
        };
        nearest(path, Vec::from_iter(filled.filter(is_close)).iter().map(String::as_str)).map(str::to_owned)
    })
}
