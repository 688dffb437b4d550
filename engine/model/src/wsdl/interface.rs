//! The abstract half of WSDL: messages, port types and partner link types.

use std::collections::BTreeMap;
use std::fmt;

use baton_xml::{Node, QName};

use super::{Members, Origin};

/// What a variable or a message part holds. A part is never a `Message`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DataType {
    Message(QName),
    Element(QName),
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

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(name) => write!(f, "message type `{name}`"),
            Self::Element(name) => write!(f, "element `{name}`"),
            Self::Type(name) => write!(f, "type `{name}`"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Message {
    pub name: QName,
    pub parts: Vec<Part>,
    pub origin: Origin,
    places: FirstIndexes,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    /// `None` if the part names neither an element nor a type.
    pub content: Option<DataType>,
    pub origin: Origin,
}

impl Message {
    pub(super) fn read(name: QName, origin: Origin) -> Self {
        let parts = origin.node.members_named("part").filter_map(|part| {
            Some(Part {
                name: part.token("name")?.to_owned(),
                content: DataType::read(&part),
                origin: origin.at(&part),
            })
        });
        let parts: Vec<_> = parts.collect();
        Self { name, places: places(parts.iter().map(|part| &part.name)), parts, origin }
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

#[derive(Clone, Debug)]
pub struct PortType {
    pub name: QName,
    pub operations: Vec<Operation>,
    pub origin: Origin,
    places: FirstIndexes,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub name: String,
    pub input: Option<QName>,
    pub output: Option<QName>,
    /// Each fault's message, by the fault's name. WS-BPEL qualifies that name with the port type's namespace.
    pub faults: BTreeMap<String, QName>,
    pub origin: Origin,
}

impl PortType {
    pub(super) fn read(name: QName, origin: Origin) -> Self {
        let operations: Vec<_> =
            origin.node.members_named("operation").filter_map(|node| Operation::read(origin.at(&node))).collect();
        Self { name, places: places(operations.iter().map(|operation| &operation.name)), operations, origin }
    }

    pub fn operation(&self, name: &str) -> Option<&Operation> {
        self.operations.get(*self.places.get(name)?)
    }
}

impl Operation {
    fn read(origin: Origin) -> Option<Self> {
        let node = &origin.node;
        let message = |direction| node.member(direction)?.qname("message");
        let faults = node
            .members_named("fault")
            .filter_map(|fault| Some((fault.token("name")?.to_owned(), fault.qname("message")?)));
        let (input, output, faults) = (message("input"), message("output"), faults.collect());
        Some(Self { name: node.token("name")?.to_owned(), input, output, faults, origin })
    }
}

#[derive(Clone, Debug)]
pub struct PartnerLinkType {
    pub name: QName,
    /// Each role's port type, by the role's name.
    pub roles: BTreeMap<String, QName>,
    pub origin: Origin,
}

impl PartnerLinkType {
    pub(super) fn read(name: QName, origin: Origin) -> Self {
        let roles = origin.node.members_named("role").filter_map(|role| {
            // Before WS-BPEL 2.0 the port type was a child element.
            let port_type = role.qname("portType").or_else(|| role.member("portType")?.qname("name"))?;
            Some((role.token("name")?.to_owned(), port_type))
        });
        Self { name, roles: roles.collect(), origin }
    }
}

/// Where each name first occurs in a list.
type FirstIndexes = BTreeMap<String, usize>;

fn places<'a>(names: impl DoubleEndedIterator<Item = &'a String> + ExactSizeIterator) -> FirstIndexes {
    names.enumerate().rev().map(|(place, name)| (name.clone(), place)).collect()
}
