//! The HTTP API. A handler reads its input, asks the runtime, and shows the result; it decides nothing itself.
//!
//! Routes and the OpenAPI document are built from one declaration on each handler, so they cannot drift apart.

#[macro_use]
pub(crate) mod handler;

pub(crate) mod access;
mod bridges;
mod broker;
mod connection;
mod cors;
mod deployments;
mod etag;
mod history;
mod idempotency;
pub(crate) mod input;
mod insight;
mod instances;
mod jobs;
mod metrics;
mod migration;
mod openapi;
pub(crate) mod operations;
mod output;
pub(crate) mod problem;
mod processes;
mod repair;
mod retention;
mod retirement;
mod scenario;
mod schedules;
mod server;
mod settings;
mod unrouted;
mod versions;
mod webhooks;

use std::{ops::ControlFlow, sync::Arc};

use axum::{
    Router,
    extract::Request,
    http::request::Parts,
    middleware::{from_fn_with_state, map_request},
    response::Response,
};
use baton_model::archive;
use baton_runtime::Runtime;
pub use connection::protocol;
use futures_util::future::BoxFuture;
pub use server::starting_router;

use crate::{auth::Auth, listener::Listener};

/// The limits that apply before a request reaches the runtime.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub max_body_bytes: usize,
    pub deployment: archive::Limits,
}

/// A protocol that is carried in HTTP, as SOAP is. It shares the API's port, guard and OpenAPI document.
pub struct Binding {
    /// How the path of each of its routes begins.
    pub(crate) prefix: &'static str,
    pub(crate) routes: fn() -> Routes,
    /// Answers a request to one of them that the guard has turned away.
    pub(crate) refuse: fn(&Parts, problem::Problem) -> Response,
    /// Answers a request whose path is no route's, or passes it on. It has a caller, or else [`access::Refused`].
    pub(crate) fallback: fn(&Context, Request) -> BoxFuture<'_, ControlFlow<Response, Request>>,
}

pub(crate) struct Context {
    pub runtime: Runtime,
    listener: Listener,
    auth: Auth,
    pub options: Options,
    bindings: &'static [Binding],
    document: utoipa::openapi::OpenApi,
    covered: idempotency::Covered,
}

pub(crate) type Api = axum::extract::State<Arc<Context>>;
pub(crate) type Routes = utoipa_axum::router::OpenApiRouter<Arc<Context>>;

/// Every route. It needs Tokio's multi-threaded executor, and to be served as a [`protocol`].
pub fn router(
    runtime: Runtime,
    listener: Listener,
    auth: Auth,
    options: Options,
    bindings: &'static [Binding],
) -> Router {
    let (router, mut document) = routes(bindings).split_for_parts();
    let covered = idempotency::declare(&mut document);
    let context = Arc::new(Context {
        runtime,
        listener,
        auth,
        options,
        bindings,
        document: openapi::complete(document),
        covered,
    });
    let router = router.method_not_allowed_fallback(unrouted::wrong_method).fallback(unrouted::other_path);
    let mut router = router.layer(from_fn_with_state(context.clone(), access::guard));
    if !context.auth.sites().origins.is_empty() {
        router = router.layer(from_fn_with_state(context.clone(), cors::share));
    }
    router.layer(map_request(input::discard_unread)).with_state(context)
}

/// What `/openapi.json` serves.
pub fn openapi_document(bindings: &[Binding]) -> impl serde::Serialize {
    let mut document = routes(bindings).into_openapi();
    idempotency::declare(&mut document);
    openapi::complete(document)
}

fn routes(bindings: &[Binding]) -> Routes {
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
    let own = Routes::new()
        .nest(PREFIX, versioned)
        .merge(webhooks::routes())
        .merge(server::routes())
        .merge(metrics::routes());
    bindings.iter().fold(own, |routes, binding| routes.merge((binding.routes)()))
}

const PREFIX: &str = "/api/v1";

/// Runs work whose cost grows with `bytes`. If they are many, this thread's other tasks move to another first.
pub(crate) fn offload_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    const SMALL: usize = 32 << 10;
    if bytes <= SMALL { work() } else { tokio::task::block_in_place(work) }
}
