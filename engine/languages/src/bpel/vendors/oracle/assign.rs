//! `bpelx:append`, `insertBefore`, `insertAfter`, `copyList`, `remove` and `rename`, which change lists of nodes.

use std::collections::HashSet;

use baton_model::{
    Fault, StandardFault,
    soap::shape::{Content, Shape},
};
use baton_xml::{Builder, Node, NodeKind, QName, XSI_NAMESPACE, xpath::Value as Outcome};

use super::names::NOTE;
use crate::bpel::{
    compile::Compiler,
    data::{
        Draft,
        copy::{Destination, FromSpec, Operation, Path},
        datum::Datum,
        fail,
        growth::Growth,
        lvalue::{Lvalue, Variable, alone},
        unusable,
    },
    document::Construct,
    vendors::parts::{completing, variable_of},
};

enum Change {
    Append,
    InsertBefore,
    InsertAfter,
    CopyList { keeps_names: bool },
    Remove,
    Rename { name: Option<QName>, type_name: Option<QName> },
}

struct ListOperation {
    change: Change,
    from: FromSpec,
    place: Lvalue,
    path: Option<Box<Path>>,
    growth: Option<Growth>,
    ignores_missing: bool,
}

/// Which of them a `copy` stands for.
pub fn name(copy: &Node) -> Option<&str> {
    copy.attribute_ns(NOTE, "operation")
}

pub fn operation(compiler: &mut Compiler<'_>, copy: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
    let mut qname = |attribute| {
        let resolved = copy.attribute_ns(NOTE, attribute).map(|text| copy.resolve_qname(text.trim())).transpose();
        resolved.map_err(|error| compiler.error(copy, "invalidValue", format!("in `{attribute}`, {error}"))).ok()
    };
    let change = match name(copy) {
        Some("append") => Change::Append,
        Some("insertBefore") => Change::InsertBefore,
        Some("insertAfter") => Change::InsertAfter,
        Some("copyList") => Change::CopyList { keeps_names: copy.is_set("keepSrcElementName") },
        Some("remove") => Change::Remove,
        Some("rename") => Change::Rename { name: qname("elementTo")?, type_name: qname("typeCastTo")? },
        Some(_) => return compiler.copy(copy, written).map(argument),
        None => return compiler.copy(copy, written).map(|plain| with_blank_parts(compiler, copy, plain)),
    };
    let (hooks, from, to) = (compiler.hooks, copy.member("from")?, copy.member("to")?);
    let (from, place, path, growth) = match (hooks.source(compiler, &from)?, hooks.destination(compiler, &to, written)?)
    {
        (FromSpec::Message(_), _) | (_, Destination::Message(_) | Destination::Partner(_) | Destination::Other(_)) => {
            let message =
                format!("<bpelx:{}> takes neither a whole message nor a partner link; name a part", name(copy)?);
            compiler.error(copy, "vendorExtension", message);
            return None;
        }
        (from, Destination::Whole(place)) => (from, place, None, None),
        (from, Destination::Inside { place, path, growth }) => (from, place, Some(path), growth),
    };
    let operation = ListOperation { change, from, place, path, growth, ignores_missing: hooks.ignores_missing(copy) };
    Some(Box::new(move |draft| operation.run(draft)))
}

/// A process may set only the `summary` of a fault, and throw it.
fn with_blank_parts(compiler: &Compiler<'_>, copy: &Node, operation: Operation) -> Operation {
    let is_flat = |variable: &Variable| match &variable.shape {
        Shape::Message(message) => message.parts.iter().all(|part| matches!(part.content, Content::Simple(_))),
        Shape::Item(_) => false,
    };
    match copy.member("to").and_then(|to| variable_of(compiler, &to)).filter(is_flat) {
        Some(variable) => completing(variable, false, operation),
        None => operation,
    }
}

/// A subprocess may be passed a variable that has no value yet.
fn argument(copy: Operation) -> Operation {
    let is_unset = |fault: &Fault| fault.name == StandardFault::UninitializedVariable.name();
    Box::new(move |draft| copy(draft).or_else(|fault| if is_unset(&fault) { Ok(()) } else { Err(fault) }))
}

/// All that a `from` selects.
pub fn read(from: &FromSpec, draft: &Draft) -> Result<Outcome, Fault> {
    match from {
        FromSpec::Selector(selector) => selector.select(draft),
        FromSpec::Expression(expression) => expression.evaluate(draft),
        FromSpec::Other(_, read) => read(draft),
        FromSpec::Fixed(Datum::Element(element)) => Ok(element.clone().into()),
        FromSpec::Fixed(Datum::Text(text)) => Ok(text.clone().into()),
        FromSpec::Partner(partner) => partner.reference(draft).map(Outcome::from),
        FromSpec::Message(variable) => fail(
            StandardFault::MismatchedAssignmentFailure,
            format!("`{}` is a whole message; name a part", variable.name),
        ),
    }
}

fn put(builder: &mut Builder, items: &[Outcome]) {
    for item in items {
        match item {
            Outcome::Nodes(nodes) => nodes.iter().for_each(|node| _ = builder.copy(node)),
            other => _ = builder.text(&other.string()),
        }
    }
}

fn is_attribute(item: &Outcome) -> bool {
    matches!(item, Outcome::Nodes(nodes) if nodes.iter().any(|node| node.kind() == NodeKind::Attribute))
}

impl ListOperation {
    fn run(&self, draft: &mut Draft) -> Result<(), Fault> {
        let items = read(&self.from, draft)?.into_items();
        if items.is_empty() && (self.ignores_missing || !matches!(self.change, Change::CopyList { .. })) {
            return Ok(());
        }
        if let Some(edit) = self.appending(&items, draft)? {
            drop(items);
            return draft.edit(self.place.variable, edit);
        }
        let (root, mut targets, is_made) = self.targets(draft)?;
        let (count, are_elements) = (targets.len(), targets.iter().all(Node::is_element));
        let is_below = !targets.contains(&root);
        let (fits, expected) = match self.change {
            Change::Append => (count == 1 && are_elements, "one element"),
            Change::Rename { .. } => (count > 0 && are_elements, "elements"),
            Change::Remove => (is_below && (count > 0 || self.ignores_missing), "nodes below the root"),
            Change::CopyList { .. } => {
                (count > 0 && are_elements && (is_below || items.len() == 1), "a list of elements")
            }
            Change::InsertBefore | Change::InsertAfter => {
                (count > 0 && are_elements && is_below, "elements below the root")
            }
        };
        if !fits {
            let text = self.path.as_ref().map_or(&*self.place.label, |path| &path.expression().text);
            return fail(
                StandardFault::SelectionFailure,
                format!("expected `{text}` to select {expected}, found {count} nodes"),
            );
        }
        match self.change {
            Change::InsertBefore => targets.truncate(1),
            Change::InsertAfter => _ = targets.drain(..count - 1),
            _ => {}
        }
        let editing = Editing {
            change: &self.change,
            items: &items,
            first: targets.first().cloned(),
            around: targets.iter().flat_map(Node::ancestors).collect(),
            targets: targets.into_iter().collect(),
            is_made,
        };
        let mut builder = Builder::new();
        editing.write(&mut builder, &root);
        self.place.store(draft, builder.finish().map_err(unusable)?)
    }

    /// What appends one element to one that is there, without a copy of the variable. Lists are built so in a loop.
    fn appending(&self, items: &[Outcome], draft: &Draft) -> Result<Option<baton_xml::Edit>, Fault> {
        let (Change::Append, [Outcome::Nodes(nodes)]) = (&self.change, items) else { return Ok(None) };
        let (true, [new]) = (nodes.iter().all(Node::is_element), &nodes[..]) else { return Ok(None) };
        let target = match &self.path {
            Some(path) => path.existing(&self.place, draft)?,
            None => self.place.find(draft)?.filter(|_| !self.place.is_plain()),
        };
        let target = target.filter(|it| it.is_element() && it.attribute_ns(XSI_NAMESPACE, "nil").is_none());
        target.map(|it| it.insert_with(None, |builder| _ = builder.copy(new))).transpose().map_err(unusable)
    }

    /// The root of the place, the nodes in it to change, and whether those have just been created.
    fn targets(&self, draft: &mut Draft) -> Result<(Node, Vec<Node>, bool), Fault> {
        let existing = self.place.find(draft)?;
        let root = match &existing {
            Some(element) => alone(element)?,
            None => self.place.item().holding("").map_err(unusable)?.root_element(),
        };
        let Some(path) = &self.path else { return Ok((root.clone(), vec![root], false)) };
        let mut targets = if let Outcome::Nodes(nodes) = path.select(&root, draft)? { nodes } else { Vec::new() };
        targets.retain(|node| node.root() == root.root());
        if let Some(growth) = self.growth.as_ref().filter(|_| targets.is_empty())
            && let Some(made) = growth.reach(&root, existing.is_none(), draft)?
        {
            return Ok((made.document().root_element(), vec![made], true));
        }
        Ok((root, targets, false))
    }
}

struct Editing<'a> {
    change: &'a Change,
    items: &'a [Outcome],
    targets: HashSet<Node>,
    first: Option<Node>,
    /// The ancestors of the targets.
    around: HashSet<Node>,
    /// The target only marks the place, so what is inserted replaces it.
    is_made: bool,
}

impl Editing<'_> {
    /// The depth is that of a document, which is bounded.
    fn write(&self, builder: &mut Builder, node: &Node) {
        let content =
            |builder: &mut Builder| node.attributes().chain(node.children()).for_each(|it| self.write(builder, &it));
        match self.change {
            _ if !self.targets.contains(node) && !self.around.contains(node) => _ = builder.copy(node),
            _ if !self.targets.contains(node) => {
                content(builder.reopen(node));
                builder.end_element();
            }
            Change::Append => {
                let (attributes, children): (Vec<_>, Vec<_>) = self.items.iter().cloned().partition(is_attribute);
                builder.reopen(node);
                node.attributes().filter(|it| !it.is(XSI_NAMESPACE, "nil")).for_each(|it| _ = builder.copy(&it));
                put(builder, &attributes);
                node.children().for_each(|it| _ = builder.copy(&it));
                put(builder, &children);
                builder.end_element();
            }
            Change::InsertBefore | Change::InsertAfter if self.is_made => put(builder, self.items),
            Change::InsertBefore => {
                put(builder, self.items);
                builder.copy(node);
            }
            Change::InsertAfter => put(builder.copy(node), self.items),
            Change::CopyList { keeps_names } if self.first.as_ref() == Some(node) => {
                for item in self.items {
                    match Datum::of(item.clone()) {
                        Datum::Element(source) if *keeps_names => builder.copy(&source),
                        Datum::Element(source) => {
                            builder.start_element(node.name()).copy_content(&source).end_element()
                        }
                        Datum::Text(text) => builder.start_element(node.name()).text(&text).end_element(),
                    };
                }
            }
            Change::CopyList { .. } | Change::Remove => {}
            Change::Rename { name, type_name } => {
                builder.start_element(name.as_ref().unwrap_or(node.name()));
                node.namespaces().into_iter().for_each(|(prefix, uri)| _ = builder.namespace(prefix, uri));
                node.attributes().for_each(|it| _ = builder.copy(&it));
                type_name.iter().for_each(|it| set_type(builder, it));
                node.children().for_each(|it| self.write(builder, &it));
                builder.end_element();
            }
        }
    }
}

/// Gives the element just started an `xsi:type`.
pub fn set_type(builder: &mut Builder, name: &QName) {
    let mut written = name.local.to_string();
    if !name.namespace.is_empty() {
        builder.namespace("type", &name.namespace);
        written.insert_str(0, "type:");
    }
    builder.attribute_prefixed("xsi", &QName::new(XSI_NAMESPACE, "type"), &written);
}
