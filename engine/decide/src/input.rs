//! What goes into a turn.

use std::{sync::Arc, time::Instant};

use baton_core::{Error, InternalMessage, KeyId, Names, QueuedMessage, Seq, Settlement};
use baton_interpreter::{Outcome, SetKey, history::Attribution};
use baton_model::{CallId, Destination, InstanceId, Outgoing, Timestamp, Value};

use crate::order::CommandOrder;

#[derive(Clone, Debug)]
pub enum Input {
    Operation(Arc<OperationRequest>),
    Post(Post),
    Command {
        instance: InstanceId,
        order: Arc<CommandOrder>,
    },
    /// Of a connector's call.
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
    Internal {
        seq: i64,
        arrived_at: Timestamp,
        internal: InternalMessage,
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
        message: UnmatchedRef,
        order: Box<Redirection>,
    },
    /// Stored work that fails a turn even by itself. Its message becomes a dead letter, or its instance an incident.
    SetAside {
        input: Box<Input>,
        cause: Error,
    },
}

impl Input {
    /// Of the bodies in it, and of a queued message's head.
    pub fn size(&self) -> usize {
        let size = |body: &Value| body.stored().1.len();
        match self {
            Self::Operation(request) => size(&request.message.body),
            Self::Post(post) => post.sends.iter().map(|(_, message)| size(&message.body)).sum(),
            Self::Queued(message) => message.envelope.size() + message.envelope.head_size(),
            Self::Internal { internal, .. } => internal.size(),
            Self::CallResult { outcome: Outcome::Answered(response), .. } => response.body.as_ref().map_or(0, size),
            _ => 0,
        }
    }

    /// As metrics name it. A turn's inputs are all of one lane.
    pub fn lane(&self) -> &'static str {
        match self {
            Self::Post(_) => "broker",
            Self::Queued(_) => "queue",
            Self::Internal { .. } => "mail",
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
            | Self::Internal { internal: InternalMessage::Answer { instance, .. }, .. } => Some(*instance),
            _ => None,
        }
    }

    /// Its number, if it is a message that is still in its queue.
    pub fn queued_as(&self) -> Option<i64> {
        if let Self::Queued(message) = self { Some(message.seq) } else { None }
    }

    /// Whether two reads of one lane gave the same row.
    pub fn is_same_work(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Queued(one), Self::Queued(other)) => one.seq == other.seq,
            (Self::Wake { instance: one, .. }, Self::Wake { instance: other, .. }) => one == other,
            (Self::Internal { seq: one, .. }, Self::Internal { seq: other, .. })
            | (Self::Parked { seq: one, .. }, Self::Parked { seq: other, .. }) => one == other,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct OperationRequest {
    pub process: String,
    /// Its name or its alias.
    pub operation: String,
    pub message: Outgoing,
    /// It came as a `GET`, which the operation must allow.
    pub by_get: bool,
    pub idempotency_key: Option<String>,
}

/// One atomic step: all of it happens, or none.
#[derive(Clone, Debug, Default)]
pub struct Post {
    /// They enter their queues in this order.
    pub sends: Vec<(Destination, Outgoing)>,
    pub settlements: Vec<Settlement>,
    /// Counts together with the destination of the first message.
    pub idempotency_key: Option<String>,
    /// Marks the messages as a call's request, so that they can be withdrawn.
    pub call: Option<baton_model::CallMark>,
    /// The numbers that producers have given the messages. The post is a conflict unless each is beyond its producer's last.
    pub sequences: Vec<(KeyId, i64)>,
}

#[derive(Clone, Debug)]
pub struct Redirection {
    pub instance: InstanceId,
    /// Of the wait that is to take it, where the instance has several.
    pub keys: Vec<SetKey>,
    pub by: Attribution,
    /// The instance's process must be among these.
    pub names: Names,
}

#[derive(Clone, Debug)]
pub enum UnmatchedRef {
    /// With the keys that it seemed to have.
    Held { seq: Seq, keys: Vec<KeyId> },
    /// Its row is locked.
    Dead(Box<QueuedMessage>),
}
