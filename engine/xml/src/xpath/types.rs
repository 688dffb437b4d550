//! Sequence types: matching a value against one, converting a value to one, and casts.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::ast::{NodeTest, TypeOperator};
use super::eval::{Fuel, Outcome};
use super::parse::Parser;
use super::{Dialect, EvalError, Item, Sequence, StaticContext, SyntaxError};
use crate::atomic::Type;

#[derive(Clone)]
pub(crate) struct SequenceType {
    pub item: ItemType,
    pub count: RangeInclusive<usize>,
    /// As it is written.
    pub text: Arc<str>,
}

#[derive(Clone)]
pub(crate) enum ItemType {
    Any,
    Node(NodeTest),
    Atomic(Type),
}

impl ItemType {
    #[inline]
    pub fn matches(&self, item: &Item) -> bool {
        match (self, item) {
            (Self::Any, _) => true,
            (Self::Node(test), Item::Node(node)) => test.matches(node),
            (Self::Atomic(target), Item::Atomic(atomic)) => atomic.is(*target),
            _ => false,
        }
    }
}

impl SequenceType {
    pub fn parse(text: &str, context: &StaticContext<'_, '_>) -> Result<Self, SyntaxError> {
        Parser::whole(text, context, |parser| parser.sequence_type())
    }

    #[inline]
    pub fn matches(&self, value: &Sequence) -> bool {
        if let Sequence::One(item) = value {
            return self.count.contains(&1) && self.item.matches(item);
        }
        self.count.contains(&value.len())
            && match (&self.item, value) {
                (ItemType::Any, _) => true,
                (item, Sequence::Integers(..)) => item.matches(&value.at(0)),
                (item, _) => value.each().all(|each| item.matches(&each)),
            }
    }

    #[inline]
    pub fn holds(&self, value: &Sequence, fuel: &Fuel) -> Outcome<bool> {
        fuel.burn(if matches!(value, Sequence::Integers(..)) { 1 } else { 1 + value.len() / 2 })?;
        Ok(self.matches(value))
    }

    /// The value, if it matches.
    pub fn check(&self, value: Sequence, fuel: &Fuel) -> Outcome {
        if self.holds(&value, fuel)? {
            return Ok(value);
        }
        let stray = value.each().find(|item| self.count.contains(&value.len()) && !self.item.matches(item));
        Err(stray.map_or_else(|| value.is_not(&self.text), |item| item.is_not(&self.text)))
    }

    /// Applies the rules for the arguments and results of functions.
    pub fn convert(&self, value: Sequence, dialect: Dialect, fuel: &Fuel) -> Outcome {
        let value = if dialect.is_lenient() && *self.count.end() == 1 { value.slice(0..1) } else { value };
        match self.item {
            ItemType::Atomic(target) if self.count.contains(&value.len()) => {
                if self.holds(&value, fuel)? {
                    return Ok(value);
                }
                fuel.burn_reading(&value)?;
                value.each().map(|item| item.convert(target, dialect)).collect()
            }
            _ => self.check(value, fuel),
        }
    }

    pub(super) fn apply(&self, operator: TypeOperator, value: Sequence, fuel: &Fuel) -> Outcome {
        match operator {
            TypeOperator::InstanceOf => self.holds(&value, fuel).map(Sequence::from),
            TypeOperator::Declared => self.check(value, fuel),
            TypeOperator::TreatAs => self.check(value, fuel).map_err(|error| error.with_code("XPDY0050")),
            TypeOperator::CastAs => self.cast(&value, fuel),
            TypeOperator::CastableAs => match self.cast(&value, fuel) {
                Err(limit @ EvalError::Limit(..)) => Err(limit),
                cast => Ok(cast.is_ok().into()),
            },
        }
    }

    fn cast(&self, value: &Sequence, fuel: &Fuel) -> Outcome {
        match (&self.item, value.each().next()) {
            _ if !self.count.contains(&value.len()) => Err(value.is_not(&format!("one item to cast as {self}"))),
            (ItemType::Atomic(target), Some(item)) => {
                fuel.burn(item.text_weight())?;
                item.cast(*target).map(Sequence::from)
            }
            _ => Ok(Sequence::Empty),
        }
    }
}

impl fmt::Display for SequenceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
