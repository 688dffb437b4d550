//! Numbers as Java writes and computes them: an integer meeting a float becomes a float.

use super::tree::Comparison;

#[derive(Clone, Copy)]
pub enum Number {
    Integer(i64),
    Float(f64),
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
                let float = finite(literal.strip_suffix(['f', 'd']).unwrap_or(&literal))?;
                return Some(Self::Float(if negative { -float } else { float }));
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
        text.parse().ok().map(Self::Integer).or_else(|| finite(text).map(Self::Float))
    }

    /// `None` if integers overflow or are divided by zero.
    pub fn apply(self, operator: Arithmetic, other: Self) -> Option<Self> {
        if let (Self::Integer(left), Self::Integer(right)) = (self, other) {
            let result = match operator {
                Arithmetic::Add => left.checked_add(right),
                Arithmetic::Subtract => left.checked_sub(right),
                Arithmetic::Multiply => left.checked_mul(right),
                Arithmetic::Divide => left.checked_div(right),
                Arithmetic::Remainder => left.checked_rem(right),
            };
            return result.map(Self::Integer);
        }
        let (left, right) = (self.to_float(), other.to_float());
        Some(Self::Float(match operator {
            Arithmetic::Add => left + right,
            Arithmetic::Subtract => left - right,
            Arithmetic::Multiply => left * right,
            Arithmetic::Divide => left / right,
            Arithmetic::Remainder => left % right,
        }))
    }

    pub fn compare(self, comparison: Comparison, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => comparison.holds(left, right),
            _ => comparison.holds(self.to_float(), other.to_float()),
        }
    }

    fn to_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}
