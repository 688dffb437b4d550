//! Arithmetic on numbers, dates, times and durations. A result that does not fit is an error, and never a double.

use std::fmt;

use rust_decimal::Decimal;

use super::number::{self, Rounding};
use super::{Atomic, Error, Result, Type, error};
use crate::time::{DAY, Duration, Moment, MomentKind, SECOND};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Modulo,
}

use Arithmetic::{Add, Divide, IntegerDivide, Modulo, Multiply, Subtract};

impl Arithmetic {
    /// As IEEE 754 has it. `idiv` gives the quotient without its fraction.
    pub fn on_doubles(self, a: f64, b: f64) -> f64 {
        match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            IntegerDivide => (a / b).trunc(),
            Modulo => a % b,
        }
    }

    fn on_integers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            Divide => None,
            IntegerDivide => a.checked_div(b),
            Modulo => a.checked_rem(b),
        }
    }

    fn on_decimals(self, a: Decimal, b: Decimal) -> Result<Decimal> {
        let result = match self {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            _ if b.is_zero() => return Err(by_zero(&a.normalize())),
            Divide => a.checked_div(b),
            Modulo => a.checked_rem(b),
            // The remainder goes first, since a quotient just under a whole number would be rounded up to it.
            IntegerDivide => a.checked_rem(b).and_then(|rest| Some(a.checked_sub(rest)?.checked_div(b)?.round())),
        };
        result.ok_or_else(|| number::too_large("FOAR0002", &format!("the result of {a} {self} {b}")))
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "div",
            IntegerDivide => "idiv",
            Modulo => "mod",
        })
    }
}

fn by_zero(dividend: &dyn fmt::Display) -> Box<Error> {
    error("FOAR0001", format!("{dividend} cannot be divided by zero"))
}

impl Atomic {
    /// An untyped operand is read as a double.
    pub fn calculate(&self, operator: Arithmetic, other: &Self) -> Result<Self> {
        match (self, other) {
            (Self::Integer(a, _), Self::Integer(b, _)) if let Some(result) = operator.on_integers(*a, *b) => {
                Ok(result.into())
            }
            (Self::Untyped(_), _) => self.cast(Type::Double)?.calculate(operator, other),
            (_, Self::Untyped(_)) => self.calculate(operator, &other.cast(Type::Double)?),
            _ if let (Some(a), Some(b)) = (self.as_decimal(), other.as_decimal()) => {
                let has_decimal = matches!((self, other), (Self::Decimal(_), _) | (_, Self::Decimal(_)));
                let is_whole = operator == IntegerDivide || (operator != Divide && !has_decimal);
                operator.on_decimals(a, b).map(if is_whole { Self::integer } else { Self::Decimal })
            }
            _ if let (Some(a), Some(b)) = (self.as_f64(), other.as_f64()) => {
                let is_double = matches!((self, other), (Self::Double(_), _) | (_, Self::Double(_)));
                floating(operator, a, b, is_double)
            }
            _ => temporal(operator, self, other).unwrap_or_else(|| {
                let (a, b) = (self.described(), other.described());
                Err(error("XPTY0004", format!("`{operator}` does not apply to {a} and {b}")))
            }),
        }
    }

    pub fn negate(&self) -> Result<Self> {
        match self.plus()? {
            Self::Float(number) => Ok((-number).into()),
            Self::Double(number) => Ok((-number).into()),
            exact => Self::from(0_i64).calculate(Subtract, &exact),
        }
    }

    /// The unary `+`, which only makes sure of a number.
    pub fn plus(&self) -> Result<Self> {
        match self {
            Self::Integer(..) | Self::BigInteger(..) => self.restricted(Type::Integer),
            _ => self.clone().convert(Type::Numeric),
        }
    }
}

/// A double has over twice the digits of a float, so rounding its result gives what floats would have given.
fn floating(operator: Arithmetic, a: f64, b: f64, is_double: bool) -> Result<Atomic> {
    let (a, b) = if is_double { (a, b) } else { ((a as f32).into(), (b as f32).into()) };
    let result = |operator: Arithmetic| match operator.on_doubles(a, b) {
        result if is_double => Atomic::Double(result),
        result => Atomic::Float(result as f32),
    };
    match operator {
        IntegerDivide if b == 0.0 => Err(by_zero(&Atomic::Double(a))),
        IntegerDivide if !result(Divide).number().is_finite() => {
            Err(error("FOAR0002", format!("{} idiv {} has no integer result", Atomic::Double(a), Atomic::Double(b))))
        }
        IntegerDivide => result(Divide).to_integer("FOAR0002"),
        _ => Ok(result(operator)),
    }
}

/// `None` if the operator does not apply to such operands.
fn temporal(operator: Arithmetic, left: &Atomic, right: &Atomic) -> Option<Result<Atomic>> {
    let overflow = |code| error(code, format!("the result of {left} {operator} {right} is out of range"));
    let duration =
        |count: Option<i128>, of| count.and_then(|count| counted(count, of)).ok_or_else(|| overflow("FODT0002"));
    Some(match (operator, left, right) {
        (_, Atomic::Duration(_, Type::Duration), _) | (_, _, Atomic::Duration(_, Type::Duration)) => return None,
        (Add | Subtract, Atomic::Moment(moment), Atomic::Duration(length, of))
        | (Add, Atomic::Duration(length, of), Atomic::Moment(moment)) => {
            let length = match (moment.kind, of) {
                (MomentKind::DateTime | MomentKind::Date, _) => *length,
                (MomentKind::Time, Type::DayTimeDuration) => Duration::new(0, length.nanos() % DAY)?,
                _ => return None,
            };
            let local = if operator == Add { length } else { length.negated() }.add_to(moment.local);
            let moved = local.and_then(|local| Moment::new(moment.kind, local, moment.zone));
            moved.map(Atomic::Moment).ok_or_else(|| overflow("FODT0001"))
        }
        (Subtract, Atomic::Moment(a), Atomic::Moment(b))
            if a.kind == b.kind && matches!(a.kind, MomentKind::DateTime | MomentKind::Date | MomentKind::Time) =>
        {
            let between = a.to_utc() - b.to_utc();
            let nanos = i128::from(between.num_seconds()) * SECOND + i128::from(between.subsec_nanos());
            duration(Some(nanos), Type::DayTimeDuration)
        }
        (_, Atomic::Duration(a, of), Atomic::Duration(b, other)) if of == other => match operator {
            Add => duration(Some(count(*a) + count(*b)), *of),
            Subtract => duration(Some(count(*a) - count(*b)), *of),
            Divide if count(*b) == 0 => Err(by_zero(left)),
            Divide => Divide.on_decimals(exact(*a), exact(*b)).map(Atomic::Decimal),
            _ => return None,
        },
        (Multiply | Divide, Atomic::Duration(length, of), factor)
        | (Multiply, factor, Atomic::Duration(length, of)) => match factor.as_f64()? {
            number if number.is_nan() => Err(error("FOCA0005", format!("{length} {operator} NaN is no duration"))),
            number => duration(scaled(*length, operator, number, factor.as_decimal()), *of),
        },
        _ => return None,
    })
}

/// The months of an `xs:yearMonthDuration`, or the nanoseconds of an `xs:dayTimeDuration`.
fn count(length: Duration) -> i128 {
    i128::from(length.months()) + length.nanos()
}

fn exact(length: Duration) -> Decimal {
    Decimal::from_i128_with_scale(count(length), 0)
}

fn counted(count: i128, of: Type) -> Option<Atomic> {
    let length = if of == Type::YearMonthDuration { Duration::new(count, 0) } else { Duration::new(0, count) };
    length.map(|length| Atomic::Duration(length, of))
}

/// In decimals, so that 100 days times 2.1 is 210 days to the nanosecond.
fn scaled(length: Duration, operator: Arithmetic, factor: f64, exact_factor: Option<Decimal>) -> Option<i128> {
    match exact_factor.or_else(|| number::from_double(factor)) {
        _ if count(length) == 0 && factor.is_finite() && factor != 0.0 => Some(0),
        Some(factor) => {
            Some(Rounding::HalfUp.decimal(operator.on_decimals(exact(length), factor).ok()?, 0)?.mantissa())
        }
        None => (operator == Divide).then_some(0),
    }
}
