//! The operators, as each dialect applies them to sequences. What they do to two atomic values is in [`crate::atomic`].

use super::ast::Operator;
use super::eval::{Fuel, Outcome};
use super::path::normalise;
use super::{Dialect, EvalError, Item, Sequence};
use crate::atomic::{self, Arithmetic, Atomic, Comparison, Type};

pub(super) fn apply(operator: Operator, left: Sequence, right: Sequence, dialect: Dialect, fuel: &Fuel) -> Outcome {
    match operator {
        Operator::Or => Ok((left.boolean()? || right.boolean()?).into()),
        Operator::And => Ok((left.boolean()? && right.boolean()?).into()),
        Operator::General(comparison) => general(comparison, &left, &right, dialect, fuel).map(Sequence::from),
        Operator::Union | Operator::Intersect | Operator::Except => combine(operator, left, right, fuel),
        Operator::Arithmetic(operator) => {
            fuel.burn(left.first_text_weight() + right.first_text_weight())?;
            arithmetic(operator, &left, &right, dialect)
        }
        Operator::Concat => {
            fuel.burn(left.first_text_weight() + right.first_text_weight())?;
            left.optional().and(right.optional())?;
            Ok([left.string_in(dialect), right.string_in(dialect)].concat().into())
        }
        _ if left.is_empty() || right.is_empty() => Ok(Sequence::Empty),
        Operator::Value(comparison) => single(&left, &right, fuel, |a, b| Ok(value(comparison, a, b, dialect)?.into())),
        Operator::To => single(&left, &right, fuel, range),
        Operator::Identity(comparison) => {
            let node = |value: &Sequence| match value.optional()?.as_deref() {
                Some(Item::Node(node)) => Ok(node.clone()),
                _ => Err(value.is_not("a node")),
            };
            Ok(comparison.holds(node(&left)?.partial_cmp(&node(&right)?)).into())
        }
    }
}

fn single(left: &Sequence, right: &Sequence, fuel: &Fuel, apply: impl FnOnce(&Item, &Item) -> Outcome) -> Outcome {
    let Some((a, b)) = left.optional()?.zip(right.optional()?) else { return Ok(Sequence::Empty) };
    fuel.burn(a.text_weight() + b.text_weight())?;
    apply(&a, &b)
}

fn combine(operator: Operator, left: Sequence, right: Sequence, fuel: &Fuel) -> Outcome {
    let (mut left, mut right) = (left.into_nodes(fuel)?, right.into_nodes(fuel)?);
    if operator == Operator::Union {
        left.append(&mut right);
    } else {
        normalise(&mut right);
        left.retain(|node| right.binary_search(node).is_ok() == (operator == Operator::Intersect));
    }
    fuel.burn(left.len())?;
    normalise(&mut left);
    Ok(left.into())
}

fn range(from: &Item, to: &Item) -> Outcome {
    let (from, to) = (from.convert(Type::Integer, Dialect::XPath2)?, to.convert(Type::Integer, Dialect::XPath2)?);
    if from.compare(Comparison::Greater, &to)? {
        return Ok(Sequence::Empty);
    }
    let count = to.calculate(Arithmetic::Subtract, &from)?.as_i64().and_then(|distance| distance.checked_add(1));
    match (from.as_i64().filter(|_| to.as_i64().is_some()), count) {
        (Some(first), Some(count)) => Ok(Sequence::integers(first, count as usize)),
        (None, Some(count @ ..=1000)) => (0..count).map(|n| Ok(from.calculate(Arithmetic::Add, &n.into())?)).collect(),
        _ => Err(EvalError::new("XPDY0130", format!("the range from {from} to {to} is too long"))),
    }
}

/// `eq`, `lt` and the like. A process's variables have schema types that their nodes lack, so there a node's text is read
/// as it is beside `=` and `<`.
fn value(comparison: Comparison, a: &Item, b: &Item, dialect: Dialect) -> Outcome<bool> {
    match (a, b) {
        _ if dialect.is_lenient() && (a.untyped().is_some() || b.untyped().is_some()) => {
            compare_leniently(comparison, a, b)
        }
        (Item::Atomic(a), Item::Atomic(b)) => Ok(a.compare(comparison, b)?),
        _ if a.is_text() && b.is_text() => Ok(comparison.holds(a.string().partial_cmp(&b.string()))),
        _ => a.atomize().compare(comparison, &b.atomize()).map_err(|error| {
            let advice = "a node's text is a string here, so cast it, or compare with a symbol such as `=` or `>`";
            EvalError::new(error.code, format!("{}; {advice}", error.message))
        }),
    }
}

/// Whether the comparison holds for some pair of items.
fn general(comparison: Comparison, left: &Sequence, right: &Sequence, dialect: Dialect, fuel: &Fuel) -> Outcome<bool> {
    let is_boolean = |value: &Sequence| matches!(value, Sequence::One(item) if item.is_boolean());
    if dialect.is_1() && ((is_boolean(left) && right.is_nodes()) || (is_boolean(right) && left.is_nodes())) {
        return Ok(comparison.holds(left.boolean()?.partial_cmp(&right.boolean()?)));
    }
    for a in left.each().take_while(|_| !right.is_empty()) {
        for b in right.each() {
            fuel.burn(a.text_weight() + b.text_weight())?;
            let holds = match dialect {
                Dialect::XPath1 => compare_in_1(comparison, &a, &b),
                Dialect::XPath2Compatible => compare_leniently(comparison, &a, &b),
                Dialect::XPath2 | Dialect::XQuery => compare(comparison, &a, &b),
            };
            if holds? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn compare(comparison: Comparison, a: &Item, b: &Item) -> Outcome<bool> {
    Ok(match (a, b) {
        (Item::Atomic(a), Item::Atomic(b)) => a.compare_general(comparison, b)?,
        _ if a.is_text() && b.is_text() => comparison.holds(a.string().partial_cmp(&b.string())),
        (Item::Atomic(a), _) if let Some(text) = b.untyped() => a.compare_untyped(comparison, &text)?,
        (_, Item::Atomic(b)) if let Some(text) = a.untyped() => b.compare_untyped(comparison.flip(), &text)?,
        _ => a.atomize().compare_general(comparison, &b.atomize())?,
    })
}

fn compare_in_1(comparison: Comparison, a: &Item, b: &Item) -> Outcome<bool> {
    Ok(comparison.holds(if comparison.is_equality() && (a.is_boolean() || b.is_boolean()) {
        a.boolean()?.partial_cmp(&b.boolean()?)
    } else if !comparison.is_equality() || a.is_number() || b.is_number() {
        a.number_in(Dialect::XPath1).partial_cmp(&b.number_in(Dialect::XPath1))
    } else {
        a.string().partial_cmp(&b.string())
    }))
}

/// As the standard has it, with the conversions of its compatibility mode for numbers and for what would be an error.
fn compare_leniently(comparison: Comparison, a: &Item, b: &Item) -> Outcome<bool> {
    let numbers = || [a, b].map(|item| if item.is_number() { item.atomize() } else { item.lenient_number() });
    if (a.is_number() && b.is_text()) || (a.is_text() && b.is_number()) {
        let [a, b] = numbers();
        return Ok(a.compare(comparison, &b)?);
    }
    if !comparison.is_equality()
        && (a.untyped().is_some() || b.untyped().is_some())
        && (a.is_text() && b.is_text())
        && let [a, b] = numbers()
        && !(a.is_nan() || b.is_nan())
    {
        return Ok(a.compare(comparison, &b)?);
    }
    compare(comparison, a, b).or_else(|error| {
        let is_string = |item: &Item| item.is_text() && item.untyped().is_none();
        match () {
            () if a.is_boolean() || b.is_boolean() => Ok(comparison.holds(a.boolean()?.partial_cmp(&b.boolean()?))),
            () if comparison.is_equality() && (is_string(a) || is_string(b)) => compare_in_1(comparison, a, b),
            () => Err(error),
        }
    })
}

/// An operand of arithmetic in 2.0.
fn operand(value: &Sequence, dialect: Dialect) -> Outcome<Option<Atomic>> {
    let Some(item) = value.optional_in(dialect)? else { return Ok(None) };
    Ok(Some(match item.untyped() {
        _ if dialect.is_lenient() && (item.is_text() || item.is_boolean()) => item.lenient_number(),
        Some(text) => Atomic::parse(&text, Type::Double)?,
        None => item.atomize(),
    }))
}

fn arithmetic(operator: Arithmetic, left: &Sequence, right: &Sequence, dialect: Dialect) -> Outcome {
    if dialect.is_1() {
        let (a, b) = (left.number_in(dialect), right.number_in(dialect));
        return Ok(Atomic::Double(a).calculate(operator, &b.into())?.into());
    }
    if let (Sequence::One(Item::Atomic(a)), Sequence::One(Item::Atomic(b)), false) = (left, right, dialect.is_lenient())
    {
        return Ok(a.calculate(operator, b)?.into());
    }
    if left.is_empty() || right.is_empty() {
        return Ok(Sequence::Empty);
    }
    let Some((a, b)) = operand(left, dialect)?.zip(operand(right, dialect)?) else { return Ok(Sequence::Empty) };
    let result = a.calculate(operator, &b);
    if !dialect.is_lenient() {
        return Ok(result?.into());
    }
    match result {
        // Text that is no number was probably meant as a date or a duration, and NaN would hide that.
        _ if !(a.is_numeric() && b.is_numeric()) && (a.is_nan() || b.is_nan()) => {
            let culprit = if a.is_nan() { left } else { right };
            Err(culprit.is_not("a date, a time, a duration or a number; text needs a cast such as xs:date(...)"))
        }
        // The standard reads text as a double, which can be infinite.
        Err(_) if a.is_numeric() && b.is_numeric() && (left.at(0).is_text() || right.at(0).is_text()) => {
            Ok(Atomic::Double(a.number()).calculate(operator, &Atomic::Double(b.number()))?.into())
        }
        result => Ok(result?.into()),
    }
}

pub(super) fn signed(value: &Sequence, is_minus: bool, dialect: Dialect, fuel: &Fuel) -> Outcome {
    fuel.burn(value.first_text_weight())?;
    if dialect.is_1() {
        return Ok((-value.number_in(dialect)).into());
    }
    let signed = operand(value, dialect)?.map(|number| if is_minus { number.negate() } else { number.plus() });
    Ok(signed.transpose()?.into())
}

impl Dialect {
    /// Untyped text as an operand of an aggregate function.
    pub(crate) fn numeric(self, text: &str) -> Outcome<Atomic> {
        Ok(match self {
            Self::XPath1 => super::value::parse_number(text).into(),
            Self::XPath2Compatible if let Some(exact) = atomic::parse_decimal(text) => exact.into(),
            _ => Atomic::parse(text, Type::Double)?,
        })
    }

    /// A count or a position.
    pub(crate) fn whole(self, number: usize) -> Sequence {
        if self.is_1() { (number as f64).into() } else { number.into() }
    }
}
