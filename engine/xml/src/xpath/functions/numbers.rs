//! The functions on numbers, and the aggregates.

use std::cmp::Ordering;

use super::{Arguments, Function, collated, function, is_strict};
use crate::atomic::{Arithmetic, Atomic, Type, number::Rounding};
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Item, Sequence};

pub(super) static FUNCTIONS: &[Function] = &[
    function("abs", 1, 1, |a| Ok(a.numeric(0)?.as_ref().map(Atomic::abs).transpose()?.into())),
    function("round-half-to-even", 1, 2, |a| {
        let rounding = if is_strict(a) { Rounding::HalfToEven } else { Rounding::HalfToEvenAsWritten };
        rounded(a, rounding, if a.has(1) { a.integer(1)? } else { 0 })
    }),
    function("avg", 1, 1, |a| {
        let count = Atomic::from(a.values[0].len());
        Ok(total(a)?.map(|total| total.calculate(Arithmetic::Divide, &count)).transpose()?.into())
    }),
    collated("min", 1, |a| extreme(a, Ordering::Less)),
    collated("max", 1, |a| extreme(a, Ordering::Greater)),
];

pub(super) fn rounded(arguments: &Arguments<'_>, rounding: Rounding, places: i64) -> Outcome {
    arguments.fuel.burn(places.unsigned_abs().min(400) as usize)?;
    Ok(arguments.numeric(0)?.map(|number| number.rounded(rounding, places)).transpose()?.into())
}

pub(super) fn sum(arguments: &Arguments<'_>) -> Outcome {
    match total(arguments)? {
        Some(total) => Ok(total.into()),
        None if arguments.has(1) && arguments.dialect.is_1() => Ok(arguments.values[1].clone()),
        None if arguments.has(1) => Ok(arguments.optional(1, Type::AnyAtomic)?.into()),
        None => Ok(0_i64.into()),
    }
}

/// Untyped text is read as a number.
fn operand(arguments: &Arguments<'_>, item: &Item) -> Outcome<Atomic> {
    item.untyped().map_or_else(|| Ok(item.atomize()), |text| arguments.dialect.numeric(&text))
}

fn total(arguments: &Arguments<'_>) -> Outcome<Option<Atomic>> {
    let mut total: Option<Atomic> = None;
    for item in arguments.items(0)? {
        let value = match item.is_text() && !is_strict(arguments) {
            true => arguments.dialect.numeric(&item.string())?,
            false => operand(arguments, &item)?,
        };
        let kind = total.as_ref().unwrap_or(&value);
        let fits = match kind {
            Atomic::Duration(_, of) => *of != Type::Duration && value.type_of() == *of,
            _ => value.is_numeric(),
        };
        if !fits {
            let message = format!("only numbers or durations of one type can be added, and not {}", value.described());
            return Err(EvalError::new("FORG0006", message));
        }
        total = Some(match total {
            Some(total) => total.calculate(Arithmetic::Add, &value)?,
            None => value,
        });
    }
    Ok(total)
}

/// The result has the type that all the values are promoted to.
fn extreme(arguments: &Arguments<'_>, wins: Ordering) -> Outcome {
    let (mut best, mut promoted): (Option<Atomic>, _) = (None, None);
    for item in arguments.items(0)? {
        let value = operand(arguments, &item)?;
        let ordering = value.order(best.as_ref().unwrap_or(&value));
        let ordering = ordering.map_err(|error| EvalError::new("FORG0006", error.message))?;
        promoted = match value {
            Atomic::Double(_) => Some(Type::Double),
            Atomic::Float(_) => promoted.or(Some(Type::Float)),
            Atomic::String(..) => Some(Type::String),
            _ => promoted,
        };
        if best.is_none() || ordering == Some(wins) || value.is_nan() {
            best = Some(value);
        }
    }
    let Some(best) = best else { return Ok(Sequence::Empty) };
    Ok(best.convert(promoted.unwrap_or(Type::AnyAtomic))?.into())
}
