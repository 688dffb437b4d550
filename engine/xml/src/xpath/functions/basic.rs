//! The function library of XPath 1.0. Those that take further arguments in 2.0 have a second row, beside their kind.

use std::borrow::Cow;

use super::{Arguments, Function, MANY, contextual, function, nodes, numbers, strings, window};
use crate::atomic::{Atomic, collapse, number::Rounding};
use crate::xpath::Sequence;
use crate::xpath::eval::Outcome;

pub(super) static FUNCTIONS: &[Function] = &[
    function("count", 1, 1, |a| Ok(countable(a)?.len().into())),
    contextual("id", 2, nodes::id),
    contextual("local-name", 1, |a| Ok(a.node(0)?.as_ref().map_or("", |node| node.local_name()).into())),
    contextual("namespace-uri", 1, |a| {
        let namespace = a.node(0)?.map(|node| node.name().namespace.clone()).unwrap_or_default();
        Ok(if a.dialect.is_1() { namespace.into() } else { Atomic::AnyUri(namespace) }.into())
    }),
    contextual("name", 1, |a| Ok(a.node(0)?.as_ref().map(|node| node.qualified_name()).unwrap_or_default().into())),
    contextual("string", 1, |a| Ok(text(a, 0)?.into())),
    function("concat", 2, MANY, |a| Ok((0..a.values.len()).map(|at| text(a, at)).collect::<Outcome<String>>()?.into())),
    function("starts-with", 2, 2, strings::starts_with),
    function("contains", 2, 2, strings::contains),
    function("substring-before", 2, 2, strings::before),
    function("substring-after", 2, 2, strings::after),
    function("substring", 2, 3, |a| {
        let (text, window) = (a.string(0)?, window(a)?);
        let rest = &text[strings::offset(&text, window.start)..];
        Ok(rest[..strings::offset(rest, window.len())].into())
    }),
    contextual("string-length", 1, |a| Ok(a.string(0)?.chars().count().into())),
    contextual("normalize-space", 1, |a| Ok(collapse(&a.string(0)?).into())),
    function("translate", 3, 3, strings::translate),
    function("boolean", 1, 1, |a| Ok(a.values[0].boolean()?.into())),
    function("not", 1, 1, |a| Ok((!a.values[0].boolean()?).into())),
    function("true", 0, 0, |_| Ok(true.into())),
    function("false", 0, 0, |_| Ok(false.into())),
    contextual("lang", 2, nodes::lang),
    contextual("number", 1, |a| Ok(a.item(0)?.map_or(f64::NAN, |item| item.number_in(a.dialect)).into())),
    function("sum", 1, 2, |a| countable(a).and_then(|_| numbers::sum(a))),
    function("floor", 1, 1, |a| numbers::rounded(a, Rounding::Floor, 0)),
    function("ceiling", 1, 1, |a| numbers::rounded(a, Rounding::Ceiling, 0)),
    function("round", 1, 1, |a| numbers::rounded(a, Rounding::HalfUp, 0)),
];

/// The first argument, which in 1.0 must be nodes.
fn countable<'a>(arguments: &Arguments<'a>) -> Outcome<&'a Sequence> {
    let value = &arguments.values[0];
    if arguments.dialect.is_1() && !value.is_nodes() {
        arguments.nodes(0)?;
    }
    Ok(value)
}

/// The text of an argument of any type.
fn text<'a>(arguments: &Arguments<'a>, index: usize) -> Outcome<Cow<'a, str>> {
    arguments.item(index).map(|_| arguments.values[index].string_in(arguments.dialect))
}
