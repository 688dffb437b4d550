//! An error as AMQP carries it: a condition for programs, and a description that names the cause.

use std::fmt::Display;

use baton_model::excerpt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{description}")]
pub struct Error {
    pub condition: Condition,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Internal,
    NotFound,
    Unauthorized,
    Decode,
    LimitExceeded,
    NotAllowed,
    InvalidField,
    /// Another connection has the container id that this one wants for itself.
    ContainerInUse,
    NotImplemented,
    Locked,
    Forced,
    Framing,
    HandleInUse,
    UnattachedHandle,
    MessageTooLarge,
    UnknownTransaction,
    RolledBack,
}

impl Condition {
    pub fn because(self, description: impl Into<String>) -> Error {
        Error { condition: self, description: description.into() }
    }

    pub fn expected(self, expected: impl Display, found: &str) -> Error {
        self.because(format!("expected {expected}, found `{}`", excerpt(found)))
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Internal => "amqp:internal-error",
            Self::NotFound => "amqp:not-found",
            Self::Unauthorized => "amqp:unauthorized-access",
            Self::Decode => "amqp:decode-error",
            Self::LimitExceeded => "amqp:resource-limit-exceeded",
            Self::NotAllowed => "amqp:not-allowed",
            Self::InvalidField | Self::ContainerInUse => "amqp:invalid-field",
            Self::NotImplemented => "amqp:not-implemented",
            Self::Locked => "amqp:resource-locked",
            Self::Forced => "amqp:connection:forced",
            Self::Framing => "amqp:connection:framing-error",
            Self::HandleInUse => "amqp:session:handle-in-use",
            Self::UnattachedHandle => "amqp:session:unattached-handle",
            Self::MessageTooLarge => "amqp:link:message-size-exceeded",
            Self::UnknownTransaction => "amqp:transaction:unknown-id",
            Self::RolledBack => "amqp:transaction:rollback",
        }
    }
}

pub(crate) fn malformed(description: impl Into<String>) -> Error {
    Condition::Decode.because(description)
}
