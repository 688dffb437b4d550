//! Numbers as Java writes them. Integers compute as in Java too, and any other arithmetic is decimal.

use jaq_core::ops::Math;
use jaq_json::Num;

use super::tree::Comparison;
use crate::value::number;

#[derive(Clone)]
pub enum Number {
    Integer(i64),
    /// Within the range of Java's `double`, which bounds what a calculation costs.
    Decimal(Num),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    /// Reads a Java literal. The sign is taken with it because the smallest integer has no positive counterpart.
    pub fn from_literal(literal: &str, negative: bool) -> Option<Self> {
        let literal = literal.to_ascii_lowercase().replace('_', "");
        let integer = literal.strip_suffix('l').unwrap_or(&literal);
        let (digits, radix) = match integer.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0b", digits)) => (digits, 2),
            _ if literal.contains(['.', 'e', 'f', 'd']) => {
                let digits = literal.strip_suffix(['f', 'd']).unwrap_or(&literal);
                return Self::from_decimal(&format!("{}{digits}", if negative { "-" } else { "" }));
            }
            _ if integer.starts_with('0') => (integer, 8),
            _ => (integer, 10),
        };
        let magnitude = u64::from_str_radix(digits, radix).ok()?;
        // Any base but ten spells out the 64 bits, the sign among them.
        let value = if radix == 10 { i128::from(magnitude) } else { i128::from(magnitude.cast_signed()) };
        i64::try_from(if negative { -value } else { value }).ok().map(Self::Integer)
    }

    /// Reads an untyped property. That is data and not Java, so `010` is ten.
    pub fn from_text(text: &str) -> Option<Self> {
        let text = text.trim();
        text.parse().ok().map(Self::Integer).or_else(|| Self::from_decimal(text))
    }

    fn from_decimal(text: &str) -> Option<Self> {
        Some(text).filter(|text| text.len() <= number::MAX_DIGITS).and_then(number::parse).and_then(Self::decimal)
    }

    /// `None` if it is too large.
    pub fn decimal(exact: Num) -> Option<Self> {
        let near = number::float(&exact);
        near.is_finite().then_some(Self::Decimal(if near == 0.0 { Num::Int(0) } else { exact }))
    }

    /// `None` for an overflow or a division by zero.
    pub fn apply(&self, operator: Arithmetic, other: &Self) -> Option<Self> {
        if let (&Self::Integer(left), &Self::Integer(right)) = (self, other) {
            let result = match operator {
                Arithmetic::Add => left.checked_add(right),
                Arithmetic::Subtract => left.checked_sub(right),
                Arithmetic::Multiply => left.checked_mul(right),
                Arithmetic::Divide => left.checked_div(right),
                Arithmetic::Remainder => left.checked_rem(right),
            };
            return result.map(Self::Integer);
        }
        let (left, right) = (self.exact(), other.exact());
        let result = match operator {
            Arithmetic::Add => number::calculate(&left, Math::Add, &right),
            Arithmetic::Subtract => number::calculate(&left, Math::Sub, &right),
            Arithmetic::Multiply => number::calculate(&left, Math::Mul, &right),
            Arithmetic::Divide => number::calculate(&left, Math::Div, &right),
            Arithmetic::Remainder => number::remainder(&left, &right),
        };
        Self::decimal(result.ok()?)
    }

    pub fn compare(&self, comparison: Comparison, other: &Self) -> bool {
        comparison.holds(number::compare(&self.exact(), &other.exact()), std::cmp::Ordering::Equal)
    }

    fn exact(&self) -> Num {
        match self {
            Self::Integer(value) => Num::from_integral(*value),
            Self::Decimal(value) => value.clone(),
        }
    }
}
