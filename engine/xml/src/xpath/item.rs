//! One item of a sequence, and the conversions of a single item.

use std::borrow::Cow;

use super::eval::Outcome;
use super::value::{number_to_string, parse_number};
use super::{Dialect, EvalError};
use crate::atomic::{self, Atomic, Type};
use crate::{Node, NodeKind, excerpt};

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Node(Node),
    Atomic(Atomic),
}

impl Item {
    /// What `string()` gives.
    #[inline]
    pub fn string(&self) -> Cow<'_, str> {
        match self {
            Self::Node(node) => node.string_value(),
            Self::Atomic(atomic) => atomic.text(),
        }
    }

    pub fn as_node(&self) -> Option<&Node> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    /// What `data()` gives. No node has a schema type.
    pub fn atomize(&self) -> Atomic {
        match self {
            Self::Node(node) if is_untyped(node) => Atomic::untyped(&*node.string_value()),
            Self::Node(node) => node.value().into(),
            Self::Atomic(atomic) => atomic.clone(),
        }
    }

    pub(crate) fn string_in(&self, dialect: Dialect) -> Cow<'_, str> {
        match self {
            Self::Atomic(Atomic::Double(number)) if dialect.is_1() => number_to_string(*number).into(),
            other => other.string(),
        }
    }

    /// What `number()` gives.
    pub(crate) fn number_in(&self, dialect: Dialect) -> f64 {
        match self {
            Self::Atomic(Atomic::Double(number)) => *number,
            Self::Atomic(atomic) if !dialect.is_1() || atomic.as_str().is_none() => atomic.number(),
            text if dialect.is_1() => parse_number(&text.string()),
            text => atomic::parse_double(&text.string()).unwrap_or(f64::NAN),
        }
    }

    /// Its text, if it is an `xs:untypedAtomic` once it is atomized.
    #[inline]
    pub(crate) fn untyped(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Node(node) if is_untyped(node) => Some(node.string_value()),
            Self::Atomic(Atomic::Untyped(text)) => Some(Cow::Borrowed(text)),
            _ => None,
        }
    }

    /// Whether it is a node, a string, a URI or untyped.
    pub(crate) fn is_text(&self) -> bool {
        !matches!(self, Self::Atomic(atomic) if atomic.as_str().is_none())
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Atomic(atomic) if atomic.is_numeric())
    }

    pub(crate) fn is_boolean(&self) -> bool {
        matches!(self, Self::Atomic(Atomic::Boolean(_)))
    }

    pub(crate) fn boolean(&self) -> Outcome<bool> {
        match self {
            Self::Node(_) => Ok(true),
            Self::Atomic(Atomic::Boolean(boolean)) => Ok(*boolean),
            Self::Atomic(atomic) => Ok(atomic.effective_boolean()?),
        }
    }

    pub(crate) fn cast(&self, target: Type) -> Outcome<Atomic> {
        Ok(match self {
            Self::Node(node) if target != Type::QName => Atomic::parse(&node.string_value(), target)?,
            Self::Node(_) => self.atomize().cast(target)?,
            Self::Atomic(atomic) => atomic.cast(target)?,
        })
    }

    /// As an argument of this type.
    pub(crate) fn convert(&self, target: Type, dialect: Dialect) -> Outcome<Atomic> {
        match target {
            Type::AnyAtomic => Ok(self.atomize()),
            Type::String if dialect.is_lenient() => Ok(self.string_in(dialect).into()),
            Type::Double if dialect.is_lenient() => Ok(self.number_in(dialect).into()),
            Type::Numeric if dialect.is_1() => Ok(self.number_in(dialect).into()),
            Type::Numeric if dialect.is_lenient() && !self.is_number() => Ok(self.lenient_number()),
            _ => match self.untyped() {
                Some(text) if target == Type::Numeric => Ok(Atomic::parse(&text, Type::Double)?),
                Some(text) if target != Type::QName => Ok(Atomic::parse(&text, target)?),
                _ => Ok(self.atomize().convert(target)?),
            },
        }
    }

    /// What `number()` gives, except that text which is written as a decimal stays exact.
    pub(super) fn lenient_number(&self) -> Atomic {
        let exact = self.is_text().then(|| atomic::parse_decimal(&self.string())).flatten();
        exact.map_or_else(|| self.number_in(Dialect::XPath2).into(), Atomic::from)
    }

    /// The work that reading its text costs.
    #[inline]
    pub(crate) fn text_weight(&self) -> usize {
        match self {
            Self::Node(node) => node.text_weight(),
            Self::Atomic(atomic) => atomic.weight(),
        }
    }

    /// Such as "the string `a`", for a message.
    pub(crate) fn described(&self) -> String {
        let kind = match self {
            Self::Node(node) if node.is_element() => return format!("the element <{}>", node.qualified_name()),
            Self::Node(node) if node.kind() == NodeKind::Document => return "a document node".to_owned(),
            Self::Node(_) => "node".to_owned(),
            Self::Atomic(Atomic::Boolean(_)) => "boolean".to_owned(),
            Self::Atomic(Atomic::String(..)) => "string".to_owned(),
            Self::Atomic(Atomic::Double(_)) => "number".to_owned(),
            Self::Atomic(atomic) => atomic.type_of().to_string(),
        };
        format!("the {kind} `{}`", excerpt(&self.string_in(Dialect::XPath1)))
    }

    pub(crate) fn is_not(&self, expected: &str) -> EvalError {
        EvalError::new("XPTY0004", format!("expected {expected} but found {}", self.described()))
    }
}

fn is_untyped(node: &Node) -> bool {
    !matches!(node.kind(), NodeKind::Comment | NodeKind::ProcessingInstruction | NodeKind::Namespace)
}

impl From<Node> for Item {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl<T: Into<Atomic>> From<T> for Item {
    fn from(value: T) -> Self {
        Self::Atomic(value.into())
    }
}
