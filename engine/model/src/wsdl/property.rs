//! WS-BPEL's additions to WSDL that name a value and say where each kind of data keeps it.

use baton_xml::{Node, QName, SourceNode};

use super::DataType;

pub struct Property {
    pub content: Option<DataType>,
    pub origin: SourceNode,
}

pub struct PropertyAlias {
    pub property: Option<QName>,
    /// The kind of data that the alias reads.
    pub subject: Option<DataType>,
    pub part: Option<String>,
    /// The `query` element or, as drafts of the standard had it, the `query` attribute. Never blank.
    pub query: Option<Node>,
    pub origin: SourceNode,
}

impl PropertyAlias {
    pub(super) fn read(origin: SourceNode) -> Self {
        let node = &origin.node;
        // Files in the field leave `query` in whatever the default namespace is.
        let query =
            node.elements().find(|child| child.local_name() == "query").or_else(|| node.attribute_node("query"));
        Self {
            property: node.qname("propertyName"),
            subject: DataType::read(node),
            part: node.token("part").map(str::to_owned),
            query: query.filter(|query| !query.text().trim().is_empty()),
            origin,
        }
    }
}
