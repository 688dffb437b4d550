//! What a turn gives back for each of its inputs.

use baton_core::{Error, ErrorKind, Fingerprint, MigrationReport, Receipt};
use baton_model::{InstanceId, MessageId, Response, process::NodeId};
use serde::{Deserialize, Serialize};

/// Stored for requests that have an idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Accepted(Accepted),
    Posted(Posted),
    Planned(Box<MigrationReport>),
    /// A job's command no longer applied to the instance.
    Passed,
    /// The outcome of a job's command is yet to come, from this activity's call or else from work that is left.
    Unfinished(Option<NodeId>),
    Done,
    /// How an answer is stored: with the request that it belongs to. A bare one is given to any request with its key.
    To(Fingerprint, Box<Answer>),
}

impl Answer {
    pub fn unexpected(&self) -> Error {
        ErrorKind::Internal.because(format!("a turn gave the wrong kind of answer: {self:?}"))
    }
}

/// A message that is durably in a process's hands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accepted {
    pub message: MessageId,
    pub placement: Placement,
    pub instance: Option<InstanceId>,
    /// A response is due: here if it came in time, and otherwise when the caller asks for it.
    pub request_reply: bool,
    #[serde(skip)]
    pub response: Option<Response>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    Started,
    /// An instance has taken it, or has it in its inbox.
    Delivered,
    /// It is early, or delayed.
    Held,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Posted {
    /// Of the messages sent, in order.
    pub ids: Vec<MessageId>,
    /// How many of them were published to a topic and wanted by nobody, and so are not stored.
    #[serde(default)]
    pub unrouted: usize,
    /// Receipts that settled nothing, because their lease had ended. They fail a post that also sends, since
    /// the messages will be delivered again, and do not fail one that only settles.
    #[serde(skip)]
    pub stale: Vec<Receipt>,
}
