//! The values of expressions, and XPath's conversions between them.

use std::borrow::Cow;

use rust_decimal::Decimal;

use super::{Dialect, EvalError, decimal};
use crate::excerpt;
use crate::time::{Duration, Moment};
use crate::{Node, trim};

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// Nodes of any documents. A path gives them in document order. With none, this is also the empty sequence.
    Nodes(Vec<Node>),
    Boolean(bool),
    Number(f64),
    /// An `xs:decimal` or an integer. Only the 2.0 dialect makes one.
    Decimal(Decimal),
    String(String),
    Duration(Duration),
    Moment(Moment),
    /// Two or more single items, not all of them nodes. Only the 2.0 dialect makes one.
    Sequence(Vec<Value>),
}

impl Value {
    pub const EMPTY: Self = Self::Nodes(Vec::new());

    /// What `string()` gives. Of several items the first counts.
    pub fn string(&self) -> Cow<'_, str> {
        match self {
            Self::Nodes(nodes) => nodes.first().map(Node::string_value).unwrap_or_default(),
            Self::Boolean(true) => "true".into(),
            Self::Boolean(false) => "false".into(),
            Self::Number(number) => number_to_string(*number).into(),
            Self::Decimal(number) => number.normalize().to_string().into(),
            Self::String(text) => text.into(),
            Self::Duration(duration) => duration.to_string().into(),
            Self::Moment(moment) => moment.to_string().into(),
            Self::Sequence(items) => items.first().map(Self::string).unwrap_or_default(),
        }
    }

    /// What XPath 1.0's `number()` gives.
    pub fn number(&self) -> f64 {
        self.number_in(Dialect::XPath1)
    }

    pub(crate) fn number_in(&self, dialect: Dialect) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Decimal(number) => decimal::to_double(*number),
            Self::Boolean(boolean) => f64::from(*boolean),
            _ => parse_number(&self.string(), dialect),
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Decimal(_))
    }

    /// What `boolean()` gives.
    pub fn boolean(&self) -> bool {
        match self {
            Self::Boolean(boolean) => *boolean,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Decimal(number) => !number.is_zero(),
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

    pub(crate) fn items(&self) -> Cow<'_, [Value]> {
        match self {
            Self::Nodes(nodes) if nodes.len() != 1 => nodes.iter().cloned().map(Self::from).collect(),
            Self::Sequence(items) => items.into(),
            item => std::slice::from_ref(item).into(),
        }
    }

    pub(crate) fn into_nodes(self) -> Result<Vec<Node>, EvalError> {
        match self {
            Self::Nodes(nodes) => Ok(nodes),
            other => Err(other.is_not("a node-set")),
        }
    }

    pub(crate) fn is_not(&self, expected: &str) -> EvalError {
        let kind = match self {
            Self::Nodes(_) => "node",
            Self::Boolean(_) => "boolean",
            Self::Number(_) | Self::Decimal(_) => "number",
            Self::String(_) => "string",
            Self::Duration(_) => "duration",
            Self::Moment(_) => "date or time",
            Self::Sequence(_) => "sequence that starts with",
        };
        EvalError::Invalid(format!("expected {expected} but found the {kind} `{}`", excerpt(&self.string())))
    }

    /// A node as its text, and any other item as it is.
    pub(crate) fn atomize(self) -> Self {
        match self {
            Self::Nodes(_) => self.string().into(),
            item => item,
        }
    }

    /// The work that copying this value costs.
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::String(text) => 1 + text.len() / 16,
            Self::Sequence(items) => items.iter().map(|item| 2 + item.weight()).sum(),
            _ => self.count(),
        }
    }

    /// The work that reading the text of every item costs.
    pub(crate) fn text_weight(&self) -> usize {
        match self {
            Self::Nodes(nodes) => nodes.iter().map(text_weight).sum(),
            Self::Sequence(items) => items.iter().map(Self::text_weight).sum(),
            _ => self.weight(),
        }
    }

    /// The work that [`Value::string`] costs.
    pub(crate) fn first_text_weight(&self) -> usize {
        match self {
            Self::Nodes(nodes) => nodes.first().map_or(0, text_weight),
            Self::Sequence(items) => items.first().map_or(0, Self::text_weight),
            _ => self.weight(),
        }
    }
}

fn text_weight(node: &Node) -> usize {
    node.size() + node.text_length() / 16
}

/// Joins values into one flat sequence.
impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let (mut nodes, mut items) = (Vec::new(), Vec::new());
        for value in values {
            match value {
                Self::Nodes(more) if items.is_empty() => nodes.extend(more),
                other => items.extend(nodes.drain(..).map(Self::from).chain(other.into_items())),
            }
        }
        if items.len() > 1 { Self::Sequence(items) } else { items.pop().unwrap_or(Self::Nodes(nodes)) }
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
    i64: |integer| Self::Decimal(integer.into());
    String: |text| Self::String(text);
    &str: |text| Self::String(text.to_owned());
    Cow<'_, str>: |text| Self::String(text.into_owned());
}

/// A number as XPath writes it: the shortest digits that identify it, and never an exponent.
pub fn number_to_string(number: f64) -> String {
    match number {
        f64::INFINITY => "Infinity".to_owned(),
        f64::NEG_INFINITY => "-Infinity".to_owned(),
        0.0 => "0".to_owned(),
        _ => number.to_string(),
    }
}

/// Reads a number, or gives NaN. Only the 2.0 dialect knows exponents, a plus sign and `INF`.
pub(super) fn parse_number(text: &str, dialect: Dialect) -> f64 {
    let text = trim(text);
    let is_2 = dialect == Dialect::XPath2;
    let allowed = |b: u8| matches!(b, b'0'..=b'9' | b'.' | b'-') || (is_2 && matches!(b, b'e' | b'E' | b'+'));
    if text.bytes().all(allowed) || (is_2 && matches!(text, "INF" | "-INF")) {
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
