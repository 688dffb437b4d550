//! Why a connection ends with an ERROR frame, and the reading of headers that may be missing or malformed.

use std::{fmt::Display, str::FromStr};

use super::frame::{Command, Frame};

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
        Self::new(format!("expected {expected}, found `{}`", &found[..found.floor_char_boundary(100)]))
    }

    pub fn stopping() -> Self {
        Self::new("this node is stopping; connect again")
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

impl Frame {
    pub(super) fn required(&self, name: &str) -> Result<&str> {
        let missing = || Refusal::new(format!("expected the header `{name}` on {}, found none", self.command));
        self.header(name).ok_or_else(missing)
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|_| Refusal::expected(format!("a whole number as `{name}`"), text))
        };
        self.header(name).map(parse).transpose()
    }

    pub(super) fn boolean(&self, name: &str) -> Result<Option<bool>> {
        let parse = |text: &str| {
            let parsed = text.trim().to_ascii_lowercase().parse();
            parsed.map_err(|_| Refusal::expected(format!("true or false as `{name}`"), text))
        };
        self.header(name).map(parse).transpose()
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.header(name).is_some_and(|text| text.trim().eq_ignore_ascii_case("true"))
    }
}
