//! A checked, compiled process: a tree of activities in WS-BPEL 2.0's terms, whichever language it was written in.
//!
//! Ids index the tables of their process. Stored instances refer to them and a process is recompiled from its source,
//! so a compiler must give one source the same ids in every release. `shape` notices if it does not.

mod activity;
mod behaviours;
mod builder;
mod formula;
mod key;
mod messaging;
mod patterns;
mod scope;
mod shape;
mod trigger;

use std::{fmt, ops::Index, sync::Arc};

pub use activity::*;
use baton_xml::Position;
pub use behaviours::*;
pub use builder::Builder;
pub use formula::*;
pub use key::Key;
pub use messaging::*;
pub use patterns::*;
pub use scope::*;
use serde::{Deserialize, Serialize};
pub use trigger::*;

use crate::connector::{ConnectorCall, ConnectorSource};

#[derive(Default)]
pub struct Process {
    pub name: Arc<str>,
    /// For people to see. How it runs is up to its `behaviours`.
    pub language: Language,
    /// The vendor's dialect of that language, if any. It too is for people to see.
    pub dialect: Option<&'static str>,
    pub behaviours: Behaviours,
    /// The source file's path inside its deployment.
    pub file: String,
    /// Parents come before their children. The first is the process's own [`Scope`].
    pub nodes: Vec<Node>,
    pub variables: Vec<Variable>,
    pub sets: Vec<CorrelationSet>,
    pub links: Vec<Link>,
    pub exchanges: Vec<Exchange>,
    pub inbounds: Vec<Inbound>,
    pub operations: Vec<Operation>,
    pub schedules: Vec<Schedule>,
    /// One for each `send` and `invoke`.
    pub recipients: Vec<Recipient>,
    pub callees: Vec<(Callee, Position)>,
    pub connector_sources: Vec<ConnectorSource>,
    pub connector_calls: Vec<(NodeId, ConnectorCall)>,
    /// In standard WS-BPEL, one for each partner link on which the process receives.
    pub services: Vec<crate::soap::Service>,
    /// What [`Process::links_leaving`] gives for each node, once it has been asked.
    pub links_leaving: std::sync::OnceLock<Vec<Vec<LinkId>>>,
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Process({})", self.name)
    }
}

impl Process {
    /// The node itself, and then those around it.
    pub fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), move |node| self[*node].parent)
    }

    /// The links that start at the node or inside it, and belong to a flow around it.
    pub fn links_leaving(&self, node: NodeId) -> &[LinkId] {
        if self.links.is_empty() {
            return &[];
        }
        let by_node = self.links_leaving.get_or_init(|| {
            let mut by_node = vec![Vec::new(); self.nodes.len()];
            for (id, link) in (0..).map(LinkId).zip(&self.links) {
                let left = self.lineage(link.source).take_while(|node| *node != link.owner);
                left.for_each(|node| by_node[node.0 as usize].push(id));
            }
            by_node
        });
        &by_node[node.0 as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    Compact,
    Bpel,
}

macro_rules! table {
    ($id:ident, $row:ident, $table:ident) => {
        #[doc = concat!("An index into [`Process::", stringify!($table), "`].")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(pub u32);

        impl Index<$id> for Process {
            type Output = $row;

            fn index(&self, id: $id) -> &$row {
                &self.$table[id.0 as usize]
            }
        }
    };
}

table!(NodeId, Node, nodes);
table!(VariableId, Variable, variables);
table!(SetId, CorrelationSet, sets);
table!(LinkId, Link, links);
table!(ExchangeId, Exchange, exchanges);
table!(InboundId, Inbound, inbounds);

impl NodeId {
    pub const ROOT: Self = Self(0);
}

pub struct Node {
    pub parent: Option<NodeId>,
    /// The element as it was written, such as `receive`. Empty for a node that the compiler added.
    pub element: &'static str,
    pub name: Option<Arc<str>>,
    pub position: Position,
    pub join: Option<Join>,
    /// The links that start here.
    pub sources: Vec<LinkId>,
    pub activity: Activity,
}

impl Node {
    /// How messages and history refer to it.
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => name.to_string(),
            None => format!("{} at line {}", self.element, self.position.line),
        }
    }
}

/// Each run of the owner has a variable of its own.
pub struct Variable {
    pub name: Arc<str>,
    /// A [`Scope`] or a [`Catch`].
    pub owner: NodeId,
    /// The compiler added it, for instance for a partner link's endpoint, so users don't see it.
    pub hidden: bool,
}

pub struct CorrelationSet {
    pub name: Arc<str>,
    /// A [`Scope`].
    pub owner: NodeId,
    /// How long a key stays taken after its instance has given it up.
    pub remember: Option<crate::Span>,
}

/// Pairs a request with its reply: one message exchange, on one operation. Each run of the owner has its own.
pub struct Exchange {
    pub operation: Arc<str>,
    /// The [`Scope`] that must not complete while the request is open.
    pub owner: NodeId,
}

pub struct Link {
    pub name: Arc<str>,
    /// A `flow`.
    pub owner: NodeId,
    pub source: NodeId,
    pub target: NodeId,
    /// Absent means true.
    pub transition: Option<Expr<bool>>,
}

/// The links that end at an activity.
pub struct Join {
    pub links: Vec<LinkId>,
    /// Absent means that one true link is enough.
    pub condition: Option<Expr<bool>>,
    pub suppress_failure: bool,
}
