//! The abstract half of WSDL: messages, port types and partner link types.

use std::collections::BTreeMap;

use baton_xml::{Node, QName, SourceNode};

/// What a variable or a message part holds. A part is never a `Message`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum DataType {
    #[strum(to_string = "message type `{0}`")]
    Message(QName),
    #[strum(to_string = "element `{0}`")]
    Element(QName),
    #[strum(to_string = "type `{0}`")]
    Type(QName),
}

impl DataType {
    /// Reads an element's `messageType`, `element` or `type` attribute.
    pub fn read(node: &Node) -> Option<Self> {
        (node.qname("messageType").map(Self::Message))
            .or_else(|| node.qname("element").map(Self::Element))
            .or_else(|| node.qname("type").map(Self::Type))
    }

    pub fn name(&self) -> &QName {
        let (Self::Message(name) | Self::Element(name) | Self::Type(name)) = self;
        name
    }
}

pub struct Message {
    pub name: QName,
    pub parts: Vec<Part>,
    places: FirstIndexes,
}

pub struct Part {
    pub name: String,
    /// `None` if the part names neither an element nor a type.
    pub content: Option<DataType>,
    pub origin: SourceNode,
}

impl Message {
    pub(super) fn read(name: QName, origin: &SourceNode) -> Self {
        let parts = origin.node.members_named("part").filter_map(|part| {
            Some(Part {
                name: part.token("name")?.to_owned(),
                content: DataType::read(&part),
                origin: origin.at(&part),
            })
        });
        let parts: Vec<_> = parts.collect();
        Self { name, places: places(parts.iter().map(|part| &part.name)), parts }
    }

    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.get(*self.places.get(name)?)
    }

    /// The element of a message that has one part, defined by an element. A variable of that element may
    /// stand for the whole message.
    pub fn sole_element(&self) -> Option<&QName> {
        match self.parts.as_slice() {
            [Part { content: Some(DataType::Element(element)), .. }] => Some(element),
            _ => None,
        }
    }
}

pub struct PortType {
    pub name: QName,
    pub operations: Vec<Operation>,
    pub origin: SourceNode,
    places: FirstIndexes,
}

pub struct Operation {
    pub name: String,
    pub input: Option<QName>,
    pub output: Option<QName>,
    /// Each fault's message, by the fault's name. WS-BPEL qualifies that name with the port type's namespace.
    pub faults: BTreeMap<String, QName>,
    pub origin: SourceNode,
}

impl PortType {
    pub(super) fn read(name: QName, origin: SourceNode) -> Self {
        let operations: Vec<_> =
            origin.node.members_named("operation").filter_map(|node| Operation::read(origin.at(&node))).collect();
        Self { name, places: places(operations.iter().map(|operation| &operation.name)), operations, origin }
    }

    pub fn operation(&self, name: &str) -> Option<&Operation> {
        self.operations.get(*self.places.get(name)?)
    }
}

impl Operation {
    fn read(origin: SourceNode) -> Option<Self> {
        let node = &origin.node;
        let message = |direction| node.member(direction)?.qname("message");
        let faults = node
            .members_named("fault")
            .filter_map(|fault| Some((fault.token("name")?.to_owned(), fault.qname("message")?)));
        let (input, output, faults) = (message("input"), message("output"), faults.collect());
        Some(Self { name: node.token("name")?.to_owned(), input, output, faults, origin })
    }
}

/// Those of a partner link type: each role's port type, by the role's name.
pub type Roles = BTreeMap<String, QName>;

pub(super) fn roles(partner_link_type: &Node) -> Roles {
    let roles = partner_link_type.members_named("role").filter_map(|role| {
        // Before WS-BPEL 2.0 the port type was a child element.
        let port_type = role.qname("portType").or_else(|| role.member("portType")?.qname("name"))?;
        Some((role.token("name")?.to_owned(), port_type))
    });
    roles.collect()
}

/// Where each name first occurs in a list.
type FirstIndexes = BTreeMap<String, usize>;

fn places<'a>(names: impl DoubleEndedIterator<Item = &'a String> + ExactSizeIterator) -> FirstIndexes {
    names.enumerate().rev().map(|(place, name)| (name.clone(), place)).collect()
}
