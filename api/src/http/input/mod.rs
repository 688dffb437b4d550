//! Reading requests. Whatever is not understood is refused with a problem, never ignored.

mod body;
mod filter;
mod message;
mod operator;
mod query;
mod text;
mod trace;
mod unread;

use std::num::ParseIntError;

use axum::{extract::FromRequestParts, http::request::Parts};
use baton_model::{InstanceId, MessageId, Span};
pub use body::{JsonBody, Payload};
pub use filter::{Filter, ValueLimit};
pub use message::{Envelope, IdempotencyKey, MessageFields};
pub use operator::{Operator, Why};
pub use query::{Query, refuse_query};
use serde::{Deserialize, de::DeserializeOwned};
pub use text::{DateTime, FromText, Text, Within};
pub use trace::Trace;
pub use unread::discard_unread;
use utoipa::IntoParams;

use super::problem::{Problem, Result, excerpt};

/// The percent-decoded parameters of the path.
pub struct Path<T = String>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let decoded = axum::extract::Path::from_request_parts(parts, state).await;
        decoded.map(|path| Self(path.0)).map_err(|_| {
            let found = excerpt(parts.uri.path());
            Problem::bad_request(format!("expected a path of percent-encoded UTF-8, found {found:?}"))
        })
    }
}

/// An id in a path. One that is malformed names nothing, just as one that is unknown.
fn id<T: FromText>(kind: &str, text: &str) -> Result<T> {
    T::from_text(text).map_err(|cause| Problem::not_found(format!("there is no such {kind}: {cause}")))
}

pub fn instance_id(text: &str) -> Result<InstanceId> {
    id("instance", text)
}

pub fn version_number(text: &str) -> Result<u32> {
    text.parse().map_err(|_| Problem::not_found(format!("expected the number of a version, found {:?}", excerpt(text))))
}

pub fn message_id(text: &str) -> Result<MessageId> {
    id("message", text)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to return.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
    limit: Option<Text<Within<1, 1000>>>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.map_or(100, |limit| limit.0.0)
    }

    /// For lists in the order of names.
    pub fn name(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    pub fn cursor<T, E>(&self, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<Option<T>> {
        let refuse = |found| format!("for `cursor`, expected the `next` of an earlier page, found {found:?}");
        self.name().map(|text| parse(text).map_err(|_| Problem::bad_request(refuse(excerpt(text))))).transpose()
    }

    /// For lists in the order of arrival.
    pub fn position(&self) -> Result<Option<i64>> {
        self.cursor::<_, ParseIntError>(str::parse)
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// How long to wait, such as `500ms` or `PT5S`.
    #[param(value_type = Option<String>)]
    wait: Option<Text<Span>>,
}

impl Wait {
    pub fn or_seconds(&self, default: i64) -> Span {
        self.wait.map_or(Span::from_secs(default), |wait| wait.0)
    }
}
