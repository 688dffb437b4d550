//! Lets the pages of an allowed origin read the API's answers. Requests from any other get no CORS headers.

use std::time::Duration;

use axum::{
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::Next,
    response::Response,
};
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, Any, Cors};
use tower_service::Service;

use super::Unauthenticated;
use crate::auth::PageOrigin;

pub async fn share(State(api): Unauthenticated, request: Request, next: Next) -> Response {
    if !matches!(api.auth.sites().check_origin(request.headers()), Ok(PageOrigin::Listed | PageOrigin::Any)) {
        return next.run(request).await;
    }
    let is_preflight = request.method() == Method::OPTIONS;
    let mut cors = Cors::new(next)
        .allow_origin(AllowOrigin::mirror_request())
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Any)
        .max_age(Duration::from_secs(600));
    let Ok(mut response) = cors.call(request).await;
    if is_preflight {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}
