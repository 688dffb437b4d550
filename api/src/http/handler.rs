//! Handlers as routes, all of one type.
//!
//! axum wraps each type of handler in a stack of services of its own, and a hundred of those are slow to compile. A
//! handler's future is boxed already, so calling it through a pointer costs a request nothing more.

use std::sync::Arc;

use axum::{extract::Request, handler::Handler, middleware::map_request, response::Response};
use futures_util::future::BoxFuture;
use utoipa_axum::router::UtoipaMethodRouter;

use super::{
    Context,
    input::refuse_query,
    openapi::{operations, takes_query},
};

/// Each has one handler, with the declaration of its operation.
pub type Routes = Vec<UtoipaMethodRouter<Arc<Context>>>;

/// The routes of these handlers, each as its `#[utoipa::path]` declares, under one tag of the OpenAPI document.
macro_rules! routes {
    ($tag:literal: $($handler:ident),+) => {
        $crate::http::handler::tagged($tag, vec![$({
            // The macro below finds the declaration by this name, and routes to what has it.
            let $handler = $crate::http::handler::Erased(|request, state| {
                axum::handler::Handler::call($handler, request, state)
            });
            utoipa_axum::routes!($handler)
        }),+])
    };
}

pub fn tagged(tag: &str, mut routes: Routes) -> Routes {
    for (_, _, operation) in routes.iter_mut().flat_map(|(_, paths, _)| operations(paths)) {
        operation.tags = Some(vec![tag.to_owned()]);
    }
    routes
}

/// A handler that declares query parameters refuses any others itself. One that declares none is given no query.
pub fn refusing_queries(mut routes: Routes) -> Routes {
    for (_, paths, router) in &mut routes {
        if !operations(paths).any(|(_, _, operation)| takes_query(operation)) {
            *router = std::mem::take(router).route_layer(map_request(refuse_query));
        }
    }
    routes
}

#[derive(Clone, Copy)]
pub struct Erased(pub fn(Request, Arc<Context>) -> BoxFuture<'static, Response>);

impl Handler<(), Arc<Context>> for Erased {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: Request, state: Arc<Context>) -> Self::Future {
        self.0(request, state)
    }
}
