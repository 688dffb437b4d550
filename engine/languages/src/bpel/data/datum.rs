//! What a `copy` moves, unless that is a whole message.

use baton_model::{
    Fault, StandardFault,
    soap::shape::{Content, Item},
};
use baton_xml::{Node, NodeKind, XSI_NAMESPACE, xpath::Value as Outcome};

use super::fail;

#[derive(Clone)]
pub enum Datum {
    Element(Node),
    Text(String),
}

impl Datum {
    /// The value of a part, from its root element.
    pub fn of_part(item: &Item, root: Node) -> Self {
        if let Content::Simple(_) = item.content { Self::Text(root.text()) } else { Self::Element(root) }
    }

    pub fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Nodes(ref nodes) if let [node] = &nodes[..] => match node.kind() {
                NodeKind::Element => Self::Element(node.clone()),
                NodeKind::Document if let Some(root) = node.elements().next() => Self::Element(root),
                _ => Self::Text(node.text()),
            },
            Outcome::String(text) => Self::Text(text),
            other => Self::Text(other.string().into_owned()),
        }
    }

    pub fn into_text(self) -> Result<String, Fault> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Element(element) if matches!(element.attribute_ns(XSI_NAMESPACE, "nil"), Some("true" | "1")) => {
                fail(StandardFault::SelectionFailure, format!("`{}` is nil, so it has no text to copy", element.name()))
            }
            Self::Element(element) => Ok(element.text()),
        }
    }
}
