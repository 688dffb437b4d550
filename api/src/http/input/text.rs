//! Values that are written as text, alike in a query and in JSON.

use std::fmt::Display;

use baton_interpreter::Status;
use baton_model::{Destination, InstanceId, MessageId, Span, Timestamp, selector::Selector};
use baton_runtime::{
    KeptFor,
    broker::{Counted, Receipt},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::http::problem::{excerpt, unknown};

pub trait FromText: Sized {
    /// The error says what was expected and what was found.
    fn from_text(text: &str) -> Result<Self, String>;
}

#[derive(Clone, Copy)]
pub struct Text<T>(pub T);

/// In RFC 3339. By this name `utoipa` knows it for a string of that format.
pub type DateTime = Text<Timestamp>;

impl<'de, T: FromText> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::from_text(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

fn expected(what: impl Display, found: &str) -> String {
    format!("expected {what}, found {:?}", excerpt(found))
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy)]
pub struct Within<const MIN: usize, const MAX: usize>(pub usize);

impl<const MIN: usize, const MAX: usize> FromText for Within<MIN, MAX> {
    fn from_text(text: &str) -> Result<Self, String> {
        let number = text.parse().ok().filter(|number| (MIN..=MAX).contains(number));
        number.map(Self).ok_or_else(|| expected(format_args!("a whole number from {MIN} to {MAX}"), text))
    }
}

impl FromText for Span {
    fn from_text(text: &str) -> Result<Self, String> {
        match text.parse::<Self>().map_err(|error| error.to_string())? {
            span if span.is_positive() || span == Self::ZERO => Ok(span),
            _ => Err(expected("a duration that is not negative", text)),
        }
    }
}

/// For types whose own errors say what was expected and what was found.
macro_rules! by_from_str {
    ($($type:ty),+) => {$(
        impl FromText for $type {
            fn from_text(text: &str) -> Result<Self, String> {
                text.parse::<Self>().map_err(|error| error.to_string())
            }
        }
    )+};
}

by_from_str!(Counted, Destination, KeptFor, Receipt);

impl FromText for bool {
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| expected("true or false", text))
    }
}

impl FromText for Timestamp {
    fn from_text(text: &str) -> Result<Self, String> {
        let time = chrono::DateTime::parse_from_rfc3339(text);
        time.map(|time| time.to_utc().into()).map_err(|_| expected("a time such as 2030-01-31T09:00:00Z", text))
    }
}

impl FromText for Status {
    fn from_text(text: &str) -> Result<Self, String> {
        let status = Self::ALL.into_iter().find(|status| status.as_str() == text);
        status.ok_or_else(|| unknown("status", text, &Self::ALL.map(Self::as_str)))
    }
}

impl FromText for Selector {
    fn from_text(text: &str) -> Result<Self, String> {
        crate::http::offload_if_large(text.len(), || Self::parse(text)).map_err(|error| error.to_string())
    }
}

impl FromText for InstanceId {
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| expected("a UUID", text))
    }
}

impl FromText for MessageId {
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| expected("a UUID", text))
    }
}
