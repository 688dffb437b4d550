//! The kinds of activity, and the shapes of those that neither handle messages nor open a scope.

use super::{
    Aggregate, Catch, Changes, Expr, Formula, InboundId, Invoke, NodeId, Reply, Resequence, Scope, SendMessage,
    VariableId,
};
use crate::{Fault, Span, Timestamp, Value};

pub enum Activity {
    Empty,
    /// Also `validate`, which changes nothing and may fault.
    Assign(Expr<Changes>),
    Log {
        level: LogLevel,
        text: Expr<String>,
    },
    Wait(Timer),
    Throw(Expr<Fault>),
    Rethrow,
    Exit,
    /// `compensateScope` with a target, which is a [`Scope`], and `compensate` without.
    Compensate {
        target: Option<NodeId>,
    },

    /// Also `receive`, which is a pick with one message and no activity for it.
    Pick(Pick),
    Aggregate(Box<Aggregate>),
    Resequence(Box<Resequence>),
    Reply(Reply),
    Send(SendMessage),
    Invoke(Box<Invoke>),

    Sequence(Vec<NodeId>),
    Flow(Vec<NodeId>),
    If {
        branches: Vec<(Expr<bool>, NodeId)>,
        otherwise: Option<NodeId>,
    },
    While {
        condition: Expr<bool>,
        body: NodeId,
    },
    RepeatUntil {
        body: NodeId,
        condition: Expr<bool>,
    },
    ForEach(Box<ForEach>),
    Scope(Box<Scope>),
    /// Only ever one of its scope's [`Scope::catches`].
    Catch(Catch),
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::EnumString, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

pub enum Timer {
    For(Expr<Span>),
    Until(Expr<Timestamp>),
}

pub struct Pick {
    pub messages: Vec<(InboundId, Option<NodeId>)>,
    /// In document order, which settles a tie.
    pub alarms: Vec<(Timer, NodeId)>,
}

pub struct ForEach {
    pub rounds: Rounds,
    /// Sets the body's counter, item and index variables as a round starts.
    pub bind: Formula<Round, Changes>,
    /// A [`Scope`], run once for each round.
    pub body: NodeId,
    pub parallel: bool,
    pub max_parallel: Option<Expr<u32>>,
    pub completion: Option<Completion>,
    pub collect: Option<Collect>,
    /// Ends the activity normally, terminating the rounds that still run.
    pub timeout: Option<Expr<Span>>,
}

pub enum Rounds {
    /// From the first to the last, both included.
    Counter { first: Expr<u32>, last: Expr<u32> },
    /// The value is a JSON array, with a round for each item.
    Items(Expr<Value>),
}

pub struct Round {
    /// The counter's value, or the item's index from 0.
    pub number: u32,
    pub item: Option<Value>,
}

pub struct Completion {
    pub branches: Expr<u32>,
    pub successful_only: bool,
}

/// Gathers a result from each round that completes, as a JSON array in the order of the rounds.
pub struct Collect {
    /// Evaluated as the round ends, while its variables still exist.
    pub result: Expr<Value>,
    pub into: VariableId,
}
