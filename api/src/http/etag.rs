//! `ETag`, `If-Match` and `If-None-Match`, by which a change is made only to a thing as its sender last saw it.

use axum::{
    Json,
    extract::FromRequestParts,
    http::{HeaderName, header, request::Parts},
    response::{IntoResponse, Response},
};
use baton_runtime::etag::Expected;
use serde::Serialize;
use utoipa::IntoParams;

use super::problem::{Problem, Result, excerpt};

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub struct Conditions {
    /// The `ETag` that it was read with. If it has been changed since, the answer is 412.
    #[param(rename = "If-Match")]
    present: Option<String>,
    /// `*`, to get 412 if it exists.
    #[param(rename = "If-None-Match")]
    absent: Option<String>,
}

impl Conditions {
    pub fn expected(self) -> Result<Expected> {
        match (self.present.as_deref(), self.absent.as_deref()) {
            (None, None) => Ok(Expected::Anything),
            (None, Some("*")) => Ok(Expected::Absent),
            (Some("*"), None) => Ok(Expected::Present),
            (Some(tags), None) => Ok(Expected::Tagged(tags.split(',').map(|tag| tag.trim().to_owned()).collect())),
            (None, Some(other)) => {
                Err(Problem::bad_request(format!("expected * as If-None-Match, found {:?}", excerpt(other))))
            }
            (Some(_), Some(_)) => Err(Problem::bad_request("expected If-Match or If-None-Match, found both")),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Conditions {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let list = |name: HeaderName| {
            let lines = parts.headers.get_all(name).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
            Some(Vec::from_iter(lines)).filter(|lines| !lines.is_empty()).map(|lines| lines.join(","))
        };
        Ok(Self { present: list(header::IF_MATCH), absent: list(header::IF_NONE_MATCH) })
    }
}

/// A JSON answer with its `ETag`.
pub struct Tagged<T>(pub String, pub T);

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        // The tag leaves out counters and the like, so no cache may go by it, and a proxy must not weaken it.
        let caching = "no-store, no-transform".to_owned();
        ([(header::ETAG, self.0), (header::CACHE_CONTROL, caching)], Json(self.1)).into_response()
    }
}
