//! A parsed selector. Chains of one precedence are lists, so the tree is only as deep as the text is nested.

use jaq_core::ops::{Cmp, Math};

use super::{body::BodyTest, field::Field, number::Number};
use crate::wildcard::Wildcards;

pub enum Expr {
    Boolean(bool),
    Number(Number),
    String(Box<str>),
    Field(Field),
    Or(Vec<Expr>),
    And(Vec<Expr>),
    Not(Box<Expr>),
    Compare(Box<Expr>, Cmp, Box<Expr>),
    Between {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
        negated: bool,
    },
    /// The strings are sorted.
    In(Box<Expr>, Vec<Box<str>>),
    Like(Box<Expr>, Box<str>, Wildcards),
    IsNull(Box<Expr>),
    Body(Box<BodyTest>),
    Arithmetic(Box<Expr>, Vec<(Math, Expr)>),
}

/// Only numbers have an order.
pub fn needs_order(comparison: Cmp) -> bool {
    !matches!(comparison, Cmp::Eq | Cmp::Ne)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Number,
    String,
}

impl Expr {
    /// `None` if it depends on the message.
    pub fn static_type(&self) -> Option<Type> {
        match self {
            Self::Field(_) => None,
            Self::String(_) => Some(Type::String),
            Self::Number(_) | Self::Arithmetic(..) => Some(Type::Number),
            Self::Boolean(_)
            | Self::Or(_)
            | Self::And(_)
            | Self::Not(_)
            | Self::Compare(..)
            | Self::Between { .. }
            | Self::In(..)
            | Self::Like(..)
            | Self::IsNull(_)
            | Self::Body(_) => Some(Type::Boolean),
        }
    }
}
