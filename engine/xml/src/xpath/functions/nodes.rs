//! The functions on nodes. No DTD or schema gives a node a type, so only `xml:id` makes an ID, and nothing an IDREF.

use std::collections::HashSet;

use super::{Arguments, Function, contextual, function, is_strict};
use crate::atomic::{Atomic, Type};
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Sequence};
use crate::{Node, NodeKind, XML_NAMESPACE, is_ncname, is_space, trim};

pub(super) static FUNCTIONS: &[Function] = &[
    contextual("root", 1, |a| Ok(a.node(0)?.map(|node| node.root()).into())),
    function("node-name", 1, 1, |a| {
        let named = a.node(0)?.filter(|node| !node.local_name().is_empty());
        Ok(named.map(|node| Atomic::qname(node.prefix(), node.name().clone())).into())
    }),
    function("nilled", 1, 1, |a| Ok(a.node(0)?.filter(Node::is_element).map(|_| false).into())),
    contextual("element-with-id", 2, id),
    contextual("idref", 2, |a| a.all(0, Type::String).and(document(a)).map(|_| Sequence::Empty)),
];

/// The second argument, which only the lenient dialects may leave empty.
fn subject(arguments: &Arguments<'_>) -> Outcome<Option<Node>> {
    match arguments.node(1)? {
        None if is_strict(arguments) => Err(EvalError::new("XPTY0004", "argument 2 must be a node, but is empty")),
        node => Ok(node),
    }
}

fn document(arguments: &Arguments<'_>) -> Outcome<Option<Node>> {
    match subject(arguments)?.map(|node| node.root()) {
        Some(root) if root.kind() != NodeKind::Document => {
            Err(EvalError::new("FODC0001", "the node is in no document"))
        }
        root => Ok(root),
    }
}

pub(super) fn id(arguments: &Arguments<'_>) -> Outcome {
    let Some(top) = document(arguments)? else { return Ok(Sequence::Empty) };
    arguments.fuel.burn(top.size())?;
    let texts: Vec<_> = match is_strict(arguments) {
        true => arguments.all(0, Type::String)?.iter().map(Atomic::to_string).collect(),
        false => arguments.items(0)?.map(|item| item.string_in(arguments.dialect).into_owned()).collect(),
    };
    let words = texts.iter().flat_map(|text| text.split(is_space));
    let mut wanted: HashSet<_> = words.filter(|word| !is_strict(arguments) || is_ncname(word)).collect();
    let is_wanted = |node: &Node| {
        let id = node.attribute_ns(XML_NAMESPACE, "id");
        id.is_some_and(|id| wanted.remove(if is_strict(arguments) { trim(id) } else { id }))
    };
    Ok(top.descendants().filter(is_wanted).collect::<Vec<_>>().into())
}

pub(super) fn lang(arguments: &Arguments<'_>) -> Outcome {
    let wanted = arguments.string(0)?.to_lowercase();
    let mut around = subject(arguments)?.into_iter().flat_map(|node| node.lineage());
    let language = around.find_map(|node| node.attribute_ns(XML_NAMESPACE, "lang").map(str::to_lowercase));
    arguments.fuel.burn_text(language.as_ref().map_or(0, String::len))?;
    let rest = language.as_deref().and_then(|language| language.strip_prefix(&wanted));
    Ok(rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-')).into())
}
