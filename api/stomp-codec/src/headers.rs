//! Reading headers that may be missing or malformed.

use std::{fmt::Display, str::FromStr};

use baton_model::excerpt;

use crate::frame::{Command, Frame};

pub type Result<T> = std::result::Result<T, HeaderError>;

/// The text names the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HeaderError(pub String);

impl HeaderError {
    pub fn expected(expected: impl Display, found: &str) -> Self {
        Self(format!("expected {expected}, found `{}`", excerpt(found)))
    }
}

impl Frame {
    pub fn required(&self, name: &str) -> Result<&str> {
        let missing = || HeaderError(format!("expected the header `{name}` on {}, found none", self.command));
        self.header(name).ok_or_else(missing)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|_| HeaderError::expected(format!("a whole number as `{name}`"), text))
        };
        self.header(name).map(parse).transpose()
    }

    pub fn boolean(&self, name: &str) -> Result<Option<bool>> {
        let parse = |text: &str| {
            let parsed = text.trim().to_ascii_lowercase().parse();
            parsed.map_err(|_| HeaderError::expected(format!("true or false as `{name}`"), text))
        };
        self.header(name).map(parse).transpose()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.header(name).is_some_and(|text| text.trim().eq_ignore_ascii_case("true"))
    }

    /// Milliseconds since 1970. Today's seconds would pass for a time in that year, and a message would expire unread.
    pub fn instant(&self, name: &str) -> Result<Option<i64>> {
        match self.number::<i64>(name)? {
            Some(seconds @ 1_000_000_000..100_000_000_000) => {
                let expected = format!("milliseconds since 1970 as `{name}`, not seconds");
                Err(HeaderError::expected(expected, &seconds.to_string()))
            }
            millis => Ok(millis),
        }
    }

    /// What a RECEIPT confirms. An ERROR has the header too, and confirms nothing.
    pub fn receipt_id(&self) -> Option<&str> {
        self.header("receipt-id").filter(|_| self.command == Command::Receipt)
    }
}
