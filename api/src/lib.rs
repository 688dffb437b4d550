//! The protocols in front of the runtime: HTTP with SOAP, STOMP, and bridges to other brokers. No SQL is here.

pub mod bridge;
pub mod door;
pub mod gate;
mod http;
pub mod stomp;

pub use http::{Options, openapi_document, router, starting_router};
