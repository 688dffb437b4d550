//! The functions that make XML. Each gives a changed copy, and leaves its arguments as they were.

use std::collections::HashSet;

use baton_model::{Fault, StandardFault};
use baton_xml::{Builder, Node, NodeKind, QName, trim, xpath::Value as Outcome};

use super::evaluation::{standard, unfit};
use crate::bpel::data::{fail, function::Invocation, unusable};

fn nodes<'a>(call: &Invocation<'a>, index: usize) -> &'a [Node] {
    match call.arguments.get(index) {
        Some(Outcome::Nodes(nodes)) => nodes,
        _ => &[],
    }
}

fn context(call: &Invocation<'_>) -> Result<Node, Fault> {
    match nodes(call, 0) {
        [element] if element.is_element() => Ok(element.clone()),
        other => fail(
            StandardFault::SelectionFailure,
            format!("expected one element as the first argument, found {}", other.len()),
        ),
    }
}

fn finished(builder: Builder) -> Result<Outcome, Fault> {
    Ok(builder.finish().map_err(unusable)?.root_element().into())
}

/// Inserts the last argument before the child that has this index.
fn insert(call: &Invocation<'_>, place: impl FnOnce(&[Node]) -> usize) -> Result<Outcome, Fault> {
    let (parent, last) = (context(call)?, call.arguments.len() - 1);
    let children = Vec::from_iter(parent.children());
    let (before, after) = children.split_at(place(&children));
    let (attributes, inserted): (Vec<_>, Vec<_>) =
        nodes(call, last).iter().partition(|it| it.kind() == NodeKind::Attribute);
    let mut builder = Builder::new();
    builder.reopen(&parent);
    parent.attributes().for_each(|attribute| _ = builder.copy(&attribute));
    attributes.into_iter().chain(before).chain(inserted).for_each(|node| _ = builder.copy(node));
    if nodes(call, last).is_empty() {
        builder.text(&call.text(last));
    }
    after.iter().for_each(|node| _ = builder.copy(node));
    finished(builder)
}

/// The children that the middle one of three arguments selects.
fn marks<'a>(call: &Invocation<'a>) -> HashSet<&'a Node> {
    nodes(call, 1).iter().filter(|_| call.arguments.len() == 3).collect()
}

pub fn insert_before(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    let marks = marks(call);
    insert(call, |children| children.iter().position(|child| marks.contains(child)).unwrap_or(0))
}

pub fn insert_after(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    let marks = marks(call);
    insert(call, |children| {
        children.iter().rposition(|child| marks.contains(child)).map_or(children.len(), |last| last + 1)
    })
}

pub fn insert_first(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    insert(call, |_| 0)
}

pub fn insert_last(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    insert(call, <[Node]>::len)
}

/// With one argument, it gives the parent of what it deletes.
pub fn delete(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    fn copy(builder: &mut Builder, element: &Node, deleted: &HashSet<&Node>, changed: &HashSet<Node>) {
        builder.reopen(element);
        for node in element.attributes().chain(element.children()).filter(|node| !deleted.contains(node)) {
            if changed.contains(&node) { copy(builder, &node, deleted, changed) } else { _ = builder.copy(&node) }
        }
        builder.end_element();
    }
    let deleted = nodes(call, call.arguments.len() - 1);
    let parent = deleted.first().and_then(Node::parent).filter(|it| it.is_element() && call.arguments.len() == 1);
    let root = parent.map_or_else(|| context(call), Ok)?;
    let mut builder = Builder::new();
    copy(&mut builder, &root, &deleted.iter().collect(), &deleted.iter().flat_map(Node::ancestors).collect());
    finished(builder)
}

pub fn rename(call: &Invocation<'_>, name: &QName) -> Result<Outcome, Fault> {
    let (element, mut builder) = (context(call)?, Builder::new());
    builder.start_element(name);
    for (prefix, namespace) in element.namespaces().into_iter().filter(|(prefix, _)| !prefix.is_empty()) {
        builder.namespace(prefix, namespace);
    }
    element.attributes().chain(element.children()).for_each(|node| _ = builder.copy(&node));
    finished(builder)
}

/// The separator is a regular expression. The elements come in a wrapper, whose content a `copy` takes.
pub fn split(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    let pieces = standard("string-join(tokenize(string($a), string($b)), '\u{FDD0}')", call)?;
    let (name, mut builder) = (QName::new(call.text(3), call.text(2)), Builder::new());
    builder.start_element(&QName::new("", "wrapper"));
    for piece in pieces.string().trim_end_matches('\u{FDD0}').split('\u{FDD0}') {
        builder.start_element(&name).text(trim(piece)).end_element();
    }
    finished(builder)
}

pub fn to_string(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    match (call.arguments, nodes(call, 0)) {
        (_, [element]) if element.is_element() => {
            Ok(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", element.to_xml()).into())
        }
        ([Outcome::Nodes(_)], [] | [_, _, ..]) => unfit("expected one node for dom-to-string()"),
        _ => Ok(call.text(0).into()),
    }
}
