//! Where messages are sent, and where a process takes them from.

use std::{fmt, str::FromStr, sync::Arc};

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
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Destination {
    Queue(Arc<str>),
    Topic(Arc<str>),
    TemporaryQueue(Arc<str>),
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

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "/queue/{name}"),
            Self::Topic(name) => write!(f, "/topic/{name}"),
            Self::TemporaryQueue(name) => write!(f, "/temp-queue/{name}"),
            Self::TemporaryTopic(name) => write!(f, "/temp-topic/{name}"),
        }
    }
}

/// A way into a process. A message arrives on one channel, and only activities that name it can take the message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Channel {
    /// In standard WS-BPEL the name is `partnerLink/operation`.
    Operation(Arc<str>),
    Queue(Arc<str>),
    /// The name may have wildcards.
    Topic(Arc<str>),
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operation(name) => write!(f, "operation {name}"),
            Self::Queue(name) => write!(f, "queue {name}"),
            Self::Topic(name) => write!(f, "topic {name}"),
        }
    }
}
