//! The functions on sequences, and `error()` and `trace()`.

use std::{collections::HashSet, ops::RangeInclusive};

use super::{Arguments, Function, collated, function, is_strict, window};
use crate::atomic::{Atomic, Type};
use crate::xpath::eval::Outcome;
use crate::xpath::{ERRORS_NAMESPACE, EvalError, Item, Sequence};
use crate::{Node, NodeKind, QName, excerpt};

pub(super) static FUNCTIONS: &[Function] = &[
    function("empty", 1, 1, |a| Ok(a.values[0].is_empty().into())),
    function("exists", 1, 1, |a| Ok((!a.values[0].is_empty()).into())),
    function("data", 1, 1, |a| Ok(a.items(0)?.map(|item| item.atomize()).collect())),
    function("reverse", 1, 1, |a| Ok(whole(a, 0)?.iter().rev().collect())),
    function("unordered", 1, 1, |a| Ok(a.values[0].clone())),
    function("zero-or-one", 1, 1, |a| counted(a, 0..=1, "FORG0003")),
    function("one-or-more", 1, 1, |a| counted(a, 1..=usize::MAX, "FORG0004")),
    function("exactly-one", 1, 1, |a| counted(a, 1..=1, "FORG0005")),
    function("subsequence", 2, 3, |a| Ok(a.values[0].slice(window(a)?))),
    function("remove", 2, 2, |a| match a.integer(1)? {
        1 => Ok(a.values[0].slice(1..usize::MAX)),
        removed => Ok(whole(a, 0)?.iter().zip(1..).filter(|&(_, at)| at != removed).map(|(item, _)| item).collect()),
    }),
    function("insert-before", 3, 3, |a| {
        let (target, place) = (whole(a, 0)?, usize::try_from(a.integer(1)?.max(1) - 1).unwrap_or(usize::MAX));
        Ok(target.iter().take(place).chain(whole(a, 2)?.iter()).chain(target.iter().skip(place)).collect())
    }),
    collated("index-of", 2, index_of),
    collated("distinct-values", 1, |a| {
        a.fuel.burn(a.values[0].len().saturating_mul(4))?;
        let mut seen = HashSet::new();
        Ok(a.items(0)?.map(|item| item.atomize()).filter(|value| seen.insert(value.key())).collect())
    }),
    collated("deep-equal", 2, |a| {
        let is_same = |pair: (Item, Item)| match pair {
            (Item::Node(a), Item::Node(b)) => same_content(&a, &b),
            (Item::Atomic(a), Item::Atomic(b)) => a.same(&b),
            _ => false,
        };
        Ok((a.values[0].len() == a.values[1].len() && a.items(0)?.zip(a.items(1)?).all(is_same)).into())
    }),
    function("error", 0, 3, raise).impure(),
    function("trace", 2, 2, |a| a.required_string(1).map(|_| a.values[0].clone())),
];

/// An argument whose items are about to be copied.
fn whole<'a>(arguments: &Arguments<'a>, index: usize) -> Outcome<&'a Sequence> {
    let value = &arguments.values[index];
    arguments.fuel.burn(value.len().saturating_mul(2)).map(|()| value)
}

fn counted(arguments: &Arguments<'_>, allowed: RangeInclusive<usize>, code: &'static str) -> Outcome {
    match &arguments.values[0] {
        value if allowed.contains(&value.len()) => Ok(value.clone()),
        value => Err(EvalError::new(code, format!("the argument has {} items", value.len()))),
    }
}

fn index_of(arguments: &Arguments<'_>) -> Outcome {
    let wanted = arguments.required(1, Type::AnyAtomic)?;
    let is_wanted = |value: Atomic| match value.equals(&wanted) {
        Some(is_equal) => is_equal,
        // Where the standard finds them just different, a process reads text as the type of the other value.
        None => {
            !is_strict(arguments)
                && [(&value, &wanted), (&wanted, &value)].into_iter().any(|(text, other)| {
                    text.as_str()
                        .and_then(|text| Atomic::parse(text, other.type_of()).ok())
                        .is_some_and(|read| read.same(other))
                })
        }
    };
    Ok(arguments.items(0)?.zip(1_usize..).filter(|(item, _)| is_wanted(item.atomize())).map(|(_, at)| at).collect())
}

/// Recursion ends at the documents' depth limit.
fn same_content(a: &Node, b: &Node) -> bool {
    let parts = |node: &Node| {
        let mut parts: Vec<_> = node.attributes().collect();
        parts.sort_by(|a, b| a.name().cmp(b.name()));
        parts.extend(node.children().filter(|child| matches!(child.kind(), NodeKind::Element | NodeKind::Text)));
        parts
    };
    (a.kind(), a.name(), a.value()) == (b.kind(), b.name(), b.value()) && {
        let (left, right) = (parts(a), parts(b));
        left.len() == right.len() && left.iter().zip(&right).all(|(a, b)| same_content(a, b))
    }
}

fn raise(arguments: &Arguments<'_>) -> Outcome {
    let given = arguments.values.len();
    let code = match given {
        _ if !is_strict(arguments) => arguments.optional(0, Type::AnyAtomic)?,
        1 => Some(arguments.required(0, Type::QName)?),
        _ => arguments.optional(0, Type::QName)?,
    };
    let message = match &code {
        _ if given > 1 && is_strict(arguments) => arguments.required_string(1)?.into_owned(),
        _ if given > 1 => excerpt(&arguments.required_string(1)?),
        Some(text) if !text.is(Type::QName) => excerpt(text),
        _ => "the expression has raised an error".to_owned(),
    };
    let code = match code {
        Some(Atomic::QName(code)) => code.name.clone(),
        _ => QName::new(ERRORS_NAMESPACE, "FOER0000"),
    };
    let value = if given > 2 { whole(arguments, 2)?.iter().collect() } else { Vec::new() };
    Err(EvalError::raised(code, message, value))
}
