//! The activities that take a stream of messages: `aggregate` and `resequence`.

use super::{Activity, Collect, Expr, Formula, InboundId, NodeId, SetId, Timer, VariableId};
use crate::{Destination, Message, Span};

/// Takes parts until one of its endings is met. It has at least one.
pub struct Aggregate {
    pub part: InboundId,
    pub closer: Option<InboundId>,
    /// Runs for each part, before the part is collected and the endings are tested.
    pub body: NodeId,
    pub collect: Option<Collect>,
    /// Gets the number of parts so far.
    pub counter: Option<VariableId>,
    /// Gets the name of the ending.
    pub ended_by: Option<VariableId>,
    pub good_enough: Option<Expr<bool>>,
    pub condition: Option<Expr<bool>>,
    pub count: Option<Count>,
    pub deadline: Option<Timer>,
    /// The longest wait for one part.
    pub idle: Option<Expr<Span>>,
}

pub struct Count {
    /// `None` while it is not known.
    pub wanted: Expr<Option<u32>>,
    /// It reads the newest part, so it means nothing before the first.
    pub needs_part: bool,
}

/// Runs its body for each message, in the order of their positions.
pub struct Resequence {
    pub inbound: InboundId,
    /// The set whose key names the sequence.
    pub set: SetId,
    pub body: NodeId,
    /// Reads no variables.
    pub position: Formula<Message, u64>,
    /// For a key that has no position yet. `None` starts wherever its first message does.
    pub start: Expr<Option<u64>>,
    /// How long a message may wait for those before it.
    pub gap: Expr<Span>,
    /// How many messages may wait.
    pub buffer: Expr<u32>,
    /// How long the activity goes on once nothing waits.
    pub idle: Expr<Span>,
    /// How long a position that does not move is kept.
    pub remember: Span,
    pub rejects: Destination,
}

impl Activity {
    /// Whether it goes on taking messages after its first, so that those which could start an instance also join one.
    pub fn takes_many(&self) -> bool {
        matches!(self, Self::Aggregate(_) | Self::Resequence(_))
    }
}
