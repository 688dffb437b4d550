//! Why bytes are not a command, or a command is not a message.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The peer does not speak the protocol, so nothing more that it says can be trusted.
    #[error("{0}")]
    Malformed(String),
    /// The frame is sound, and what a program has put in it cannot be taken.
    #[error("{0}")]
    Content(String),
    /// The same, for the name of a destination.
    #[error("{0}")]
    Destination(String),
}

impl Error {
    pub(crate) fn malformed(expected: impl Display, found: impl Display) -> Self {
        Self::Malformed(format!("expected {expected}, found {found}"))
    }

    pub(crate) fn content(expected: impl Display, found: impl Display) -> Self {
        Self::Content(format!("expected {expected}, found {found}"))
    }

    /// For a fault inside a body or the properties, which leaves their frame sound.
    pub(crate) fn within(self, part: &str) -> Self {
        Self::Content(format!("in a message's {part}, {self}"))
    }
}
