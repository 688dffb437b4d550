//! Why a broker connection refuses something. Each text names the cause and the way out.

use std::fmt::Display;

use baton_model::excerpt;
use baton_runtime::{ErrorKind, access::Denied};

use crate::auth::Unidentified;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unidentified(#[from] Unidentified),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("this connection may not go on: {0}")]
    Revoked(Unidentified),
    /// The client has broken a rule, or passed a limit.
    #[error("{0}")]
    Invalid(String),
    /// What the client has named does not exist.
    #[error("{0}")]
    Missing(String),
    /// Another consumer or connection has it.
    #[error("{0}")]
    InUse(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this node is stopping; connect again")]
    Stopping,
    #[error(transparent)]
    Runtime(#[from] baton_runtime::Error),
}

impl Error {
    /// For a request that names something which only one may have.
    pub(super) fn about_name(error: baton_runtime::Error) -> Self {
        match error.kind {
            ErrorKind::NotFound => Self::Missing(error.detail),
            ErrorKind::Conflict => Self::InUse(error.detail),
            _ => Self::Runtime(error),
        }
    }

    pub(super) fn expected(expected: impl Display, found: &str) -> Self {
        Self::Invalid(format!("expected {expected}, found `{}`", excerpt(found)))
    }
}
