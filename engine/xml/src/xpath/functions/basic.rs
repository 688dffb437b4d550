//! The function library of XPath 1.0.

use std::collections::{HashMap, HashSet};

use super::{Arguments, Function, MANY, contextual, function, sequences};
use crate::xpath::cast::collapse;
use crate::xpath::eval::Outcome;
use crate::xpath::value::round;
use crate::xpath::{Dialect, Value, decimal};
use crate::{Node, XML_NAMESPACE, is_space};

pub(super) static FUNCTIONS: &[Function] = &[
    function("count", 1, 1, |a| match a.dialect {
        Dialect::XPath1 => Ok(a.dialect.whole(a.nodes(0)?.len())),
        Dialect::XPath2 => Ok(a.dialect.whole(a.values[0].count())),
    }),
    contextual("id", 2, id),
    contextual("local-name", 1, |a| Ok(a.nodes(0)?.first().map_or("", Node::local_name).into())),
    contextual("namespace-uri", 1, |a| Ok(a.nodes(0)?.first().map_or("", Node::namespace).into())),
    contextual("name", 1, |a| Ok(a.nodes(0)?.first().map(Node::qualified_name).unwrap_or_default().into())),
    contextual("string", 1, |a| Ok(a.string(0)?.into())),
    function("concat", 2, MANY, |a| {
        (0..a.values.len()).map(|at| a.string(at)).collect::<Outcome<_>>().map(Value::String)
    }),
    function("starts-with", 2, 2, |a| Ok(a.string(0)?.starts_with(&*a.string(1)?).into())),
    function("contains", 2, 2, |a| Ok(a.string(0)?.contains(&*a.string(1)?).into())),
    function("substring-before", 2, 2, |a| Ok(a.string(0)?.split_once(&*a.string(1)?).unwrap_or_default().0.into())),
    function("substring-after", 2, 2, |a| Ok(a.string(0)?.split_once(&*a.string(1)?).unwrap_or_default().1.into())),
    function("substring", 2, 3, |a| {
        let window = a.window()?;
        Ok(Value::String(a.string(0)?.chars().zip(1..).filter(|&(_, at)| window(at)).map(|(c, _)| c).collect()))
    }),
    contextual("string-length", 1, |a| Ok(a.dialect.whole(a.string(0)?.chars().count()))),
    contextual("normalize-space", 1, |a| Ok(collapse(&a.string(0)?).into())),
    function("translate", 3, 3, translate),
    function("boolean", 1, 1, |a| Ok(a.values[0].boolean().into())),
    function("not", 1, 1, |a| Ok((!a.values[0].boolean()).into())),
    function("true", 0, 0, |_| Ok(true.into())),
    function("false", 0, 0, |_| Ok(false.into())),
    contextual("lang", 2, lang),
    contextual("number", 1, |a| Ok(a.number(0)?.into())),
    function("sum", 1, 2, |a| {
        if a.dialect == Dialect::XPath1 {
            a.nodes(0)?;
        }
        Ok(sequences::total(a)?.or_else(|| a.values.get(1).cloned()).unwrap_or(a.dialect.whole(0)))
    }),
    function("floor", 1, 1, |a| a.map_number(f64::floor, |number| number.floor())),
    function("ceiling", 1, 1, |a| a.map_number(f64::ceil, |number| number.ceil())),
    function("round", 1, 1, |a| a.map_number(round, decimal::round)),
];

/// No DTD is read, so only `xml:id` makes an ID.
fn id(arguments: &Arguments<'_>) -> Outcome {
    let Some(top) = arguments.nodes(1)?.first().map(|node| node.document().node()) else { return Ok(Value::EMPTY) };
    arguments.fuel.burn(top.size())?;
    let items = arguments.items(0)?;
    let texts: Vec<_> = items.iter().map(Value::string).collect();
    let mut wanted: HashSet<_> = texts.iter().flat_map(|text| text.split(is_space)).collect();
    let found =
        top.descendants().filter(|node| node.attribute_ns(XML_NAMESPACE, "id").is_some_and(|id| wanted.remove(id)));
    Ok(Value::Nodes(found.collect()))
}

fn translate(arguments: &Arguments<'_>) -> Outcome {
    let (text, from, to) = (arguments.string(0)?, arguments.string(1)?, arguments.string(2)?);
    arguments.fuel.burn((text.len() + from.len()) / 4)?;
    let (mut replacements, mut to) = (HashMap::new(), to.chars());
    for c in from.chars() {
        replacements.entry(c).or_insert(to.next());
    }
    Ok(Value::String(text.chars().filter_map(|c| replacements.get(&c).copied().unwrap_or(Some(c))).collect()))
}

fn lang(arguments: &Arguments<'_>) -> Outcome {
    let wanted = arguments.string(0)?.to_lowercase();
    let mut around = arguments.nodes(1)?.first().into_iter().flat_map(Node::lineage);
    let language = around.find_map(|node| node.attribute_ns(XML_NAMESPACE, "lang").map(str::to_lowercase));
    let rest = language.as_deref().and_then(|language| language.strip_prefix(&wanted));
    Ok(rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-')).into())
}
