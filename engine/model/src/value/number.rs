//! Numbers by their value, however they are written, and decimal arithmetic on them.
//!
//! Integers are exact at any size. Any other result is rounded to 34 significant digits, a tie to the even one, as in
//! IEEE 754's decimal128. A binary float counts as the shortest decimal that reads back as it, which is how it is stored.

use std::{cmp::Ordering, num::NonZeroU64};

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero, num_bigint::BigInt};
use jaq_core::ops::Math;
use jaq_json::Num;

const PRECISION: u64 = 34;
/// Arithmetic takes and gives numbers up to about ten to this power, and down to its reciprocal.
const MAX_EXPONENT: i64 = 6144;
/// Reading and writing a number takes time quadratic in its length.
pub const MAX_DIGITS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    #[error("division by zero")]
    DivisionByZero,
    #[error("a number is outside the range of arithmetic, 1e-6144 to 1e6144")]
    OutOfRange,
}

/// Reads a decimal number, which unlike in JSON may have a `+`, leading zeros, or digits on one side of its point only.
pub fn parse(text: &str) -> Option<Num> {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let power = exponent.get(1..).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
    if whole.len() + fraction.len() == 0
        || power == Some("")
        || ![whole, fraction].into_iter().chain(power).all(is_digits)
    {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    let proper = format!("{sign}{:0>1}{point}{fraction}{exponent}", whole.trim_start_matches('0'));
    Some(Num::from_str_radix(&proper, 10).unwrap_or_else(|| Num::Dec(proper.into())))
}

/// `None` for an infinity, NaN, or an exponent of absurd length.
pub fn exact(number: &Num) -> Option<BigDecimal> {
    let decimal: BigDecimal = match number {
        Num::Int(whole) => return Some(BigInt::from(*whole).into()),
        Num::BigInt(whole) => return Some(BigInt::clone(whole).into()),
        Num::Float(float) => format!("{float:e}").parse().ok()?,
        Num::Dec(text) => text.parse().ok()?,
    };
    match decimal.is_zero() {
        true => Some(BigDecimal::zero()),
        false => (decimal.fractional_digit_count().unsigned_abs() < 1 << 60).then_some(decimal),
    }
}

/// The nearest binary float.
pub fn float(number: &Num) -> f64 {
    match number {
        Num::Int(whole) => *whole as f64,
        Num::BigInt(whole) => whole.to_f64().unwrap_or(f64::NAN),
        Num::Float(float) => *float,
        Num::Dec(text) => text.parse().unwrap_or(f64::NAN),
    }
}

/// An integer if the float is one beyond doubt.
pub fn from_float(float: f64) -> Num {
    const EXACT: f64 = (1u64 << 53) as f64;
    if float.fract() == 0.0 && float.abs() < EXACT { Num::Int(float as isize) } else { Num::Float(float) }
}

pub fn is_nan(number: &Num) -> bool {
    matches!(number, Num::Float(float) if float.is_nan())
}

pub fn is_finite(number: &Num) -> bool {
    !matches!(number, Num::Float(float) if !float.is_finite())
}

/// A total order, in which NaN comes first.
pub fn compare(left: &Num, right: &Num) -> Ordering {
    if let (Num::Int(left), Num::Int(right)) = (left, right) {
        return left.cmp(right);
    }
    // Rounding keeps the order, so only numbers with the same nearest float need a closer look.
    let near = float(left);
    match near.partial_cmp(&float(right)) {
        None => is_nan(right).cmp(&is_nan(left)),
        Some(Ordering::Equal) => match (left, right) {
            (Num::Dec(left), Num::Dec(right)) if left == right => Ordering::Equal,
            _ => compare_digits(left, right, near < 0.0),
        },
        Some(order) => order,
    }
}

/// `negative` says on which side an infinity among them lies.
fn compare_digits(left: &Num, right: &Num, negative: bool) -> Ordering {
    let signed = |size: Ordering, negative| if negative { size.reverse() } else { size };
    match exact(left).zip(exact(right)) {
        Some((left, right)) => left.sign().cmp(&right.sign()).then_with(|| {
            let size = left.order_of_magnitude().cmp(&right.order_of_magnitude());
            signed(size, left.is_negative()).then_with(|| left.cmp(&right))
        }),
        None => signed(is_finite(right).cmp(&is_finite(left)), negative),
    }
}

/// The same text for equal numbers: no exponent, and no zeros at the end of a fraction.
pub fn canonical(number: &Num) -> String {
    match number {
        Num::Int(_) | Num::BigInt(_) => number.to_string(),
        _ => match exact(number).map(|decimal| decimal.normalized()) {
            Some(decimal) if decimal.order_of_magnitude().abs() < MAX_DIGITS as i64 => decimal.to_plain_string(),
            Some(decimal) => decimal.to_scientific_notation(),
            None => number.to_string(),
        },
    }
}

/// The number as a machine's integer, if it is whole and fits.
pub fn whole(number: &Num) -> Option<isize> {
    number.as_isize().or_else(|| {
        let decimal = operand(number).ok()?;
        if decimal.order_of_magnitude() < 20 && decimal.is_integer() { decimal.to_isize() } else { None }
    })
}

/// About how many digits a calculation with the number has to write out.
pub fn width(number: &Num) -> usize {
    match number {
        Num::Int(_) => 19,
        Num::BigInt(whole) => whole.bits() as usize / 3,
        Num::Float(float) => 17 + libm::frexp(*float).1.unsigned_abs() as usize / 3,
        Num::Dec(text) => {
            let exponent = text.split_once(['e', 'E']).and_then(|(_, exponent)| exponent.parse::<i64>().ok());
            text.len() + exponent.map_or(0, |exponent| exponent.unsigned_abs().min(MAX_EXPONENT as u64) as usize)
        }
    }
}

/// As in jq, `%` cuts the fractions off its operands first.
pub fn calculate(left: &Num, operator: Math, right: &Num) -> Result<Num, Undefined> {
    let is_integer = |number: &Num| matches!(number, Num::Int(_) | Num::BigInt(_));
    let divides = matches!(operator, Math::Div | Math::Rem);
    match (left, operator, right) {
        (_, _, Num::Int(0)) if divides => return Err(Undefined::DivisionByZero),
        (Num::Int(left), Math::Div, Num::Int(right)) if left.checked_rem(*right) == Some(0) => {
            return Ok(Num::Int(left / right));
        }
        (Num::Int(_), Math::Rem, Num::Int(_)) => return Ok(left.clone() % right.clone()),
        _ if !divides && is_integer(left) && is_integer(right) => {
            let result = operator.run(left.clone(), right.clone());
            return Ok(result.as_isize().map_or(result, Num::Int));
        }
        (_, Math::Rem, _) => return remainder(&round(left, RoundingMode::Down)?, &round(right, RoundingMode::Down)?),
        _ if divides && compare(right, &Num::Int(0)).is_eq() => return Err(Undefined::DivisionByZero),
        _ if !is_finite(left) || !is_finite(right) => return Ok(Num::Float(operator.run(float(left), float(right)))),
        _ => {}
    }
    let (x, y) = (operand(left)?, operand(right)?);
    match operator {
        Math::Add => written(rounded(x + y, PRECISION)),
        Math::Sub => written(rounded(x - y, PRECISION)),
        Math::Mul => written(rounded(x * y, PRECISION)),
        _ if is_integer(left) && is_integer(right) && (&x % &y).is_zero() => {
            Ok(integer(x.into_bigint_and_scale().0 / y.into_bigint_and_scale().0))
        }
        _ => written(quotient(x, y)),
    }
}

/// What is left of `left` after taking out `right` a whole number of times. It has the sign of `left`.
pub fn remainder(left: &Num, right: &Num) -> Result<Num, Undefined> {
    if compare(right, &Num::Int(0)).is_eq() {
        Err(Undefined::DivisionByZero)
    } else if is_finite(left) && is_finite(right) {
        written(operand(left)? % operand(right)?)
    } else {
        Ok(Num::Float(float(left) % float(right)))
    }
}

/// To a whole number.
pub fn round(number: &Num, mode: RoundingMode) -> Result<Num, Undefined> {
    if matches!(number, Num::Int(_) | Num::BigInt(_)) || !is_finite(number) {
        return Ok(number.clone());
    }
    written(operand(number)?.with_scale_round(0, mode))
}

/// `None` if the result is out of range, or the base is not finite.
pub fn power(base: &Num, exponent: isize) -> Option<Num> {
    // With these digits to spare, the roundings on the way do not reach the result's last.
    const WORKING: u64 = 2 * PRECISION + 20;
    let (mut factor, mut result) = (operand(base).ok()?, BigDecimal::from(1));
    let size = factor.digits().saturating_mul(exponent.unsigned_abs() as u64);
    if matches!(base, Num::Int(_) | Num::BigInt(_)) && exponent >= 0 && size <= MAX_DIGITS as u64 {
        return Some(integer(factor.into_bigint_and_scale().0.pow(exponent as u32)));
    }
    let mut rest = exponent.unsigned_abs();
    while rest > 0 {
        if rest % 2 == 1 {
            result = rounded(result * &factor, WORKING);
        }
        rest /= 2;
        if rest > 0 {
            factor = Some(rounded(factor.square(), WORKING)).filter(is_in_range)?;
        }
    }
    match exponent < 0 {
        true if result.is_zero() => None,
        true => written(quotient(1.into(), result)).ok(),
        false => written(rounded(result, PRECISION)).ok(),
    }
}

/// `divisor` is not zero.
fn quotient(dividend: BigDecimal, divisor: BigDecimal) -> BigDecimal {
    let shift = (PRECISION + 1 + divisor.digits()).saturating_sub(dividend.digits());
    let ((x, x_scale), (y, y_scale)) = (dividend.into_bigint_and_scale(), divisor.into_bigint_and_scale());
    let x = x * BigInt::from(10).pow(shift as u32);
    // One more digit says that something was left over, so that only a true tie rounds as one.
    let rest = (&x % &y).signum() * y.signum();
    rounded(BigDecimal::new(x / y * 10 + rest, x_scale - y_scale + shift as i64 + 1), PRECISION)
}

fn rounded(decimal: BigDecimal, digits: u64) -> BigDecimal {
    match NonZeroU64::new(digits) {
        Some(digits) if decimal.digits() > digits.get() => decimal.with_precision_round(digits, RoundingMode::HalfEven),
        _ => decimal,
    }
}

fn is_in_range(decimal: &BigDecimal) -> bool {
    decimal.order_of_magnitude().abs() <= MAX_EXPONENT
}

fn operand(number: &Num) -> Result<BigDecimal, Undefined> {
    exact(number).filter(is_in_range).ok_or(Undefined::OutOfRange)
}

fn integer(whole: BigInt) -> Num {
    whole.to_isize().map_or_else(|| Num::big_int(whole), Num::Int)
}

/// A result has an exponent only where it would otherwise need more zeros than it can have digits.
fn written(result: BigDecimal) -> Result<Num, Undefined> {
    const ZEROS: i64 = PRECISION as i64;
    let result = result.normalized();
    match (result.order_of_magnitude(), result.fractional_digit_count()) {
        (magnitude, _) if magnitude > MAX_EXPONENT => Err(Undefined::OutOfRange),
        (magnitude, _) if magnitude < -MAX_EXPONENT => Ok(Num::Int(0)),
        (magnitude, scale) if magnitude < -ZEROS || scale < -ZEROS => {
            Ok(Num::Dec(result.to_scientific_notation().into()))
        }
        (_, ..=0) => Ok(integer(result.with_scale(0).into_bigint_and_scale().0)),
        _ => Ok(Num::Dec(result.to_plain_string().into())),
    }
}
