//! Numbers: reading and writing them, moving between binary and decimal, and rounding.

use std::fmt;

use rust_decimal::{Decimal, RoundingStrategy};

use super::{Atomic, Error, Result, Type, error};
use crate::trim;

/// An `xs:double` from its text.
pub fn parse_double(text: &str) -> Option<f64> {
    parse_floating(text)
}

pub(super) fn parse_floating<T: std::str::FromStr>(text: &str) -> Option<T> {
    let text = trim(text);
    let is_plain = text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E'));
    (is_plain || matches!(text, "INF" | "-INF" | "NaN")).then(|| text.parse().ok())?
}

/// The digits before and after the point, if the text is written as a decimal.
pub(super) fn split_decimal(text: &str) -> Option<(&str, &str)> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_digits = whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit());
    (is_digits && whole.len() + fraction.len() > 0).then_some((whole, fraction))
}

/// An `xs:decimal` from its text, unless it is none or is too large. Surplus digits of its fraction are rounded.
pub fn parse_decimal(text: &str) -> Option<Decimal> {
    /// More than can count. The library recurses for each digit that it is given.
    const MOST_DIGITS: usize = 30;
    let text = trim(text);
    let (whole, fraction) = split_decimal(text)?;
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let sign = if text.starts_with('-') { -1 } else { 1 };
    if whole.len() + fraction.len() <= 18 {
        let mantissa = whole.bytes().chain(fraction.bytes()).fold(0, |sum, b| sum * 10 + i64::from(b - b'0'));
        return Some(Decimal::new(sign * mantissa, fraction.len() as u32));
    }
    let whole = Some(whole).filter(|whole| whole.len() <= MOST_DIGITS)?;
    let magnitude: Decimal = format!("0{whole}.{fraction:0<1.MOST_DIGITS$}").parse().ok()?;
    Some(if sign < 0 { -magnitude } else { magnitude }.normalize())
}

/// With the shortest digits that identify the double.
pub(crate) fn from_double(number: f64) -> Option<Decimal> {
    match number as i32 {
        whole if f64::from(whole) == number => Some(whole.into()),
        _ if number.abs() < 1e-30 => Some(Decimal::ZERO),
        _ if number.abs() > 1e30 => None,
        _ => parse_decimal(&number.to_string()),
    }
}

/// The nearest double.
pub(crate) fn to_double(number: Decimal) -> f64 {
    match (number.mantissa(), number.scale()) {
        (mantissa, 0) => mantissa as f64,
        // Both are exact as doubles, so their quotient is rounded only once.
        (mantissa, scale @ ..=18) if mantissa.abs() < 1 << 53 => mantissa as i64 as f64 / 10_i64.pow(scale) as f64,
        _ => number.to_string().parse().unwrap_or(f64::NAN),
    }
}

/// The canonical form of a float or a double, which has an exponent unless it is from a millionth to a million.
pub(super) fn write_floating<T>(f: &mut fmt::Formatter<'_>, number: T, millionth: T) -> fmt::Result
where
    T: fmt::Display + fmt::UpperExp + Into<f64> + Copy,
{
    match number.into() {
        f64::INFINITY => f.write_str("INF"),
        f64::NEG_INFINITY => f.write_str("-INF"),
        wide if wide == 0.0 || wide.is_nan() || (millionth.into()..1e6).contains(&wide.abs()) => write!(f, "{number}"),
        _ => match format!("{number:E}") {
            text if text.contains('.') => f.write_str(&text),
            text => f.write_str(&text.replace('E', ".0E")),
        },
    }
}

pub(super) fn too_large(code: &'static str, what: &str) -> Box<Error> {
    error(code, format!("{what} is too large for the 28 digits of a decimal; use xs:double, or keep it a string"))
}

/// XPath's `round()`, where a half goes up.
pub(crate) fn round(number: f64) -> f64 {
    let floor = number.floor();
    (if number - floor >= 0.5 { floor + 1.0 } else { floor }).copysign(number)
}

/// How a number loses digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Floor,
    Ceiling,
    /// A half goes towards positive infinity.
    HalfUp,
    HalfToEven,
    /// A double goes by its shortest digits, so 2.675 is a tie although its exact value is not.
    HalfToEvenAsWritten,
}

impl Rounding {
    /// To this many places after the point, or if that is negative, before it. `None` if the result is too large.
    pub(crate) fn decimal(self, number: Decimal, places: i64) -> Option<Decimal> {
        let strategy = match self {
            Self::Floor => RoundingStrategy::ToNegativeInfinity,
            Self::Ceiling => RoundingStrategy::ToPositiveInfinity,
            Self::HalfUp if number.is_sign_negative() => RoundingStrategy::MidpointTowardZero,
            Self::HalfUp => RoundingStrategy::MidpointAwayFromZero,
            Self::HalfToEven | Self::HalfToEvenAsWritten => RoundingStrategy::MidpointNearestEven,
        };
        match places {
            0.. => Some(number.round_dp_with_strategy(places.min(28) as u32, strategy)),
            -28..0 => {
                let unit = Decimal::from_i128_with_scale(10_i128.pow(-places as u32), 0);
                (number / unit).round_dp_with_strategy(0, strategy).checked_mul(unit)
            }
            _ => Some(Decimal::ZERO),
        }
    }

    fn whole(self, number: f64) -> f64 {
        match self {
            Self::Floor => number.floor(),
            Self::Ceiling => number.ceil(),
            Self::HalfUp => round(number),
            Self::HalfToEven | Self::HalfToEvenAsWritten => number.round_ties_even(),
        }
    }

    fn double(self, number: f64, places: i64) -> f64 {
        if places == 0 || !number.is_finite() || (places > 0 && number.fract() == 0.0) {
            return self.whole(number);
        }
        let places = places.clamp(-400, 400);
        if self == Self::HalfToEven && places > 0 {
            return format!("{number:.*}", places as usize).parse().unwrap_or(number);
        }
        match format!("{number}e{places}").parse::<f64>() {
            Ok(moved) if moved.abs() < 9e15 => format!("{}e{}", self.whole(moved), -places).parse().unwrap_or(number),
            _ => number,
        }
    }
}

impl Atomic {
    /// The `xs:integer` that is left without the fraction.
    pub(crate) fn integer(number: Decimal) -> Self {
        let whole = number.trunc();
        i64::try_from(whole.mantissa()).map_or(Self::BigInteger(whole, Type::Integer), Self::from)
    }

    /// A number keeps its type, though not one derived from `xs:integer`.
    pub(crate) fn rounded(&self, rounding: Rounding, places: i64) -> Result<Self> {
        match self {
            Self::Integer(number, _) if places >= 0 => Ok((*number).into()),
            Self::Double(number) => Ok(rounding.double(*number, places).into()),
            Self::Float(number) => Ok((rounding.double((*number).into(), places) as f32).into()),
            _ => {
                let number = self.as_decimal().ok_or_else(|| self.is_not(Type::Numeric))?;
                let number = rounding.decimal(number, places).ok_or_else(|| too_large("FOAR0002", "the result"))?;
                Ok(if matches!(self, Self::Decimal(_)) { number.into() } else { Self::integer(number) })
            }
        }
    }

    pub(crate) fn abs(&self) -> Result<Self> {
        if self.as_f64().is_some_and(f64::is_sign_negative) { self.negate() } else { self.plus() }
    }
}
