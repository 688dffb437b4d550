//! A value whose nodes may still be a shared list. Whoever only counts them, or picks some, does not pay for the rest.

use super::Value;
use super::eval::{Fuel, Outcome};
use crate::Node;
use crate::tree::NodeList;

/// With fewer nodes than this, looking at each is as quick as any other way.
pub(super) const LONG: usize = 16;

#[derive(Clone)]
pub(crate) enum Lazy {
    Value(Value),
    List(NodeList),
}

impl Lazy {
    /// For a value that will be read many times.
    pub fn shared(self) -> Self {
        match &self {
            Self::Value(Value::Nodes(nodes)) if nodes.len() >= LONG => NodeList::of(nodes).map_or(self, Self::List),
            _ => self,
        }
    }

    pub fn boolean(&self) -> bool {
        match self {
            Self::Value(value) => value.boolean(),
            Self::List(list) => list.len() > 0,
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Value(value) => value.count(),
            Self::List(list) => list.len(),
        }
    }

    pub fn contains(&self, node: &Node) -> bool {
        match self {
            Self::Value(value) => matches!(value, Value::Nodes(nodes) if nodes.contains(node)),
            Self::List(list) => list.contains(node),
        }
    }

    /// The work that copying it costs.
    pub fn weight(&self) -> usize {
        match self {
            Self::Value(value) => value.weight(),
            Self::List(_) => 1,
        }
    }

    /// For whoever reads no more than the first node: a list is cut short after that.
    pub fn into_head(self) -> Value {
        match self {
            Self::Value(value) => value,
            Self::List(list) => Value::Nodes(list.iter().take(1).collect()),
        }
    }

    pub fn into_value(self, fuel: &Fuel) -> Outcome {
        match self {
            Self::Value(value) => Ok(value),
            Self::List(list) => fuel.burn(list.len()).map(|()| Value::Nodes(list.iter().collect())),
        }
    }

    pub fn into_nodes(self, fuel: &Fuel) -> Outcome<Vec<Node>> {
        self.into_value(fuel)?.into_nodes()
    }
}

impl From<Value> for Lazy {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}
