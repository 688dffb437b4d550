//! Extensions (SA00009). One that the dialect does not know is refused or, where the standard allows, skipped by name.

use std::collections::HashSet;

use baton_xml::{Node, XML_NAMESPACE, XSI_NAMESPACE};

use super::context::{Context, label};
use crate::bpel::document::{Construct, is_bpel_namespace};

pub(super) fn check(cx: &mut Context) {
    let mut declared = HashSet::new();
    for extension in cx.all(&["extension"]) {
        let namespace = extension.token("namespace").unwrap_or_default();
        declared.insert(namespace);
        if extension.is_set("mustUnderstand") && !cx.process.dialect.owns(namespace) {
            let message = format!(
                "the extension `{namespace}` is not supported; remove it, or set mustUnderstand=\"no\" if the process \
                 is correct without it"
            );
            cx.error(extension, "SA00009", message);
        }
    }
    let mut named = HashSet::new();
    for node in cx.process.constructs() {
        match node.local_name() {
            "literal" => {}
            "extensionActivity" | "extensionAssignOperation" => operation(cx, node, &declared),
            _ => {
                for foreign in foreign_nodes(node) {
                    if cx.is_vendors(&foreign) {
                        continue;
                    } else if foreign.is_element()
                        && (foreign.namespace().is_empty() || is_bpel_namespace(foreign.namespace()))
                    {
                        wrong_namespace(cx, node, &foreign);
                    } else if named.insert(foreign.name().clone()) {
                        let message = format!(
                            "`{}` is a vendor extension and is ignored; check that the process is correct without it",
                            foreign.name()
                        );
                        cx.warning(&foreign, "vendorExtension", message);
                    }
                }
            }
        }
    }
}

fn foreign_nodes(node: &Node) -> impl Iterator<Item = Node> {
    let attributes = node.attributes().filter(|it| !matches!(it.namespace(), "" | XML_NAMESPACE | XSI_NAMESPACE));
    attributes.chain(node.elements().filter(|child| child.namespace() != node.namespace()))
}

/// Skipping such an element as an extension would drop a step that its author meant to run.
fn wrong_namespace(cx: &mut Context, parent: &Node, child: &Node) {
    let message = format!(
        "<{}> is not in the namespace of the process; put it in `{}`, or inside a <literal> if it is data",
        child.local_name(),
        parent.namespace()
    );
    cx.error(child, "unknownElement", message);
}

fn operation(cx: &mut Context, wrapper: &Node, declared: &HashSet<&str>) {
    let mut wrapped = wrapper.elements().filter(|child| child.namespace() != wrapper.namespace());
    let Some(inner) = wrapped.next() else {
        let message = format!("{} needs an element of another namespace; add one or remove it", label(wrapper));
        return cx.error(wrapper, "missingElement", message);
    };
    wrapped.for_each(|further| _ = cx.is_vendors(&further));
    if cx.is_vendors(&inner) {
        return;
    }
    let name = inner.name();
    if declared.contains(inner.namespace()) {
        let message = format!("`{name}` is a vendor extension and does nothing here; use standard activities instead");
        cx.warning(&inner, "vendorExtension", message);
    } else {
        let message = format!(
            "`{name}` is a vendor extension that is not supported; replace it, or declare its namespace in \
             <extensions> with mustUnderstand=\"no\" to skip it"
        );
        cx.error(&inner, "vendorExtension", message);
    }
}
