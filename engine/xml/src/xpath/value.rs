//! The values that a host gives to an expression and gets from it, and XPath 1.0's numbers.

use std::borrow::Cow;

use super::eval::{Fuel, Outcome};
use super::{Item, Sequence};
use crate::atomic::{Atomic, Type};
use crate::{Node, trim};

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// Nodes of any documents. A path gives them in document order. With none, this is also the empty sequence.
    Nodes(Vec<Node>),
    Boolean(bool),
    Number(f64),
    String(String),
    /// A value of any other type. XPath 1.0 makes none.
    Atomic(Atomic),
    /// Two or more single items, not all of them nodes. XPath 1.0 makes none.
    Sequence(Vec<Value>),
}

impl Value {
    pub const EMPTY: Self = Self::Nodes(Vec::new());

    /// What XPath 1.0's `string()` gives. Of several items the first counts.
    pub fn string(&self) -> Cow<'_, str> {
        match self {
            Self::Nodes(nodes) => nodes.first().map(Node::string_value).unwrap_or_default(),
            Self::Boolean(true) => "true".into(),
            Self::Boolean(false) => "false".into(),
            Self::Number(number) => number_to_string(*number).into(),
            Self::String(text) => text.into(),
            Self::Atomic(atomic) => atomic.text(),
            Self::Sequence(items) => items.first().map(Self::string).unwrap_or_default(),
        }
    }

    /// What XPath 1.0's `number()` gives.
    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Atomic(atomic) => atomic.number(),
            Self::Boolean(boolean) => f64::from(*boolean),
            _ => parse_number(&self.string()),
        }
    }

    /// What XPath 1.0's `boolean()` gives.
    pub fn boolean(&self) -> bool {
        match self {
            Self::Boolean(boolean) => *boolean,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Atomic(atomic) => atomic.effective_boolean().unwrap_or(true),
            Self::String(text) => !text.is_empty(),
            _ => self.count() > 0,
        }
    }

    /// The number of items.
    pub fn count(&self) -> usize {
        match self {
            Self::Nodes(nodes) => nodes.len(),
            Self::Sequence(items) => items.len(),
            _ => 1,
        }
    }

    /// Each item as a value of its own.
    pub fn into_items(self) -> Vec<Value> {
        match self {
            Self::Nodes(nodes) => nodes.into_iter().map(Self::from).collect(),
            Self::Sequence(items) => items,
            item => vec![item],
        }
    }
}

impl Sequence {
    pub fn into_value(self, fuel: &Fuel) -> Outcome<Value> {
        match self {
            Self::One(item) => Ok(item.into()),
            Self::List(_) => self.into_nodes(fuel).map(Value::Nodes),
            // A host gets a copy of each text, however many items share it.
            _ => {
                let items = self.into_items(fuel)?;
                fuel.burn(items.iter().filter(|item| item.as_node().is_none()).map(Item::text_weight).sum())?;
                Ok(items.into())
            }
        }
    }
}

impl From<Value> for Sequence {
    fn from(value: Value) -> Self {
        match value {
            Value::Nodes(nodes) => nodes.into(),
            Value::Boolean(boolean) => boolean.into(),
            Value::Number(number) => number.into(),
            Value::String(text) => text.into(),
            Value::Atomic(atomic) => atomic.into(),
            sequence => Vec::<Item>::from(sequence).into(),
        }
    }
}

impl From<Value> for Vec<Item> {
    fn from(value: Value) -> Self {
        match value {
            Value::Sequence(items) => items.into_iter().flat_map(Self::from).collect(),
            other => Sequence::from(other).iter().collect(),
        }
    }
}

impl From<Vec<Item>> for Value {
    fn from(mut items: Vec<Item>) -> Self {
        if let Some(nodes) = items.iter().map(|item| item.as_node().cloned()).collect() {
            return Self::Nodes(nodes);
        }
        if items.len() == 1 {
            items.remove(0).into()
        } else {
            Self::Sequence(items.into_iter().map(Self::from).collect())
        }
    }
}

macro_rules! conversions {
    ($($from:ty: |$value:ident| $into:expr;)*) => {$(
        impl From<$from> for Value {
            fn from($value: $from) -> Self {
                $into
            }
        }
    )*};
}

conversions! {
    Node: |node| Self::Nodes(vec![node]);
    bool: |boolean| Self::Boolean(boolean);
    f64: |number| Self::Number(number);
    i64: |integer| Self::Atomic(integer.into());
    String: |text| Self::String(text);
    &str: |text| Self::String(text.to_owned());
    Cow<'_, str>: |text| Self::String(text.into_owned());
    Item: |item| match item {
        Item::Node(node) => node.into(),
        Item::Atomic(Atomic::Boolean(boolean)) => boolean.into(),
        Item::Atomic(Atomic::Double(number)) => number.into(),
        Item::Atomic(Atomic::String(text, Type::String) | Atomic::Untyped(text)) => Self::from(&*text),
        Item::Atomic(other) => Self::Atomic(other),
    };
}

/// A number as XPath 1.0 writes it: the shortest digits that identify it, and never an exponent.
pub fn number_to_string(number: f64) -> String {
    match number {
        f64::INFINITY => "Infinity".to_owned(),
        f64::NEG_INFINITY => "-Infinity".to_owned(),
        0.0 => "0".to_owned(),
        _ => number.to_string(),
    }
}

/// Reads a number as XPath 1.0 does, or gives NaN.
pub(super) fn parse_number(text: &str) -> f64 {
    let text = trim(text);
    if text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'.' | b'-')) {
        text.parse().unwrap_or(f64::NAN)
    } else {
        f64::NAN
    }
}

/// XPath's `round()`, where a half goes up.
pub(crate) fn round(number: f64) -> f64 {
    let floor = number.floor();
    (if number - floor >= 0.5 { floor + 1.0 } else { floor }).copysign(number)
}
