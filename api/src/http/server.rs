//! What the server says of itself: where its API is, whether it is up, and its metrics.

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderValue, StatusCode, header},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::get,
};
use baton_runtime::observe::CONTENT_TYPE;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Api, PREFIX, Routes, Unauthenticated,
    problem::{Problem, Result},
};

pub fn routes() -> Routes {
    routes!["server": index, live, ready, openapi, get_metrics]
}

/// What to serve until the runtime has started.
pub fn starting_router() -> Router {
    refusing_router(StatusCode::SERVICE_UNAVAILABLE, "the server is starting; try again shortly".to_owned())
}

/// Says only that the server lives. It keeps no connection open, so none outlives the cause.
pub fn refusing_router(status: StatusCode, cause: String) -> Router {
    let refuse = move || std::future::ready(Problem::new(status, cause.clone()));
    let close = async |mut response: Response| {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        response
    };
    Router::new().route("/health/live", get(live).fallback(refuse.clone())).fallback(refuse).layer(map_response(close))
}

#[derive(Serialize, ToSchema)]
struct Index {
    name: &'static str,
    version: &'static str,
    api: &'static str,
    openapi: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Find the API
///
/// A server that has the console answers with that, unless `Accept` asks for JSON.
#[utoipa::path(get, path = "/", responses((status = 200,
    description = "Its paths, for a caller who accepts JSON. Others get the console, if the binary has it.",
    content((Index = "application/json"), (String = "text/html")))))]
async fn index() -> Json<Index> {
    Json(Index { name: "Baton", version: env!("CARGO_PKG_VERSION"), api: PREFIX, openapi: "/openapi.json" })
}

/// Check that the server runs
#[utoipa::path(get, path = "/health/live", responses((status = 200, description = "It does.", body = Health)))]
async fn live() -> Json<Health> {
    Json(Health { status: "live" })
}

/// Check that the server can take work
#[utoipa::path(get, path = "/health/ready", responses(
    (status = 200, description = "It is migrated, connected and past `--deploy`.", body = Health),
    (status = 503, description = "It is starting, stopping or cut off from PostgreSQL."),
))]
async fn ready(State(api): Unauthenticated) -> Result<Json<Health>> {
    if api.runtime.is_ready() {
        return Ok(Json(Health { status: "ready" }));
    }
    Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "PostgreSQL cannot be reached, or the server is stopping"))
}

/// Get this document
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, description = "OpenAPI 3.1.", body = Object)))]
async fn openapi(State(api): Unauthenticated) -> Response {
    Json(&api.document).into_response()
}

/// Get metrics for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String,
    content_type = "text/plain", description = "Prometheus's text format. In an outage, only this node's own metrics.")))]
async fn get_metrics(api: Api) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], api.runtime.insight.metrics(&api.listener.connections()).await)
}
