//! One type for all handlers.
//!
//! axum wraps each type of handler in a stack of services of its own, and a hundred of those are slow to compile. A
//! handler's future is boxed already, so calling it through a pointer costs a request nothing more.

use std::sync::Arc;

use axum::{extract::Request, handler::Handler, response::Response};
use futures_util::future::BoxFuture;

use super::Context;

/// The routes of these handlers, each as its `#[utoipa::path]` declares.
macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        $crate::http::Routes::default()$(.routes({
            // The macro below finds the declaration by this name, and routes to what has it.
            let $handler = $crate::http::handler::Erased(|request, state| {
                axum::handler::Handler::call($handler, request, state)
            });
            utoipa_axum::routes!($handler)
        }))+
    };
}

#[derive(Clone, Copy)]
pub struct Erased(pub fn(Request, Arc<Context>) -> BoxFuture<'static, Response>);

impl Handler<(), Arc<Context>> for Erased {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: Request, state: Arc<Context>) -> Self::Future {
        self.0(request, state)
    }
}
