//! What a schema says about the elements along a path: whether each may exist, and which siblings follow it.

use baton_model::wsdl::{DataType, Schemas};
use baton_xml::{Node, QName, xpath::SimpleStep};

/// How many schema elements are read for one content model. Derivations may be circular.
const MOST_PARTICLES: usize = 10_000;

/// What the schema says of one step.
#[derive(Default)]
pub(super) struct Placing {
    pub is_ruled_out: bool,
    /// The name that its declaration gives the element.
    pub name: Option<QName>,
    pub base: Option<&'static str>,
    /// The local names of the siblings that come after it.
    pub followers: Vec<String>,
}

/// For each step of a path from the root of `data`.
pub(super) fn placings(schemas: &Schemas, data: &DataType, tests: &[SimpleStep]) -> Vec<Placing> {
    let mut parent = match data {
        DataType::Element(name) => schemas.elements.get(name).map(|element| element.origin.node.clone()),
        other => schemas.types.get(other.name()).map(|found| found.origin.node.clone()),
    };
    let place = |test: &SimpleStep| {
        let (SimpleStep::Element(name, _), Some(children)) = (test, parent.take().and_then(|it| children(schemas, it)))
        else {
            return Placing::default();
        };
        let Some(index) = children.iter().position(|child| declared_name(child) == &*name.local) else {
            return Placing { is_ruled_out: true, ..Placing::default() };
        };
        let followers = children[index + 1..].iter().map(|child| declared_name(child).to_owned()).collect();
        parent = Some(children[index].clone());
        let base = match children[index].qname("ref") {
            Some(global) => schemas.built_in_base_of_element(&global),
            None => children[index].qname("type").and_then(|name| schemas.built_in_base(&name)),
        };
        Placing { is_ruled_out: false, base, name: qualified_name(schemas, &children[index]), followers }
    };
    tests.iter().map(place).collect()
}

pub(super) fn qualified_name(schemas: &Schemas, element: &Node) -> Option<QName> {
    let Some(local) = element.token("name") else { return element.qname("ref") };
    let schema = element.ancestors().find(|node| node.local_name() == "schema")?;
    if element.token("form").or_else(|| schema.token("elementFormDefault")) != Some("qualified") {
        return Some(QName::new("", local));
    }
    Some(QName::new(&*schemas.roots.iter().find(|root| root.origin.node == schema)?.namespace, local))
}

fn declared_name(element: &Node) -> &str {
    element.token("name").or_else(|| element.token("ref")?.rsplit(':').next()).unwrap_or_default()
}

/// The declarations of the children of an element or a type, in order; `None` if they are not all known.
pub(super) fn children(schemas: &Schemas, parent: Node) -> Option<Vec<Node>> {
    let named = |node: &Node, attribute| {
        let name = node.qname(attribute)?;
        match schemas.types.get(&name) {
            Some(found) => Some(vec![found.origin.node.clone()]),
            None => schemas.is_simple(&name)?.then(Vec::new),
        }
    };
    let parent = match parent.qname("ref") {
        Some(name) => schemas.elements.get(&name)?.origin.node.clone(),
        None => parent,
    };
    let mut pending = match parent.local_name() {
        "element" => parent.member("complexType").map(|inline| vec![inline]).or_else(|| named(&parent, "type"))?,
        _ => vec![parent],
    };
    let mut found = Vec::new();
    for _ in 0..MOST_PARTICLES {
        let Some(node) = pending.pop() else { return Some(found) };
        let first = pending.len();
        match node.local_name() {
            "element" => found.push(node),
            "any" | "group" => return None,
            "extension" => pending.extend(named(&node, "base")?.into_iter().chain(node.members())),
            "complexType" | "complexContent" | "restriction" | "sequence" | "choice" | "all" => {
                pending.extend(node.members());
            }
            _ => {}
        }
        pending[first..].reverse();
    }
    None
}
