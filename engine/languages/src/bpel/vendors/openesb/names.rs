//! The vendor's namespaces, and what becomes of each attribute and element in them.

use baton_xml::Node;

use crate::bpel::dialect::Support;

/// Its extensions are in this namespace, and in others that go on from it with `/` and a word.
const SUN: &str = "http://www.sun.com/wsbpel/2.0/process/executable/SUNExtension";
/// What the editor of Java CAPS 5 left in a process, which this engine never read.
const SEEBEYOND: &str = "http://bpel.seebeyond.com/";
pub const ERROR_HANDLING: &str = "http://www.sun.com/wsbpel/2.0/process/executable/SUNExtension/ErrorHandling";

pub fn is_vendors(namespace: &str) -> bool {
    extension(namespace).is_some() || namespace.starts_with(SEEBEYOND)
}

/// The word that names one of Sun's namespaces, such as `Trace`.
pub fn extension(namespace: &str) -> Option<&str> {
    namespace.strip_prefix(SUN).map(|word| word.trim_matches('/'))
}

/// An attribute in any of Sun's namespaces.
pub fn attribute(element: &Node, name: &str) -> Option<Node> {
    element.attributes().find(|it| it.local_name() == name && extension(it.namespace()).is_some())
}

pub fn flag(element: &Node, name: &str) -> Option<bool> {
    attribute(element, name).map(|it| matches!(it.value().trim(), "yes" | "true"))
}

/// The message property that a `from`, `to` or alias names. Early editors wrote the attribute without a namespace.
pub fn property_named(element: &Node) -> Option<&str> {
    element.token("nmProperty").or_else(|| element.attribute_ns(PROPERTIES, "nmProperty").map(str::trim))
}

const PROPERTIES: &str = "http://www.sun.com/wsbpel/2.0/process/executable/SUNExtension/NMProperty";

pub fn support(node: &Node) -> Support {
    let holder = node.parent();
    let holder = holder.as_ref().map_or("", Node::local_name);
    let Some(extension) = extension(node.namespace()) else {
        return match (node.namespace(), node.local_name(), holder) {
            ("", "nmProperty", "from" | "to") => Support::Implemented,
            (namespace, ..) if namespace.starts_with(SEEBEYOND) => Support::Cosmetic,
            _ => Support::Foreign,
        };
    };
    match (extension, node.local_name(), holder) {
        (editor, ..) if editor.starts_with("Editor") => Support::Cosmetic,
        // An `assign` would take an implemented element for one of its operations.
        ("Trace", "trace", _) => Support::Cosmetic,
        ("NMProperty", "nmProperty", "from" | "to")
        | (_, "ignoreMissingFromData", _)
        | (_, "atomic" | "waitingRequestLifeSpan", "process") => Support::Implemented,
        // Every instance is durable and has a history, and binary data is the same however it was carried.
        (_, "atomicTxType" | "persistenceOptOut" | "generateEvents" | "enableLogging", "process")
        | ("Attachment", "binaryCopy", _) => Support::Cosmetic,
        ("DataHandling", ..) => {
            Support::refused("Baton runs no JavaScript, so write it as <copy> with XPath, or as a stylesheet")
        }
        _ => Support::refused("remove it if the process is correct without it"),
    }
}
