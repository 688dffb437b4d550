//! The value of a `literal`, without the namespaces of the process that it does not use.

use baton_xml::{Builder, Node, XSI_NAMESPACE};

use crate::bpel::data::datum::Datum;

pub(super) fn datum(literal: &Node) -> Option<Datum> {
    let Some(element) = literal.elements().next() else { return Some(Datum::Text(literal.own_text())) };
    let mut builder = Builder::new();
    copy(&mut builder, &element);
    Some(Datum::Element(builder.finish().ok()?.root_element()))
}

/// The builder declares what names need. A prefix inside a value may be part of a name too, so it stays. The parser
/// has bounded the depth.
fn copy(builder: &mut Builder, element: &Node) {
    builder.start_prefixed(element.prefix(), element.name());
    let values: Vec<_> = element.attributes().map(|attribute| attribute.text()).chain([element.own_text()]).collect();
    for (prefix, namespace) in element.namespaces() {
        let is_used = match prefix {
            "" => element.attribute_ns(XSI_NAMESPACE, "type").is_some(),
            _ => values.iter().any(|value| value.contains(&format!("{prefix}:"))),
        };
        if is_used {
            builder.namespace(prefix, namespace);
        }
    }
    for node in element.attributes().chain(element.children()) {
        if node.is_element() { copy(builder, &node) } else { _ = builder.copy(&node) }
    }
    builder.end_element();
}
