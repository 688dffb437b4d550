//! The exit codes. Scripts depend on them, so a number never changes its meaning.

use std::{io, process::ExitCode};

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Failed = 1,
    /// The command line is wrong, which is also what clap means by it.
    Usage = 2,
    NotFound = 3,
    /// No message or reply came within the wait.
    NothingCame = 4,
    /// The server cannot be reached, or says to try again later.
    Unavailable = 5,
    NotAllowed = 6,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Stopped {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Into<String>) -> anyhow::Error {
        Stopped { exit: self, message: message.into() }.into()
    }

    pub fn code_of(error: &anyhow::Error) -> ExitCode {
        ExitCode::from(error.downcast_ref::<Stopped>().map_or(Self::Failed, |stopped| stopped.exit) as u8)
    }
}

/// The reader of standard output has gone, as `head` does, which needs no message.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
