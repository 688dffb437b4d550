//! Scopes and their handlers. The process itself is a scope.

use super::{Changes, Expr, Formula, InboundId, NodeId, Timer};
use crate::{Fault, FaultName, Span};

pub struct Scope {
    pub body: NodeId,
    /// Gives variables their first values, in order.
    pub initialisers: Vec<Expr<Changes>>,
    /// [`Catch`] nodes, in document order. Without one that fits, the standard's default handler runs.
    pub catches: Vec<NodeId>,
    pub compensation: Option<NodeId>,
    pub termination: Option<NodeId>,
    /// Each `onEvent` with its body, a scope that owns the event's variables and may own its sets and exchange.
    pub events: Vec<(InboundId, NodeId)>,
    pub alarms: Vec<EventAlarm>,
    pub isolated: bool,
    /// When false, termination waits for the scope to end.
    pub interruptible: bool,
    pub exit_on_standard_fault: bool,
}

impl Scope {
    /// A scope with the default handlers only.
    pub fn around(body: NodeId) -> Self {
        Self {
            body,
            initialisers: Vec::new(),
            catches: Vec::new(),
            compensation: None,
            termination: None,
            events: Vec::new(),
            alarms: Vec::new(),
            isolated: false,
            interruptible: true,
            exit_on_standard_fault: false,
        }
    }
}

pub struct EventAlarm {
    /// When absent, the first firing comes after one interval.
    pub first: Option<Timer>,
    pub repeat_every: Option<Expr<Span>>,
    /// A [`Scope`].
    pub body: NodeId,
}

/// A fault handler. With neither a name nor a type it is `catchAll`.
///
/// Of the handlers that fit a fault, one with its name beats one without. Then a better fit of the type wins, and any
/// fit beats having no type. Document order settles the rest.
pub struct Catch {
    pub name: Option<FaultName>,
    /// How well the handler's type fits the fault's data: 0 is best, and `None` is not at all.
    pub fit: Option<Formula<Fault, Option<u32>>>,
    /// Sets the fault variable, which this node owns.
    pub bind: Option<Formula<Fault, Changes>>,
    pub body: NodeId,
}
