//! The decimals and integers of the 2.0 dialect, which are exact to 28 digits.
//!
//! Text that is written as a decimal counts as one, so a price from a document is not rounded to binary on its way into
//! a sum. A double among the operands makes the result a double. XPath 1.0 makes no decimals, and reads one as a double.

use rust_decimal::{Decimal, RoundingStrategy};

use super::ast::Arithmetic;
use super::eval::Outcome;
use super::{Dialect, EvalError, Value};
use crate::trim;

impl Value {
    /// An `xs:decimal` from its text, unless it is none or is too large. Surplus digits of its fraction are rounded.
    pub fn decimal(text: &str) -> Option<Self> {
        parse(text).map(Self::Decimal)
    }

    /// The decimal that it is, or that its text is written as.
    pub(crate) fn exact(&self, dialect: Dialect) -> Option<Decimal> {
        match self {
            _ if dialect == Dialect::XPath1 => None,
            Self::Decimal(number) => Some(*number),
            Self::Nodes(_) | Self::String(_) => parse(&self.string()),
            Self::Sequence(items) => items.first()?.exact(dialect),
            _ => None,
        }
    }

    /// A decimal if it can be one, and otherwise a double.
    pub(super) fn numeric(&self, dialect: Dialect) -> Self {
        self.exact(dialect).map_or_else(|| self.number_in(dialect).into(), Self::Decimal)
    }
}

impl Dialect {
    /// A count or a position.
    pub(super) fn whole(self, number: usize) -> Value {
        match self {
            Self::XPath1 => Value::Number(number as f64),
            Self::XPath2 => Value::Decimal(number.into()),
        }
    }
}

pub(super) fn is_decimal(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    whole.len() + fraction.len() > 0 && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
}

fn parse(text: &str) -> Option<Decimal> {
    /// More than can count. The library recurses for each digit that it is given.
    const MOST_DIGITS: usize = 30;
    let text = Some(trim(text)).filter(|text| is_decimal(text))?;
    let digits = text.trim_start_matches(['+', '-']);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| whole.len() <= MOST_DIGITS)?;
    let magnitude: Decimal = format!("0{whole}.{fraction:0<1.MOST_DIGITS$}").parse().ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude }.normalize())
}

/// With the shortest digits that identify the double.
pub(super) fn from_double(number: f64) -> Option<Decimal> {
    parse(&number.to_string())
}

/// The nearest double.
pub(crate) fn to_double(number: Decimal) -> f64 {
    match number.scale() {
        0 => number.mantissa() as f64,
        _ => number.to_string().parse().unwrap_or(f64::NAN),
    }
}

pub(super) fn calculate(operator: Arithmetic, a: Decimal, b: Decimal) -> Outcome {
    let result = match operator {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        _ if b.is_zero() => return Err(EvalError::Invalid(format!("{} cannot be divided by zero", a.normalize()))),
        Arithmetic::Divide => a.checked_div(b),
        Arithmetic::Modulo => a.checked_rem(b),
        // The remainder goes first, since a quotient just under a whole number would be rounded up to it.
        Arithmetic::IntegerDivide => a.checked_rem(b).and_then(|rest| a.checked_sub(rest)?.checked_div(b)),
    };
    let result = if operator == Arithmetic::IntegerDivide { result.map(|whole| whole.round()) } else { result };
    result.map(Value::Decimal).ok_or_else(|| too_large(&format!("the result from {a} and {b}")))
}

pub(super) fn too_large(what: &str) -> EvalError {
    EvalError::Invalid(format!(
        "{what} is too large for the 28 digits of a decimal; use xs:double, or keep it a string"
    ))
}

/// A half goes up.
pub(super) fn round(number: Decimal) -> Decimal {
    let is_negative = number.is_sign_negative();
    let half = if is_negative { RoundingStrategy::MidpointTowardZero } else { RoundingStrategy::MidpointAwayFromZero };
    number.round_dp_with_strategy(0, half)
}

/// To this many places after the point, or if that is negative, before it.
pub(super) fn round_half_to_even(number: Decimal, places: i32) -> Outcome {
    if places >= 0 {
        return Ok(Value::Decimal(number.round_dp(places.unsigned_abs())));
    }
    let unit =
        10_i128.checked_pow(places.unsigned_abs()).and_then(|unit| Decimal::try_from_i128_with_scale(unit, 0).ok());
    let Some(unit) = unit else { return Ok(Value::Decimal(Decimal::ZERO)) };
    calculate(Arithmetic::Multiply, (number / unit).round(), unit)
}
