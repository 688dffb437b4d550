//! Comparisons, arithmetic and set operators. A node has no schema type, so its text is read as whatever the other
//! operand is.

use std::cmp::Ordering;

use super::ast::{Arithmetic, Comparison, Operator};
use super::eval::{Fuel, Outcome};
use super::path::normalise;
use super::value::round;
use super::{Dialect, EvalError, Value, cast, decimal};
use crate::time::{Duration, Moment, MomentKind};

/// Applies an operator. For `and` and `or` the left operand has not settled the result.
pub(super) fn apply(operator: Operator, left: Value, right: Value, dialect: Dialect, fuel: &Fuel) -> Outcome {
    match operator {
        Operator::Or | Operator::And => Ok(right.boolean().into()),
        Operator::General(comparison) => general(comparison, &left, &right, dialect, fuel).map(Value::from),
        Operator::Union | Operator::Intersect | Operator::Except => {
            let (mut left, mut right) = (left.into_nodes()?, right.into_nodes()?);
            fuel.burn(left.len())?;
            if operator == Operator::Union {
                left.append(&mut right);
            } else {
                normalise(&mut right);
                left.retain(|node| right.binary_search(node).is_ok() == (operator == Operator::Intersect));
            }
            normalise(&mut left);
            Ok(Value::Nodes(left))
        }
        _ if dialect == Dialect::XPath2 && (left.count() == 0 || right.count() == 0) => Ok(Value::EMPTY),
        Operator::Arithmetic(operator) => {
            fuel.burn(left.first_text_weight() + right.first_text_weight())?;
            arithmetic(operator, &left, &right, dialect)
        }
        _ if left.count() > 1 || right.count() > 1 => {
            let count = left.count().max(right.count());
            Err(EvalError::Invalid(format!("this operator takes single items, but was given {count}")))
        }
        Operator::Value(comparison) => {
            fuel.burn(left.text_weight() + right.text_weight())?;
            Ok(compare(comparison, &left, &right, dialect)?.into())
        }
        Operator::Identity(comparison) => {
            Ok(comparison.holds(left.into_nodes()?.partial_cmp(&right.into_nodes()?)).into())
        }
        Operator::To => {
            fuel.burn(left.text_weight() + right.text_weight())?;
            let (from, to) = (cast::integer(&left)?, cast::integer(&right)?);
            fuel.burn((to.saturating_sub(from).max(0) as usize).saturating_mul(8))?;
            Ok((from..=to).map(Value::from).collect())
        }
    }
}

impl Comparison {
    fn holds(self, ordering: Option<Ordering>) -> bool {
        ordering.map_or(self == Self::NotEqual, |ordering| match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        })
    }
}

/// Whether the comparison holds for some pair of items.
fn general(comparison: Comparison, left: &Value, right: &Value, dialect: Dialect, fuel: &Fuel) -> Outcome<bool> {
    if dialect == Dialect::XPath1
        && let (Value::Nodes(_), Value::Boolean(_)) | (Value::Boolean(_), Value::Nodes(_)) = (left, right)
    {
        return Ok(comparison.holds(left.boolean().partial_cmp(&right.boolean())));
    }
    let right = right.items();
    for a in left.items().iter() {
        for b in right.iter() {
            fuel.burn(a.text_weight() + b.text_weight())?;
            if compare(comparison, a, b, dialect)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Compares two single items.
pub(super) fn compare(comparison: Comparison, a: &Value, b: &Value, dialect: Dialect) -> Outcome<bool> {
    let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    let numbers = || match a.exact(dialect).zip(b.exact(dialect)) {
        Some((a, b)) => a.partial_cmp(&b),
        None => a.number_in(dialect).partial_cmp(&b.number_in(dialect)),
    };
    let strings = || a.string().partial_cmp(&b.string());
    let ordering = match (a, b) {
        _ if dialect == Dialect::XPath1 && !is_equality => numbers(),
        (Value::Moment(Moment { kind, .. }), _) | (_, Value::Moment(Moment { kind, .. })) => {
            cast::moment(a, *kind)?.to_utc().partial_cmp(&cast::moment(b, *kind)?.to_utc())
        }
        (Value::Duration(_), _) | (_, Value::Duration(_)) => {
            let (a, b) = (cast::duration(a)?, cast::duration(b)?);
            if !is_equality {
                same_unit(a, b)?;
            }
            (a.months, a.millis).partial_cmp(&(b.months, b.millis))
        }
        (Value::Boolean(_), Value::Nodes(_)) | (Value::Nodes(_), Value::Boolean(_)) => {
            cast::boolean(a)?.partial_cmp(&cast::boolean(b)?)
        }
        (Value::Boolean(_), _) | (_, Value::Boolean(_)) => a.boolean().partial_cmp(&b.boolean()),
        _ if a.is_number() || b.is_number() => numbers(),
        (Value::String(_), Value::String(_)) => strings(),
        _ if is_equality => strings(),
        _ => numbers().or_else(strings),
    };
    Ok(comparison.holds(ordering))
}

/// Two durations as counts of months, or else of milliseconds.
fn same_unit(a: Duration, b: Duration) -> Outcome<(i64, i64)> {
    match (a.months, b.months, a.millis, b.millis) {
        (0, 0, a, b) | (a, b, 0, 0) => Ok((a, b)),
        _ => Err(EvalError::Invalid(format!("{a} and {b} cannot be combined, since a month has no fixed length"))),
    }
}

pub(super) fn arithmetic(operator: Arithmetic, left: &Value, right: &Value, dialect: Dialect) -> Outcome {
    if [left, right].iter().any(|value| matches!(value, Value::Moment(_) | Value::Duration(_))) {
        return temporal(operator, &cast::infer(left), &cast::infer(right));
    }
    if let Some((a, b)) = left.exact(dialect).zip(right.exact(dialect)) {
        let result = decimal::calculate(operator, a, b);
        // The standard reads text as a double, which can be infinite.
        if result.is_ok() || (left.is_number() && right.is_number()) {
            return result;
        }
    }
    let (a, b) = (left.number_in(dialect), right.number_in(dialect));
    Ok(Value::Number(match operator {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide => a / b,
        Arithmetic::Modulo => a % b,
        Arithmetic::IntegerDivide if let Some(whole) = decimal::from_double((a / b).trunc()) => {
            return Ok(Value::Decimal(whole));
        }
        Arithmetic::IntegerDivide => return Err(EvalError::Invalid(format!("{a} idiv {b} has no integer result"))),
    }))
}

fn temporal(operator: Arithmetic, left: &Value, right: &Value) -> Outcome {
    use Arithmetic::{Add, Divide, Multiply, Subtract};
    let result = match (operator, left, right) {
        (Subtract, _, Value::Duration(length)) => {
            return temporal(Add, left, &Value::Duration(Duration { months: -length.months, millis: -length.millis }));
        }
        (Add, Value::Moment(moment), Value::Duration(length))
        | (Add, Value::Duration(length), Value::Moment(moment)) => {
            let length = match moment.kind {
                MomentKind::Time => Duration { months: 0, millis: length.millis % 86_400_000 },
                _ => *length,
            };
            length.add_to(moment.local).map(|local| Value::Moment(Moment { local, ..*moment }.to_kind(moment.kind)))
        }
        (Subtract, Value::Moment(a), Value::Moment(b)) => {
            duration(0.0, (a.to_utc() - b.to_utc()).num_milliseconds() as f64)
        }
        (Add, Value::Duration(a), Value::Duration(b)) => {
            duration(a.months as f64 + b.months as f64, a.millis as f64 + b.millis as f64)
        }
        (Multiply, Value::Duration(a), Value::Number(n)) | (Multiply, Value::Number(n), Value::Duration(a)) => {
            duration(a.months as f64 * n, a.millis as f64 * n)
        }
        (Divide, Value::Duration(a), Value::Number(n)) => duration(a.months as f64 / n, a.millis as f64 / n),
        (Divide, Value::Duration(a), Value::Duration(b)) => {
            let (a, b) = same_unit(*a, *b)?;
            Some(decimal::calculate(Divide, a.into(), b.into())?)
        }
        _ => None,
    };
    result.ok_or_else(|| {
        let [left, right] = [left, right].map(|value| crate::excerpt(&value.string()));
        EvalError::Invalid(format!("this arithmetic on `{left}` and `{right}` gives no valid date, time or duration"))
    })
}

fn duration(months: f64, millis: f64) -> Option<Value> {
    let is_valid = months.abs() <= cast::MAX_EXACT && millis.abs() <= cast::MAX_EXACT && months * millis >= 0.0;
    is_valid.then(|| Value::Duration(Duration { months: round(months) as i64, millis: round(millis) as i64 }))
}
