//! Why a connection ends with an ERROR frame.

use std::fmt::Display;

use baton_stomp_codec::{Command, Frame, HeaderError};

/// What a frame's handler gives. The text names the cause and the way out.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Refusal {
    cause: String,
    /// Of the frame that is to blame.
    receipt: Option<String>,
}

impl<Cause: std::error::Error> From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self::new(cause.to_string())
    }
}

impl Refusal {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), receipt: None }
    }

    pub fn expected(expected: impl Display, found: &str) -> Self {
        HeaderError::expected(expected, found).into()
    }

    pub fn blaming(self, receipt: Option<&str>) -> Self {
        Self { receipt: receipt.map(String::from), ..self }
    }

    pub fn into_frame(self) -> Frame {
        tracing::debug!(cause = self.cause, "Ending a STOMP connection");
        let mut frame = Frame::new(Command::Error).with_header("message", &self.cause);
        frame.headers.extend(self.receipt.map(|receipt| ("receipt-id".to_owned(), receipt)));
        frame.with_header("content-type", "text/plain").with_body(self.cause)
    }
}
