//! What goes into a turn, and what comes out for whoever put it in.

use std::{sync::Arc, time::Instant};

use baton_interpreter::Outcome;
use baton_model::{CallId, InstanceId, Timestamp, Value, process::NodeId};
use serde::{Deserialize, Serialize};

use crate::{
    Accepted, Error, ErrorKind, OperationRequest, QueuedMessage,
    broker::{Post, Posted},
    envelope::Mail,
    key::KeyId,
    operations::{MigrationReport, Order, Redirection, Stray},
    store::parked::Seq,
};

#[derive(Clone, Debug)]
pub enum Input {
    Operation(Arc<OperationRequest>),
    Post(Post),
    Command {
        instance: InstanceId,
        order: Arc<Order>,
    },
    /// Of an HTTP call.
    CallResult {
        instance: InstanceId,
        call: CallId,
        outcome: Outcome,
        /// When the call ended. `None` in a sandbox, whose time is not the machine's.
        ended: Option<Instant>,
    },
    /// Its row is locked.
    Queued(Box<QueuedMessage>),
    /// Its row is already deleted.
    Mail {
        seq: i64,
        arrived_at: Timestamp,
        mail: Mail,
    },
    /// It seemed to have a timer due or, if `busy`, work left.
    Wake {
        instance: InstanceId,
        busy: bool,
    },
    /// A parked message to route again, with the keys that it seemed to have.
    Parked {
        seq: Seq,
        keys: Vec<KeyId>,
    },
    /// A held message that an operator wants gone, with the keys that it seemed to have.
    Discard {
        seq: Seq,
        keys: Vec<KeyId>,
    },
    /// A message that an operator gives to an instance.
    Redirect {
        message: Stray,
        order: Box<Redirection>,
    },
    /// Stored work that fails a turn even by itself. Its message becomes a dead letter, or its instance an incident.
    SetAside {
        input: Box<Input>,
        cause: Error,
    },
}

impl Input {
    /// Of the bodies in it.
    pub fn size(&self) -> usize {
        let size = |body: &Value| body.stored().1.len();
        match self {
            Self::Operation(request) => size(&request.message.body),
            Self::Post(post) => post.sends.iter().map(|(_, message)| size(&message.body)).sum(),
            Self::Queued(message) => message.envelope.size(),
            Self::Mail { mail, .. } => mail.size(),
            Self::CallResult { outcome: Outcome::Answered(response), .. } => response.body.as_ref().map_or(0, size),
            _ => 0,
        }
    }

    /// A turn's inputs are all of one lane.
    pub fn lane(&self) -> &'static str {
        match self {
            Self::Post(_) => "broker",
            Self::Queued(_) => "queue",
            Self::Mail { .. } => "mail",
            Self::Wake { busy: false, .. } => "timers",
            Self::Wake { busy: true, .. } => "busy",
            Self::Parked { .. } => "parked",
            Self::SetAside { input, .. } => input.lane(),
            _ => "requests",
        }
    }

    /// The instance that it is for, where that is known before the turn.
    pub fn instance(&self) -> Option<InstanceId> {
        match self {
            Self::Command { instance, .. }
            | Self::CallResult { instance, .. }
            | Self::Wake { instance, .. }
            | Self::Mail { mail: Mail::Answer { instance, .. }, .. } => Some(*instance),
            _ => None,
        }
    }

    /// Its number, if it is a message that is still in its queue.
    pub fn queued_as(&self) -> Option<i64> {
        if let Self::Queued(message) = self { Some(message.seq) } else { None }
    }

    /// Whether two reads of one source gave the same row.
    pub fn is_same_work(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Queued(one), Self::Queued(other)) => one.seq == other.seq,
            (Self::Wake { instance: one, .. }, Self::Wake { instance: other, .. }) => one == other,
            (Self::Mail { seq: one, .. }, Self::Mail { seq: other, .. })
            | (Self::Parked { seq: one, .. }, Self::Parked { seq: other, .. }) => one == other,
            _ => false,
        }
    }
}

/// Stored for requests that have an idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Accepted(Accepted),
    Posted(Posted),
    Planned(Box<MigrationReport>),
    /// A job's command no longer applied to the instance.
    Passed,
    /// A job's retry has set off this activity's call, and the outcome is yet to come.
    Calling(NodeId),
    Done,
    /// How an answer is stored: with the request that it belongs to. A bare one is given to any request with its key.
    To(crate::idempotency::Fingerprint, Box<Answer>),
}

impl Answer {
    pub fn unexpected(&self) -> Error {
        ErrorKind::Internal.because(format!("a turn gave the wrong kind of answer: {self:?}"))
    }
}
