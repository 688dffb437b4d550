//! Numbers as Java writes them. Integers compute as in Java too, and any other arithmetic is decimal.

use jaq_core::ops::{Cmp, Math};
use jaq_json::Num;

use crate::value::number;

#[derive(Clone)]
pub enum Number {
    Integer(i64),
    /// Within the range of Java's `double`, which bounds what a calculation costs.
    Decimal(Num),
    /// An infinity or NaN, which only a property can be.
    NotFinite(f64),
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

    pub fn from_float(value: f64) -> Self {
        Self::decimal(Num::Float(value)).unwrap_or(Self::NotFinite(value))
    }

    /// `None` if it is too large.
    pub fn decimal(exact: Num) -> Option<Self> {
        let near = number::float(&exact);
        near.is_finite().then_some(Self::Decimal(if near == 0.0 { Num::Int(0) } else { exact }))
    }

    /// `None` for an overflow or a division by zero.
    pub fn apply(&self, operator: Math, other: &Self) -> Option<Self> {
        if let (&Self::Integer(left), &Self::Integer(right)) = (self, other) {
            let result = match operator {
                Math::Add => left.checked_add(right),
                Math::Sub => left.checked_sub(right),
                Math::Mul => left.checked_mul(right),
                Math::Div => left.checked_div(right),
                Math::Rem => left.checked_rem(right),
            };
            return result.map(Self::Integer);
        }
        let Some((left, right)) = self.exact().zip(other.exact()) else {
            return Some(Self::from_float(operator.run(self.nearest_float(), other.nearest_float())));
        };
        let result = match operator {
            // A selector's `%` keeps the fractions, which jq's cuts off.
            Math::Rem => number::remainder(&left, &right),
            _ => number::calculate(&left, operator, &right),
        };
        Self::decimal(result.ok()?)
    }

    pub fn compare(&self, comparison: Cmp, other: &Self) -> bool {
        match self.exact().zip(other.exact()) {
            Some((left, right)) => comparison.run(&number::compare(&left, &right), &std::cmp::Ordering::Equal),
            None => comparison.run(&self.nearest_float(), &other.nearest_float()),
        }
    }

    pub fn nearest_float(&self) -> f64 {
        match self {
            Self::Integer(value) => *value as f64,
            Self::Decimal(value) => number::float(value),
            Self::NotFinite(value) => *value,
        }
    }

    fn exact(&self) -> Option<Num> {
        match self {
            Self::Integer(value) => Some(Num::from_integral(*value)),
            Self::Decimal(value) => Some(value.clone()),
            Self::NotFinite(_) => None,
        }
    }
}
