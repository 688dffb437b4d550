//! The sequence, aggregate, number and node functions that 2.0 adds.

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};
use std::ops::RangeInclusive;

use super::{Arguments, Function, contextual, function};
use crate::excerpt;
use crate::xpath::ast::{Arithmetic, Comparison};
use crate::xpath::eval::Outcome;
use crate::xpath::operators::{arithmetic, compare};
use crate::xpath::{Dialect, EvalError, Value, decimal};
use crate::{Node, NodeKind};

pub(super) static FUNCTIONS: &[Function] = &[
    function("empty", 1, 1, |a| Ok((a.values[0].count() == 0).into())),
    function("exists", 1, 1, |a| Ok((a.values[0].count() > 0).into())),
    function("data", 1, 1, |a| Ok(a.items(0)?.iter().cloned().map(Value::atomize).collect())),
    function("reverse", 1, 1, |a| Ok(a.values[0].items().iter().rev().cloned().collect())),
    function("unordered", 1, 1, |a| Ok(a.values[0].clone())),
    function("zero-or-one", 1, 1, |a| counted(a, 0..=1)),
    function("one-or-more", 1, 1, |a| counted(a, 1..=usize::MAX)),
    function("exactly-one", 1, 1, |a| counted(a, 1..=1)),
    function("subsequence", 2, 3, |a| Ok(select(a, a.window()?))),
    function("remove", 2, 2, |a| a.number(1).map(|removed| select(a, |at| at as f64 != removed))),
    function("insert-before", 3, 3, |a| {
        let place = a.number(1)? as usize;
        Ok(Value::from_iter([select(a, |at| at < place), a.values[2].clone(), select(a, |at| at >= place)]))
    }),
    function("index-of", 2, 2, |a| {
        let items = a.items(0)?;
        a.fuel.burn(items.len().saturating_mul(a.values[1].text_weight()))?;
        Ok(items
            .iter()
            .zip(1_usize..)
            .filter(|(item, _)| equal(item, &a.values[1]))
            .map(|(_, at)| a.dialect.whole(at))
            .collect())
    }),
    function("distinct-values", 1, 1, |a| {
        let mut seen = HashSet::new();
        let items = a.items(0)?.into_owned().into_iter().map(Value::atomize);
        Ok(items.filter(|item| seen.insert((kind(item), item.string().into_owned()))).collect())
    }),
    function("deep-equal", 2, 2, |a| {
        let (left, right) = (a.items(0)?, a.items(1)?);
        Ok((left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| deep_equal(a, b))).into())
    }),
    function("avg", 1, 1, |a| match total(a)? {
        Some(total) => arithmetic(Arithmetic::Divide, &total, &a.dialect.whole(a.values[0].count()), a.dialect),
        None => Ok(Value::EMPTY),
    }),
    function("min", 1, 1, |a| extreme(a, Comparison::Less)),
    function("max", 1, 1, |a| extreme(a, Comparison::Greater)),
    function("abs", 1, 1, |a| a.map_number(f64::abs, |number| number.abs())),
    function("round-half-to-even", 1, 2, |a| {
        let digits = a.optional_number(1)?.unwrap_or(0.0).clamp(-308.0, 308.0) as i32;
        a.map(|value| match value.exact(a.dialect) {
            Some(number) => decimal::round_half_to_even(number, digits),
            None => Ok(shift(shift(value.number_in(a.dialect), digits).round_ties_even(), -digits).into()),
        })
    }),
    contextual("root", 1, |a| {
        Ok(Value::Nodes(a.nodes(0)?.iter().take(1).map(|node| node.document().node()).collect()))
    }),
    function("node-name", 1, 1, |a| {
        let named = a.nodes(0)?.first().filter(|node| !node.local_name().is_empty());
        Ok(named.map_or(Value::EMPTY, |node| node.qualified_name().into()))
    }),
    function("error", 0, 3, |a| Err(EvalError::Invalid(excerpt(&a.string(usize::from(a.values.len() > 1))?)))),
];

/// Moves the decimal point in the number as it is written, so that 2.675 is a tie although its double is not.
fn shift(number: f64, places: i32) -> f64 {
    format!("{number}e{places}").parse().unwrap_or(number)
}

fn counted(arguments: &Arguments<'_>, allowed: RangeInclusive<usize>) -> Outcome {
    match &arguments.values[0] {
        value if allowed.contains(&value.count()) => Ok(value.clone()),
        value => Err(EvalError::Invalid(format!("the argument has {} items", value.count()))),
    }
}

/// The items of the first argument at the chosen positions.
fn select(arguments: &Arguments<'_>, is_chosen: impl Fn(usize) -> bool) -> Value {
    arguments.values[0].items().iter().zip(1..).filter(|&(_, at)| is_chosen(at)).map(|(item, _)| item.clone()).collect()
}

/// All numbers are of one kind.
fn kind(item: &Value) -> Option<Discriminant<Value>> {
    (!item.is_number()).then(|| discriminant(item))
}

fn equal(a: &Value, b: &Value) -> bool {
    compare(Comparison::Equal, a, b, Dialect::XPath2).unwrap_or(false)
}

fn deep_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Nodes(a), Value::Nodes(b)) => a.iter().zip(b).all(|(a, b)| same_content(a, b)),
        _ => kind(a) == kind(b) && equal(a, b),
    }
}

/// Recursion ends at the documents' depth limit.
fn same_content(a: &Node, b: &Node) -> bool {
    let parts = |node: &Node| {
        let mut parts: Vec<_> = node.attributes().collect();
        parts.sort_by(|a, b| a.name().cmp(b.name()));
        parts.extend(node.children().filter(|child| matches!(child.kind(), NodeKind::Element | NodeKind::Text)));
        parts
    };
    let (left, right) = (parts(a), parts(b));
    (a.kind(), a.name(), a.value(), left.len()) == (b.kind(), b.name(), b.value(), right.len())
        && left.iter().zip(&right).all(|(a, b)| same_content(a, b))
}

/// The items of the first argument, with nodes read as numbers.
fn operands(arguments: &Arguments<'_>) -> Outcome<impl Iterator<Item = Value>> {
    let dialect = arguments.dialect;
    let items = arguments.items(0)?.into_owned().into_iter();
    Ok(items.map(move |item| if matches!(item, Value::Nodes(_)) { item.numeric(dialect) } else { item }))
}

pub(super) fn total(arguments: &Arguments<'_>) -> Outcome<Option<Value>> {
    let mut items = operands(arguments)?;
    let first = items.next();
    first
        .map(|first| items.try_fold(first, |sum, item| arithmetic(Arithmetic::Add, &sum, &item, arguments.dialect)))
        .transpose()
}

fn extreme(arguments: &Arguments<'_>, wins: Comparison) -> Outcome {
    let mut items = operands(arguments)?;
    let Some(first) = items.next() else { return Ok(Value::EMPTY) };
    items.try_fold(first, |best, item| {
        let is_nan = matches!(item, Value::Number(number) if number.is_nan());
        Ok(if is_nan || compare(wins, &item, &best, arguments.dialect)? { item } else { best })
    })
}
