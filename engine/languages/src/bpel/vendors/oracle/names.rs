//! Oracle's namespaces, and what becomes of each attribute and element that [rewriting](super::rewrite) leaves.

use baton_xml::Node;

use crate::bpel::dialect::Support;

pub const BPELX: &str = "http://schemas.oracle.com/bpel/extension";
/// Under this, a function's namespace is the name of a Java class.
pub const JAVA: &str = "http://www.oracle.com/XSL/Transform/java/";
/// Of what rewriting notes for the compiler.
pub const NOTE: &str = "urn:baton:oracle";
const DESIGNER: &str = "http://xmlns.oracle.com/soa/designer";

pub const NO_JAVA: &str = "Baton runs no Java, so write it as an <assign>, a stylesheet or a query, or offer the code as a service and <invoke> it";

const COSMETIC: [&str; 9] = [
    "argumentRequired",
    "annotation",
    "detailLabel",
    "invokeAsDetail",
    "label",
    "name",
    "purpose",
    "sdoCapable",
    "version",
];

pub fn is_vendors(namespace: &str) -> bool {
    ["http://schemas.oracle.com/", JAVA].iter().any(|start| namespace.starts_with(start))
}

/// An attribute that the vendor writes with its namespace, without one, or as a child element. Never a blank one.
pub fn written(element: &Node, name: &str) -> Option<Node> {
    let attribute = element.attributes().find(|it| it.local_name() == name && matches!(it.namespace(), "" | BPELX));
    attribute.or_else(|| element.element(BPELX, name)).filter(|it| !it.own_text().trim().is_empty())
}

pub fn is_yes(element: &Node, name: &str) -> bool {
    written(element, name).is_some_and(|it| matches!(it.own_text().trim(), "yes" | "true"))
}

pub fn support(node: &Node) -> Support {
    let instead = match (node.namespace(), node.local_name()) {
        (NOTE, _) | ("" | BPELX, "insertMissingToData") => return Support::Implemented,
        (BPELX, "headerVariable" | "inputHeaderVariable" | "outputHeaderVariable") => return Support::Implemented,
        (BPELX, name) if COSMETIC.contains(&name) => return Support::Cosmetic,
        (namespace, _) if namespace.starts_with(DESIGNER) => return Support::Cosmetic,
        // It only names a class for the code of another.
        (BPELX, "exec") if node.attribute("import").is_some() => return Support::Cosmetic,
        (BPELX, "exec") => NO_JAVA,
        (BPELX, "signal" | "receiveSignal") => {
            "let the two processes <invoke> and <receive> a one-way operation, with a correlation set"
        }
        (BPELX, "bindEntity" | "createEntity" | "removeEntity" | "entity.si") => {
            "use an ordinary variable, and <invoke> a service or the database adapter to load and store it"
        }
        (BPELX, "eventName") => "bind the partner link to a topic in baton.xml, and name an operation",
        (BPELX, "conversationId") => "match the answer with a correlation set",
        (BPELX, "preAssert" | "postAssert" | "preAsserts" | "postAsserts") => "put a <bpelx:assert> in the handler",
        (namespace, _) if is_vendors(namespace) => "use the standard's activities, or remove it",
        _ => return Support::Foreign,
    };
    Support::refused(instead)
}
