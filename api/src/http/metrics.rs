//! The route that Prometheus scrapes.

use axum::{extract::State, http::header, response::IntoResponse};
use baton_runtime::observe::CONTENT_TYPE;

use super::{Api, Routes};

pub fn routes() -> Routes {
    routes![get_metrics]
}

/// Get metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200, body = String,
    content_type = "text/plain", description = "Prometheus's text format. In an outage, only this node's own metrics.")))]
async fn get_metrics(State(api): Api) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], api.runtime.insight.metrics(&api.listener.connections()).await)
}
