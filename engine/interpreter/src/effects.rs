//! What an instance asks of the world. The caller commits it together with the new state.

use std::collections::BTreeMap;

use baton_model::{
    Call, CallId, Destination, InstanceId, MessageId, Outgoing, Response, ReturnAddress, Span, process::LogLevel,
};
use serde::{Deserialize, Serialize};

use crate::{Advance, BufferId, SetKey, history};

/// The effects of one instance in one turn. Each event appends to them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    pub sends: Vec<Sent>,
    pub calls: Vec<CallStart>,
    /// Attempts that are no longer waited for. One may also be in `calls`.
    pub abandoned_calls: Vec<CallId>,
    /// Of requests within Baton. One may also be in `calls`, and then came first.
    pub withdrawals: Vec<Withdrawal>,
    /// In order.
    pub ownership: Vec<Ownership>,
    pub replies: Vec<(ReturnAddress, Response)>,
    pub logs: Vec<(LogLevel, String)>,
    /// The keys that were set. The instance may have given one up again already.
    pub initiated: Vec<SetKey>,
    /// For [`OwnedKeys`](crate::OwnedKeys): what the latest event added to each count, if it has noted all of that.
    pub key_counts: Option<BTreeMap<SetKey, i64>>,
    /// In order, so the last of each key counts.
    pub advances: Vec<Advance>,
    /// Spilled buffers that an activity needed. See [`State::restore`](crate::State::restore).
    pub unread: Vec<BufferId>,
    pub history: Vec<history::Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub id: MessageId,
    pub to: Destination,
    pub message: Outgoing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallStart {
    pub id: CallId,
    /// The same on every attempt, until the request is corrected.
    pub key: MessageId,
    /// Of an instance that the request starts.
    pub depth: u32,
    pub call: Call,
    pub timeout: Span,
}

/// Takes back the request of a call wherever nobody has taken it, and terminates an instance that belongs to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub key: MessageId,
    /// That instance runs its handlers first.
    pub compensate: bool,
    /// The call has only timed out and may yet take an answer, so that instance goes on.
    #[serde(default)]
    pub spares_callee: bool,
    /// The instance whose call it is. Only the interpreter's caller reads and writes this.
    #[serde(default)]
    pub by: Option<InstanceId>,
}

impl Withdrawal {
    pub fn new(key: MessageId, compensate: bool) -> Self {
        Self { key, compensate, spares_callee: false, by: None }
    }
}

/// The instance begins or ceases to belong to the call with this key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Began(MessageId),
    Ended(MessageId),
}
