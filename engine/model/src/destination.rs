//! Where messages are sent, and where a process takes them from.

use std::{str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

pub const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, thiserror::Error)]
#[error("expected {expected}, found {found:?}")]
pub struct NameError {
    expected: &'static str,
    found: String,
}

impl NameError {
    fn new(expected: &'static str, found: &str) -> Self {
        Self { expected, found: crate::excerpt(found) }
    }
}

/// Checks the name of a process, operation, queue or subscription.
pub fn check_name(name: &str) -> Result<(), NameError> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(NameError::new("a name of 1 to 255 bytes", name));
    }
    if name.contains(|c: char| c.is_control() || "*>".contains(c)) || name.trim() != name {
        return Err(NameError::new("a name without `*`, `>`, control characters or spaces at its ends", name));
    }
    Ok(())
}

/// Written `/queue/orders`, `/topic/prices.eu`, `/temp-queue/x` or `/temp-topic/x`. A bare name is a queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum Destination {
    #[strum(to_string = "/queue/{0}")]
    Queue(Arc<str>),
    #[strum(to_string = "/topic/{0}")]
    Topic(Arc<str>),
    #[strum(to_string = "/temp-queue/{0}")]
    TemporaryQueue(Arc<str>),
    #[strum(to_string = "/temp-topic/{0}")]
    TemporaryTopic(Arc<str>),
}

impl Destination {
    pub fn queue(name: &str) -> Result<Self, NameError> {
        check_name(name).map(|()| Self::Queue(name.into()))
    }

    pub fn topic(name: &str) -> Result<Self, NameError> {
        check_name(name).map(|()| Self::Topic(name.into()))
    }
}

impl FromStr for Destination {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let Some(path) = text.strip_prefix('/') else { return Self::queue(text) };
        let (kind, name) = path.split_once('/').unwrap_or((path, ""));
        let make = match kind {
            "queue" => Self::Queue,
            "topic" => Self::Topic,
            "temp-queue" => Self::TemporaryQueue,
            "temp-topic" => Self::TemporaryTopic,
            _ => return Err(NameError::new("a destination such as /queue/orders or /topic/prices", text)),
        };
        check_name(name).map(|()| make(name.into()))
    }
}

/// A way into a process. A message arrives on one channel, and only activities that name it can take the message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
pub enum Channel {
    /// In standard WS-BPEL the name is `partnerLink/operation`.
    #[strum(to_string = "operation {0}")]
    Operation(Arc<str>),
    #[strum(to_string = "queue {0}")]
    Queue(Arc<str>),
    /// The name may have wildcards.
    #[strum(to_string = "topic {0}")]
    Topic(Arc<str>),
}
