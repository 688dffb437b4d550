//! Functions that read, make or parse nodes. None changes a variable: each gives a new element.

use std::sync::Arc;

use baton_model::Fault;
use baton_xml::{Builder, Document, Node, ParseError, QName, XSI_NAMESPACE, trim, xpath::Value as Outcome};

use super::{
    Answer,
    Body::{Placed, Plain},
    Bound, Row, element, selected, text, unfit,
};
use crate::bpel::{
    data::{function::Invocation, unusable},
    vendors::oracle::assign::set_type,
};

const MOST_MADE: f64 = 100_000.0;

pub const ROWS: &[Row] = &[
    ("getContentAsString", 1, 1, Plain(serialise)),
    ("get-content-as-string", 1, 1, Plain(serialise)),
    ("toCDATA", 1, 1, Plain(serialise)),
    ("parseEscapedXML", 1, 1, Plain(|call| parsed(Document::parse_str(trim(&call.text(0)))))),
    ("parseXML", 1, 1, Plain(|call| parsed(Document::parse_str(trim(&call.text(0)))))),
    ("decodeBase64ToDOM", 1, 1, Plain(|call| parsed(Document::parse(&text::decoded(call)?)))),
    ("getNodeValue", 1, 1, Plain(|call| Ok(call.text(0).into()))),
    ("getOwnerDocument", 1, 1, Plain(|call| Ok(element(call, 0)?.root().into()))),
    ("getChildElement", 2, 2, Plain(|call| Ok(nth(element(call, 0)?.elements(), call.arguments.get(1))))),
    ("addChildNode", 2, 2, Plain(|call| extended(&element(call, 0)?, selected(call, 1).iter().cloned()))),
    ("mergeChildNodes", 2, 2, Plain(|call| extended(&element(call, 0)?, element(call, 1)?.children()))),
    ("create-nodeset-from-delimited-string", 3, 3, Placed(|_, at, _| named(&at.node, split))),
    ("genEmptyElem", 1, 4, Placed(|_, at, _| named(&at.node, empty_elements))),
];

fn serialise(call: &Invocation<'_>) -> Answer {
    Ok(match call.arguments {
        [Outcome::Nodes(nodes)] => nodes.iter().map(Node::to_xml).collect::<String>().into(),
        _ => call.text(0).into(),
    })
}

fn parsed(document: Result<Document, ParseError>) -> Answer {
    document.map(|it| it.root_element().into()).or_else(|error| unfit(format!("expected XML: {error}")))
}

/// Counting from 1.
pub fn nth(mut nodes: impl Iterator<Item = Node>, position: Option<&Outcome>) -> Outcome {
    let index = position.and_then(|position| (position.number() as usize).checked_sub(1));
    Outcome::Nodes(Vec::from_iter(index.and_then(|index| nodes.nth(index))))
}

fn extended(parent: &Node, added: impl Iterator<Item = Node>) -> Answer {
    let mut builder = Builder::new();
    builder.reopen(parent);
    parent.attributes().chain(parent.children()).chain(added).for_each(|node| _ = builder.copy(&node));
    Ok(builder.finish().map_err(unusable)?.root_element().into())
}

/// Binds a function that makes elements, and resolves their names where it is called.
fn named(at: &Node, make: fn(&Invocation<'_>, &Node, &mut Builder) -> Result<(), Fault>) -> Bound {
    let at = at.clone();
    Ok(Arc::new(move |call| {
        let mut builder = Builder::new();
        make(call, &at, &mut builder)?;
        Ok(Outcome::Nodes(builder.finish_fragment().or_else(unfit)?.node().elements().collect()))
    }))
}

/// Written as `{namespace}local`, `prefix:local` or `local`.
fn name(at: &Node, text: &str) -> Result<QName, Fault> {
    match text.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((namespace, local)) => Ok(QName::new(namespace, local)),
        None if text.contains(':') => at.resolve_qname(text).or_else(unfit),
        None => Ok(QName::new("", text)),
    }
}

/// Each character of the delimiter parts two items, and none is empty.
fn split(call: &Invocation<'_>, at: &Node, builder: &mut Builder) -> Result<(), Fault> {
    let (name, delimiters) = (name(at, &call.text(0))?, call.text(2));
    for item in call.text(1).split(|c| delimiters.contains(c)).filter(|item| !item.is_empty()) {
        builder.start_element(&name).text(item).end_element();
    }
    Ok(())
}

fn empty_elements(call: &Invocation<'_>, at: &Node, builder: &mut Builder) -> Result<(), Fault> {
    let (element, count) = (name(at, &call.text(0))?, call.arguments.get(1).map_or(1.0, Outcome::number));
    if count > MOST_MADE {
        return unfit(format!("genEmptyElem() makes at most {MOST_MADE} elements, not {count}"));
    }
    let type_name = Some(call.text(2)).filter(|text| !text.is_empty()).map(|text| name(at, &text)).transpose()?;
    for _ in 0..count as usize {
        builder.start_element(&element);
        type_name.iter().for_each(|it| set_type(builder, it));
        if call.text(3) == "true" {
            builder.attribute_prefixed("xsi", &QName::new(XSI_NAMESPACE, "nil"), "true");
        }
        builder.end_element();
    }
    Ok(())
}
