//! What an instance asks of the world. The caller commits it together with the new state.

use baton_model::{Call, CallId, Destination, MessageId, Outgoing, Response, ReturnAddress, Span, process::LogLevel};

use crate::{Advance, PileId, history};

/// The effects of one instance in one turn. Each event appends to them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    pub sends: Vec<Sent>,
    pub calls: Vec<CallStart>,
    /// Attempts whose result is no longer wanted. One may also be in `calls`.
    pub abandoned_calls: Vec<CallId>,
    pub replies: Vec<(ReturnAddress, Response)>,
    pub logs: Vec<(LogLevel, String)>,
    /// In order, so the last of each key counts.
    pub advances: Vec<Advance>,
    /// Sealed piles that an activity needed. See [`State::unseal`](crate::State::unseal).
    pub unread: Vec<PileId>,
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
    /// The same on every attempt.
    pub key: MessageId,
    pub call: Call,
    pub timeout: Span,
}
