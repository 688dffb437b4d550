//! What an instance has left to do.
//!
//! A branch runs until it has to wait, and branches start in document order. Only a loop gives way, after each pass,
//! so that it cannot starve its neighbours. The order of steps therefore doesn't depend on where an instance yields.

use std::collections::VecDeque;

use baton_model::{
    Message,
    process::{InboundId, NodeId},
};
use serde::{Deserialize, Serialize};

use crate::frame::FrameId;

/// One indivisible piece of work. If it fails, it has changed nothing that stops it from being run again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step(pub FrameId, pub Op);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Op {
    /// Begins the activity, once its links allow it.
    Start,
    /// Goes on with a loop, a call, an `aggregate`, a `resequence`, or the alarms of a scope that opened too late.
    Continue,
    ChildEnded(NodeId, Ending),
    /// The timer with this index is due.
    Alarm(u32),
    /// Checks and initiates the correlation sets of a message that was taken.
    Correlate(InboundId, Box<Message>),
    /// Initiates the sets of a message that an operator has delivered, and compares none of its keys.
    Initiate(InboundId, Box<Message>),
    /// Stores a message that was taken.
    Bind(InboundId, Box<Message>),
    /// Goes on with the inbound that won: for a `pick`, by running the activity of its `onMessage`.
    Choose(InboundId),
    /// Gives a round of a `forEach` its variables.
    BindRound,
    /// Initialises a scope and starts its body.
    Open,
    EnableEvents,
    /// Runs the compensation handler of a scope that was restored from its snapshot.
    Compensate,
    /// Evaluates the links that leave a finished activity.
    Leave(Ending),
    /// Goes on once everything inside the frame has been terminated.
    Settle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Successful,
    /// A scope handled a fault, or the activity was skipped.
    Unsuccessful,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Agenda {
    /// The last one runs first.
    pub urgent: Vec<Step>,
    /// These run in order, after the urgent steps and the timers that are due.
    pub deferred: VecDeque<Step>,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.urgent.is_empty() && self.deferred.is_empty()
    }
}
