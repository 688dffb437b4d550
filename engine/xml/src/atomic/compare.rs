//! Comparing two atomic values. Numbers of different types are first promoted to the wider one.

use std::cmp::Ordering;

use super::lexical::invalid;
use super::{Atomic, Error, Result, Type, error, parse_double};
use crate::time::MomentKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Values without an order, such as NaN, are only unequal.
    pub fn holds(self, ordering: Option<Ordering>) -> bool {
        ordering.map_or(self == Self::NotEqual, |ordering| match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        })
    }

    /// The comparison that says the same with the operands exchanged.
    pub fn flip(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }
}

impl Atomic {
    /// As `eq`, `lt` and the like, for which an untyped value is a string.
    pub fn compare(&self, comparison: Comparison, other: &Self) -> Result<bool> {
        let holds = match comparison.is_equality() {
            true => self.equals(other).map(|is_equal| is_equal == (comparison == Comparison::Equal)),
            false => self.ordering(other).map(|ordering| comparison.holds(ordering)),
        };
        holds.ok_or_else(|| self.incomparable(other))
    }

    /// As `=`, `<` and the like, for which an untyped value is read as whatever the other is.
    pub fn compare_general(&self, comparison: Comparison, other: &Self) -> Result<bool> {
        match (self, other) {
            (_, Self::Untyped(text)) => self.compare_untyped(comparison, text),
            (Self::Untyped(text), _) => other.compare_untyped(comparison.flip(), text),
            _ => self.compare(comparison, other),
        }
    }

    /// As [`Atomic::compare_general`], with untyped text on the right.
    pub fn compare_untyped(&self, comparison: Comparison, text: &str) -> Result<bool> {
        match self {
            Self::Untyped(own) | Self::String(own, _) => Ok(comparison.holds(Some((**own).cmp(text)))),
            _ if let Some(number) = self.as_f64() => {
                let other = parse_double(text).ok_or_else(|| invalid(text, Type::Double))?;
                Ok(comparison.holds(number.partial_cmp(&other)))
            }
            _ => self.compare(comparison, &Self::parse(text, self.type_of())?),
        }
    }

    /// `None` if one is NaN, and an error if their types have no order.
    pub fn order(&self, other: &Self) -> Result<Option<Ordering>> {
        self.ordering(other).ok_or_else(|| self.incomparable(other))
    }

    /// As `eq`, but NaN is the same as itself, and values that cannot be compared just differ.
    pub fn same(&self, other: &Self) -> bool {
        self.equals(other) == Some(true) || (self.is_nan() && other.is_nan())
    }

    /// `None` if they cannot be compared.
    pub(crate) fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            _ if let (Some(a), Some(b)) = (self.as_str(), other.as_str()) => Some(a == b),
            (Self::Duration(a, _), Self::Duration(b, _)) => Some(a == b),
            (Self::Moment(a), Self::Moment(b)) if a.kind == b.kind => Some(a.to_utc() == b.to_utc()),
            (Self::QName(a), Self::QName(b)) => Some(a.name == b.name),
            (Self::Binary(a, of), Self::Binary(b, other)) if of == other => Some(a == b),
            _ => self.ordering(other).map(|ordering| ordering == Some(Ordering::Equal)),
        }
    }

    fn ordering(&self, other: &Self) -> Option<Option<Ordering>> {
        Some(match (self, other) {
            (Self::Integer(a, _), Self::Integer(b, _)) => a.partial_cmp(b),
            (Self::Double(_), _) | (_, Self::Double(_)) => self.as_f64()?.partial_cmp(&other.as_f64()?),
            (Self::Float(_), _) | (_, Self::Float(_)) => self.as_f32()?.partial_cmp(&other.as_f32()?),
            (Self::Boolean(a), Self::Boolean(b)) => a.partial_cmp(b),
            (Self::Duration(a, of), Self::Duration(b, other)) if of == other && *of != Type::Duration => {
                (a.months(), a.nanos()).partial_cmp(&(b.months(), b.nanos()))
            }
            (Self::Moment(a), Self::Moment(b))
                if a.kind == b.kind && matches!(a.kind, MomentKind::DateTime | MomentKind::Date | MomentKind::Time) =>
            {
                a.to_utc().partial_cmp(&b.to_utc())
            }
            _ if let Some(text) = self.as_str() => text.partial_cmp(other.as_str()?),
            _ => self.as_decimal()?.partial_cmp(&other.as_decimal()?),
        })
    }

    fn incomparable(&self, other: &Self) -> Box<Error> {
        let (a, b) = (self.described(), other.described());
        let message = match self.equals(other) {
            Some(_) => format!("{a} and {b} can be equal or not, but have no order"),
            None => format!("{a} cannot be compared with {b}; cast one to the type of the other"),
        };
        error("XPTY0004", message)
    }
}
