//! An operation that WSDL's HTTP binding offers, without an envelope, at a path and with a verb of its own.

use std::sync::Arc;

use crate::{Response, Value, value::BodyError};

pub struct PlainRequest<'a> {
    /// With its percent signs, as is `query`.
    pub path: &'a str,
    pub query: &'a str,
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

type Takes = dyn Fn(&str, &str) -> bool + Send + Sync;
type Read = dyn Fn(&PlainRequest<'_>) -> Result<Value, BodyError> + Send + Sync;

pub struct PlainOperation {
    /// That of one of the process's operations.
    pub name: Arc<str>,
    /// Whether a request with this verb and path is for it.
    pub takes: Box<Takes>,
    pub read: Box<Read>,
    /// Gives a reply the form that the binding says.
    pub write: Box<dyn Fn(Response) -> Response + Send + Sync>,
}
