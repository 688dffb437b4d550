//! The HTTP API. A handler reads its input, asks the runtime, and shows the result; it decides nothing itself.
//!
//! Routes and the OpenAPI document are built from one declaration on each handler, so they cannot drift apart.
//! What a declaration leaves out, such as a page's description or the 404 of its path, `openapi` adds.

#[macro_use]
pub(crate) mod handler;

pub(crate) mod access;
mod bodies;
mod bridges;
mod broker;
mod caller;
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
mod libraries;
mod migration;
mod openapi;
pub(crate) mod operations;
pub(crate) mod output;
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

use axum::{Router, extract::Request, middleware::from_fn_with_state, response::Response};
use baton_model::archive;
use baton_runtime::Runtime;
pub(crate) use caller::Api;
pub use connection::protocol;
use futures_util::future::BoxFuture;
pub(crate) use handler::Routes;
pub use server::starting_router;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use self::handler::refusing_queries;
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
    /// Answers a request to one of them that the guard has turned away. It has [`access::Refused`], and its body may
    /// yet say who calls.
    pub(crate) refused: fn(&Context, Request) -> BoxFuture<'_, Response>,
    /// Answers a request whose path is no route's, or passes it on. It has a caller, or else [`access::Refused`].
    pub(crate) fallback: fn(&Context, Request) -> BoxFuture<'_, ControlFlow<Response, Request>>,
}

pub(crate) struct Context {
    pub runtime: Runtime,
    listener: Listener,
    pub auth: Auth,
    pub options: Options,
    bindings: &'static [Binding],
    document: OpenApi,
    covered: idempotency::Covered,
}

/// In place of [`Api`], where a request may have no caller.
type Unauthenticated = axum::extract::State<Arc<Context>>;

/// Every route. It needs Tokio's multi-threaded executor, and to be served as a [`protocol`].
pub fn router(
    runtime: Runtime,
    listener: Listener,
    auth: Auth,
    options: Options,
    bindings: &'static [Binding],
) -> Router {
    let (router, document, covered) = routes(bindings);
    let context = Arc::new(Context { runtime, listener, auth, options, bindings, document, covered });
    let router = router.method_not_allowed_fallback(unrouted::wrong_method).fallback(unrouted::other_path);
    let mut router = router.layer(from_fn_with_state(context.clone(), access::guard));
    if !context.auth.sites().origins.is_empty() {
        router = router.layer(from_fn_with_state(context.clone(), cors::share));
    }
    router.layer(from_fn_with_state(context.clone(), bodies::handle)).with_state(context)
}

/// What `/openapi.json` serves.
pub fn openapi_document(bindings: &[Binding]) -> impl serde::Serialize {
    routes(bindings).1
}

fn routes(bindings: &[Binding]) -> (Router<Arc<Context>>, OpenApi, idempotency::Covered) {
    let versioned = [
        access::routes(),
        bridges::routes(),
        broker::routes(),
        deployments::routes(),
        history::routes(),
        insight::routes(),
        instances::routes(),
        jobs::routes(),
        libraries::routes(),
        migration::routes(),
        operations::routes(),
        processes::routes(),
        repair::routes(),
        retention::routes(),
        retirement::routes(),
        scenario::routes(),
        schedules::routes(),
        settings::routes(),
        versions::routes(),
    ];
    let mut unversioned = [refusing_queries(webhooks::routes()), server::routes()].concat();
    unversioned.extend(bindings.iter().flat_map(|binding| (binding.routes)()));
    let join = |routes: Routes| routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes);
    let all = join(unversioned).nest(PREFIX, join(refusing_queries(versioned.concat())));
    let (router, mut document) = all.split_for_parts();
    let covered = idempotency::declare(&mut document);
    (router, openapi::complete(document, access::declare), covered)
}

const PREFIX: &str = "/api/v1";

/// Runs work whose cost grows with `bytes`. If they are many, this thread's other tasks move to another first.
pub(crate) fn offload_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    const SMALL: usize = 32 << 10;
    if bytes <= SMALL { work() } else { tokio::task::block_in_place(work) }
}
