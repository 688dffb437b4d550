//! Errors as RFC 9457 problem documents.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use baton_model::{
    diagnostic::{self, Severity, nearest},
    value::BodyError,
};
use baton_runtime::{ErrorKind, broker::Unfinished};
use serde::Serialize;
use utoipa::ToSchema;

pub use baton_model::excerpt;
pub const MEDIA_TYPE: &str = "application/problem+json";

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request failed.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// The name of the status.
    title: &'static str,
    pub status: u16,
    /// What was expected and what was found.
    pub detail: String,
    #[serde(flatten)]
    #[schema(inline)]
    particulars: Box<Particulars>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Particulars {
    /// The instance that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    /// The name of its fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// The request that was stored and has had no reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    /// Everything that is wrong with a deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Vec<Diagnostic>>,
    /// Everything that stands in the way of a migration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacles: Option<Vec<String>>,
    /// The receipts that settled nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale: Option<Vec<String>>,
    /// How many messages the request had acted on when it was interrupted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The option with which `baton token create` finds this server's database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<DatabaseOption>,
    /// What a retention policy would delete, if it were confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_delete: Option<WouldDelete>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DatabaseOption {
    /// `--data-dir` or `--database-url`.
    pub option: &'static str,
    /// Without any password. Only a caller on the server's own machine is told.
    pub value: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WouldDelete {
    pub ended_instances: u64,
    /// From the histories of live instances.
    pub history_steps: u64,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or("Error");
        Self { title, status: status.as_u16(), detail: detail.into(), particulars: Box::default() }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn with(self, particulars: Particulars) -> Self {
        Self { particulars: Box::new(particulars), ..self }
    }
}

impl From<baton_runtime::Error> for Problem {
    fn from(error: baton_runtime::Error) -> Self {
        if error.kind == ErrorKind::Internal {
            tracing::error!("{error}");
        }
        Self::new(status(error.kind.http_status()), error.detail)
    }
}

impl From<Unfinished> for Problem {
    fn from(Unfinished { count, cause }: Unfinished) -> Self {
        let problem = match cause.kind {
            ErrorKind::InDoubt => format!("it stopped after {count} messages, and perhaps one batch more"),
            _ if count > 0 => format!("it stopped after {count} messages"),
            _ => return cause.into(),
        };
        let way_out = match baton_runtime::idempotency::is_under_way() {
            true => "Repeat it with the same Idempotency-Key, and it goes on from there",
            false => "It has no Idempotency-Key, so a repeat starts over, and a replay sends those messages again",
        };
        let detail = format!("{problem}: {cause}. {way_out}");
        let particulars = Particulars { count: Some(count), ..Particulars::default() };
        Self::from(baton_runtime::Error { detail, ..cause }).with(particulars)
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        Self::bad_request(format!("in the body: {error}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let content_type = [(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE))];
        advise_retry((status(self.status), content_type, Json(self)).into_response())
    }
}

pub fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// Adds `Retry-After` where the status calls for it.
pub fn advise_retry(mut response: Response) -> Response {
    if matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// Says that `found` is not one of the `known` names of a `kind` of thing.
pub fn unknown(kind: &str, found: &str, known: &[&str]) -> String {
    let expected = match known {
        [] => format!("no {kind}"),
        _ => format!("a {kind} among {}", known.join(", ")),
    };
    let hint = nearest(found, known.iter().copied()).map(|name| format!("; did you mean {name:?}?"));
    format!("expected {expected}, found {:?}{}", excerpt(found), hint.unwrap_or_default())
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Diagnostic {
    file: String,
    line: u32,
    column: u32,
    /// `error` or `warning`.
    severity: &'static str,
    /// A rule of WS-BPEL, such as `SA00015`, or a name of Baton's own.
    code: &'static str,
    message: String,
}

impl From<diagnostic::Diagnostic> for Diagnostic {
    fn from(diagnostic::Diagnostic { file, line, column, severity, code, message }: diagnostic::Diagnostic) -> Self {
        let severity = if severity == Severity::Error { "error" } else { "warning" };
        Self { file, line, column, severity, code, message }
    }
}
