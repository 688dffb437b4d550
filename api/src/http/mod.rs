//! The HTTP API. A handler reads its input, asks the runtime, and shows the result; it decides nothing itself.
//!
//! Routes and the OpenAPI document are built from one declaration on each handler, so they cannot drift apart.

mod access;
mod bridges;
mod broker;
mod deployments;
mod etag;
mod history;
mod idempotency;
mod input;
mod insight;
mod instances;
mod jobs;
mod metrics;
mod migration;
mod openapi;
mod operations;
mod output;
mod problem;
mod processes;
mod repair;
mod retention;
mod retirement;
mod scenario;
mod schedules;
mod server;
mod settings;
mod soap;
mod unrouted;
mod versions;
mod webhooks;

use std::sync::Arc;

use axum::{
    Router,
    middleware::{from_fn_with_state, map_request},
};
use baton_model::archive;
use baton_runtime::Runtime;
pub use server::{refusing_router, starting_router};

use crate::{door::Door, gate::Gate};

/// The limits that apply before a request reaches the runtime.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub max_body_bytes: usize,
    pub deployment: archive::Limits,
}

struct Context {
    runtime: Runtime,
    door: Door,
    gate: Gate,
    options: Options,
    document: utoipa::openapi::OpenApi,
    covered: idempotency::Covered,
}

type Api = axum::extract::State<Arc<Context>>;
type Routes = utoipa_axum::router::OpenApiRouter<Arc<Context>>;

/// Every route. It needs Tokio's multi-threaded executor, and to be served by [`Door::serve_http`].
pub fn router(runtime: Runtime, door: Door, gate: Gate, options: Options) -> Router {
    let (router, mut document) = routes().split_for_parts();
    let covered = idempotency::declare(&mut document);
    let context = Arc::new(Context { runtime, door, gate, options, document: openapi::complete(document), covered });
    let router = router.method_not_allowed_fallback(unrouted::wrong_method).fallback(unrouted::other_path);
    let router = router.layer(from_fn_with_state(context.clone(), access::guard));
    router.layer(map_request(input::linger)).with_state(context)
}

/// What `/openapi.json` serves.
pub fn openapi_document() -> impl serde::Serialize {
    let mut document = routes().into_openapi();
    idempotency::declare(&mut document);
    openapi::complete(document)
}

fn routes() -> Routes {
    let versioned = deployments::routes()
        .merge(access::routes())
        .merge(processes::routes())
        .merge(versions::routes())
        .merge(operations::routes())
        .merge(instances::routes())
        .merge(history::routes())
        .merge(scenario::routes())
        .merge(schedules::routes())
        .merge(settings::routes())
        .merge(bridges::routes())
        .merge(insight::routes())
        .merge(repair::routes())
        .merge(migration::routes())
        .merge(jobs::routes())
        .merge(retention::routes())
        .merge(retirement::routes())
        .merge(broker::routes());
    Routes::new()
        .nest(PREFIX, versioned)
        .merge(soap::routes())
        .merge(webhooks::routes())
        .merge(server::routes())
        .merge(metrics::routes())
}

const PREFIX: &str = "/api/v1";

/// Runs work whose cost grows with `bytes`. If they are many, this thread's other tasks move to another first.
fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    const SMALL: usize = 32 << 10;
    if bytes <= SMALL { work() } else { tokio::task::block_in_place(work) }
}
