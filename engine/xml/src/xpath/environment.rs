//! What an expression is evaluated in: its focus, and the program, stylesheet or query around it.

use chrono::{DateTime, Utc};

use super::eval::{Fuel, Outcome};
use super::{EvalError, Host, Item, Sequence};
use crate::atomic::Atomic;
use crate::{Node, QName};

#[derive(Clone, Copy)]
pub(crate) struct Focus<'a> {
    item: Option<ContextItem<'a>>,
    pub position: usize,
    pub size: usize,
}

#[derive(Clone, Copy)]
enum ContextItem<'a> {
    Node(&'a Node),
    Atomic(&'a Atomic),
}

impl<'a> Focus<'a> {
    pub const NONE: Self = Self { item: None, position: 0, size: 0 };

    pub fn on(node: &'a Node, position: usize, size: usize) -> Self {
        Self { item: Some(ContextItem::Node(node)), position, size }
    }

    pub fn on_item(item: &'a Item, position: usize, size: usize) -> Self {
        match item {
            Item::Node(node) => Self::on(node, position, size),
            Item::Atomic(atomic) => Self { item: Some(ContextItem::Atomic(atomic)), position, size },
        }
    }

    /// Itself, unless it is absent.
    pub fn present(self) -> Outcome<Self> {
        if self.item.is_some() { Ok(self) } else { Err(EvalError::NoContext) }
    }

    pub fn item(self) -> Outcome<Item> {
        match self.item {
            Some(ContextItem::Node(node)) => Ok(node.clone().into()),
            Some(ContextItem::Atomic(atomic)) => Ok(atomic.clone().into()),
            None => Err(EvalError::NoContext),
        }
    }

    #[inline]
    pub fn as_node(self) -> Option<&'a Node> {
        if let Some(ContextItem::Node(node)) = self.item { Some(node) } else { None }
    }

    pub fn node(self) -> Outcome<&'a Node> {
        match self.item {
            Some(ContextItem::Node(node)) => Ok(node),
            _ => Err(self.item()?.is_not("a node").with_code("XPTY0020")),
        }
    }
}

/// A [`Host`] that can take and give shared sequences, as a stylesheet can.
pub(crate) trait Environment {
    fn variable(&mut self, name: &QName) -> Outcome;

    fn call(&mut self, name: &QName, arguments: Vec<Sequence>, focus: Focus<'_>) -> Outcome;

    fn now(&self) -> Option<DateTime<Utc>> {
        None
    }

    /// Bits for a UUID, which differ at each call.
    fn random(&self) -> Option<u128> {
        None
    }

    /// A document that the caller has supplied under this URI.
    fn document(&self, _uri: &str) -> Option<Node> {
        None
    }

    fn document_uri(&self, _document: &Node) -> Option<String> {
        None
    }

    fn collection(&self, _uri: Option<&str>) -> Option<Vec<Node>> {
        None
    }

    /// Tells apart the transformations, each of which generates ids of its own.
    fn transformation(&self) -> u64 {
        0
    }
}

pub(crate) struct Hosted<'a> {
    pub host: &'a mut dyn Host,
    pub fuel: &'a Fuel,
}

impl Environment for Hosted<'_> {
    fn variable(&mut self, name: &QName) -> Outcome {
        self.host.variable(name).map(Sequence::from)
    }

    fn call(&mut self, name: &QName, arguments: Vec<Sequence>, focus: Focus<'_>) -> Outcome {
        let arguments = arguments.into_iter().map(|argument| argument.into_value(self.fuel)).collect::<Outcome<_>>()?;
        self.host.call(name, arguments, focus.node().ok()).map(Sequence::from)
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        self.host.now()
    }

    fn random(&self) -> Option<u128> {
        self.host.random()
    }
}

/// How often random bits have been asked for.
#[derive(Default)]
pub(crate) struct Draws(std::cell::Cell<u128>);

impl Draws {
    /// Steps of an odd length never meet, and so the low bits alone differ each time.
    pub fn next(&self, seed: Option<u128>) -> Option<u128> {
        const STEP: u128 = 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835;
        seed.map(|seed| seed.wrapping_add(self.0.replace(self.0.get() + 1).wrapping_mul(STEP)))
    }
}
