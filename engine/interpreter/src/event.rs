//! What an instance is given: events, and the context in which they happen.

use std::sync::Arc;

use baton_model::{
    CallId, Channel, Fault, InstanceId, Message, MessageId, Process, Response, Timestamp, Value, process::Key,
    setting::SettingValues,
};
use serde::{Deserialize, Serialize};

use crate::{Position, Status, Withdrawal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// How many activities one event may start before the instance yields. Costly expressions make it yield sooner.
    /// With none, it only takes the event.
    pub activities: u32,
    /// How many branches of one instance may be live at once.
    pub branches: u32,
    /// How many calls a server makes at once. The rounds of a `forEach` do not run further ahead of them.
    pub calls: u32,
    /// An activity whose expression alone would cost more than the event may is broken off, and the instance yields
    /// before it. Only an event without this gets it any further.
    pub interrupts: bool,
}

/// What expressions may cost for each activity in the limit, so that a loop of few but costly activities yields too.
pub(crate) const EFFORT_PER_ACTIVITY: u64 = 1000;

impl Limits {
    /// What one event may cost, in the units of [`baton_model::effort`].
    pub fn effort(self) -> u64 {
        u64::from(self.activities) * EFFORT_PER_ACTIVITY
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { activities: 10_000, branches: 10_000, calls: 512, interrupts: false }
    }
}

pub struct Context<'a> {
    pub process: &'a Process,
    pub instance: InstanceId,
    pub version: u32,
    pub now: Timestamp,
    pub limits: Limits,
    pub settings: &'a SettingValues,
    /// Makes of an id another, by a secret that all nodes share.
    pub conceal: &'a dyn Fn(MessageId) -> MessageId,
    /// Asked before a key is initiated: the live instance that has it, if any (may be this one).
    pub key_owner: &'a mut dyn FnMut(&SetKey) -> Option<InstanceId>,
    /// Asked as a `resequence` takes its first message: the key's latest [`Advance`](crate::Advance), if it is kept.
    pub position: &'a mut dyn FnMut(&SetKey) -> Option<Position>,
}

/// The value of a correlation set, with the set's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SetKey {
    pub set: Arc<str>,
    pub key: Key,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub channel: Channel,
    pub message: Message,
}

#[derive(Clone, Debug)]
pub enum Event {
    Message(Delivery),
    /// A message from an operator, whatever its keys. Those given choose among the waits on its channel.
    Redirected(Delivery, Vec<SetKey>),
    /// Fires the timers that are due by then, in order, and continues a busy instance. It stops short of the alarm of an
    /// activity that it has itself begun.
    Tick {
        due_by: Timestamp,
    },
    CallResult {
        call: CallId,
        outcome: Outcome,
    },
    /// Ends the incident of a call whose answer is kept. The call waits again, so that earlier timers fire first.
    AwaitAnswer,
    /// Runs the step that caused the incident again.
    Retry,
    /// Goes on without the step that caused the incident.
    Skip,
    Suspend,
    Resume,
    /// Ends the instance at once.
    Terminate,
    /// Ends it once its termination handlers have run and what it completed has been compensated.
    Compensate,
    /// Terminates the instance if it belongs to that call.
    Withdrawn(Withdrawal),
    FireTimer(TimerChoice),
    SetVariables(Vec<(String, Value)>),
    /// Makes an incident without running anything.
    Stall(Fault),
}

/// The earliest of the timers that fit all that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimerChoice {
    /// The label of the activity that waits, or of its `onAlarm`.
    pub activity: Option<String>,
    pub due: Option<Timestamp>,
}

/// How one attempt of a call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Answered(Response),
    /// The request did not arrive.
    Unreachable(String),
    /// The request may have arrived, and its answer was lost.
    Interrupted(String),
    /// The partner took the request, and its answer is of no use.
    Unreadable(String),
    /// Baton would not make the call, and another attempt would change nothing.
    Refused(String),
    Declined(Box<baton_model::connector::Decline>),
    TimedOut,
}

/// An event that does not apply. It changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("expected {expected}, found one whose status is {found}")]
    WrongStatus { expected: &'static str, found: Status },
    #[error("expected a message that the instance is waiting for, found one on {0} that no activity takes now")]
    NotAwaited(Channel),
    #[error("the instance cannot take the message: {0}")]
    Misfit(String),
    #[error("the instance waits for such a message with several keys ({}); give the `keys` of one wait", .0.join("; "))]
    SeveralWaits(Vec<String>),
    #[error("expected the name of a variable in a running scope ({}), found {found:?}", known.join(", "))]
    UnknownVariable { found: String, known: Vec<String> },
    #[error("the variable {name} holds a document: {cause}")]
    BadValue { name: String, cause: String },
    #[error("expected a timer to fire, found none that fits; the instance has {0}")]
    NoTimer(String),
    #[error("expected an incident that can be skipped, found one that {0}; retry or terminate the instance")]
    CannotSkip(&'static str),
    #[error(
        "the step that failed cannot run again, as its scope has been ended or undone since and the fault rethrown; \
         skip the rethrow to go on, or terminate the instance"
    )]
    CannotRetry,
    #[error("the instance is already compensating; to end it at once, terminate it without compensation")]
    AlreadyCompensating,
}

impl Rejection {
    /// Whether the event itself is at fault, rather than the moment at which it came.
    pub fn is_invalid_input(&self) -> bool {
        matches!(self, Self::UnknownVariable { .. } | Self::BadValue { .. })
    }
}
