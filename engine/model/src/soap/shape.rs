//! The XML that stands for each kind of data that a WSDL declares.
//!
//! Data declared by an element is that element. Data declared by a type is an element without a namespace, named
//! after its part or variable. A message of one part is that part. Any other message is a `<message>` with a child
//! named after each part that is set, which holds the part's element or is the part's typed content.

use std::{collections::HashMap, iter::successors, sync::Arc};

use baton_xml::{BuildError, Builder, Document, Node, QName};

use super::{binaries::Binaries, types::Types};
use crate::{
    FaultData, Value, json, nesting,
    value::{BodyError, Format},
    wsdl::{Binding, DataType, Definitions, Element, Header, ns},
};

/// A part, or a variable that is not a message.
pub struct Item {
    pub name: String,
    pub data: DataType,
    pub content: Content,
    /// The name of its root element, unless a substitute takes its place.
    pub root: QName,
    /// A part that travels as a SOAP header, and so may be left out.
    pub optional: bool,
}

pub enum Content {
    /// With the members of its substitution group, and how many steps each is from the head.
    Element(HashMap<QName, u32>),
    Complex,
    /// With the built-in type that it derives from.
    Simple(&'static str),
}

impl Item {
    pub fn is_element(&self) -> bool {
        matches!(self.content, Content::Element(_))
    }

    /// How far an element is from the declared one, if it may stand for it.
    pub fn distance(&self, element: &QName) -> Option<u32> {
        match &self.content {
            _ if *element == self.root => Some(0),
            Content::Element(substitutes) => substitutes.get(element).copied(),
            Content::Complex | Content::Simple(_) => None,
        }
    }

    /// Whether an element from outside is meant as this item. Senders disagree on the namespace of a typed part.
    pub fn recognises(&self, element: &Node) -> bool {
        if self.is_element() { self.distance(element.name()).is_some() } else { element.local_name() == self.name }
    }

    pub fn holding(&self, text: &str) -> Result<Document, BuildError> {
        let mut builder = Builder::new();
        builder.start_element(&self.root).text(text);
        builder.finish()
    }

    /// The element as this item's value: itself if its name fits, and otherwise its content under the right name.
    pub fn adopt(&self, element: &Node) -> Result<Document, BuildError> {
        if self.distance(element.name()).is_some() {
            return element.to_document();
        }
        let mut builder = Builder::new();
        builder.start_element(&self.root).copy_content(element);
        builder.finish()
    }
}

pub struct MessageShape {
    pub name: QName,
    pub parts: Vec<Item>,
}

impl MessageShape {
    pub fn index(&self, part: &str) -> Option<usize> {
        self.parts.iter().position(|item| item.name == part)
    }

    /// The root element of each part that is set.
    pub fn split(&self, message: &Value) -> Result<Vec<Option<Node>>, BodyError> {
        (0..self.parts.len()).map(|index| self.part(message, index)).collect()
    }

    pub fn part(&self, message: &Value, index: usize) -> Result<Option<Node>, BodyError> {
        let (root, item) = (message.xml()?.root_element(), &self.parts[index]);
        if self.parts.len() == 1 {
            return Ok(Some(root));
        }
        let holder = root.elements().find(|child| child.local_name() == item.name);
        Ok(if item.is_element() { holder.and_then(|holder| holder.elements().next()) } else { holder })
    }

    /// The inverse of [`Self::split`].
    pub fn join(&self, parts: &[Option<Node>]) -> Result<Value, BuildError> {
        if let ([item], [Some(part)]) = (&self.parts[..], parts) {
            return item.adopt(part).map(Value::from_xml);
        }
        let mut builder = Builder::new();
        builder.start_element(&QName::new("", "message"));
        for (item, part) in self.parts.iter().zip(parts) {
            let Some(part) = part else { continue };
            builder.start_element(&QName::new("", item.name.as_str()));
            if item.is_element() { builder.copy(part) } else { builder.copy_content(part) }.end_element();
        }
        builder.finish().map(Value::from_xml)
    }

    /// The first part that must be set and is not.
    pub fn missing(&self, parts: &[Option<Node>]) -> Option<&Item> {
        let is_needed = |item: &Item| !item.optional || self.parts.len() == 1;
        self.parts.iter().zip(parts).find(|(item, part)| part.is_none() && is_needed(item)).map(|(item, _)| item)
    }

    /// Checks the parts of a message from outside, and makes it a value.
    pub fn accept(&self, parts: &[Option<Node>]) -> Result<Value, BodyError> {
        if let Some(item) = self.missing(parts) {
            let (part, message) = (&item.name, &self.name.local);
            return Err(BodyError(format!(
                "expected the part `{part}` of `{message}`, of the {}, found none",
                item.data
            )));
        }
        for (item, part) in self.parts.iter().zip(parts) {
            if let Some(part) = part.as_ref().filter(|part| item.is_element() && !item.recognises(part)) {
                return Err(BodyError(format!("expected the element `{}`, found `{}`", item.root, part.name())));
            }
        }
        self.join(parts).map_err(|error| BodyError(error.to_string()))
    }

    /// Reads a body from outside that has no envelope. A lone part of a simple type may come as plain text.
    pub fn admit(&self, body: &Value) -> Result<Value, BodyError> {
        match &self.parts[..] {
            [item @ Item { content: Content::Simple(_), .. }]
                if body.format() != Format::Xml && body.xml().is_err() =>
            {
                item.holding(&text_of(body)?).map(Value::from_xml).map_err(|error| BodyError(error.to_string()))
            }
            _ => self.accept(&self.split(body)?),
        }
    }

    /// What [`FaultData::declared_type`] says of this message.
    fn tag(&self) -> String {
        let prefix = if matches!(&self.parts[..], [part] if part.is_element()) { ELEMENT_TAG } else { "" };
        format!("{prefix}message {}", self.name)
    }
}

/// Opens the tag of fault data that is one element, by itself or as the only part of a message.
const ELEMENT_TAG: &str = "element ";

#[derive(Clone)]
pub enum Shape {
    Message(Arc<MessageShape>),
    Item(Arc<Item>),
}

impl Shape {
    pub fn fault_data(&self, value: Value) -> FaultData {
        match self {
            Self::Message(message) => FaultData { value, declared_type: Some(message.tag()) },
            Self::Item(item) if item.is_element() => element_data(value, &item.root),
            Self::Item(_) => FaultData { value, declared_type: None },
        }
    }

    /// How well a fault variable of this shape fits the data (section 12.5): its own message type is best, and then
    /// the nearest element.
    pub fn fit(&self, data: &FaultData) -> Option<u32> {
        let tag = data.declared_type.as_deref()?;
        match self {
            Self::Message(message) => (tag == message.tag()).then_some(0),
            Self::Item(item) if tag.starts_with(ELEMENT_TAG) => {
                Some(1 + item.distance(data.value.xml().ok()?.root_element().name())?)
            }
            Self::Item(_) => None,
        }
    }
}

pub fn element_data(value: Value, element: &QName) -> FaultData {
    FaultData { value, declared_type: Some(format!("{ELEMENT_TAG}{element}")) }
}

/// The text of a simple value. An operator may have stored it as a JSON number or boolean.
pub fn text_of(value: &Value) -> Result<String, BodyError> {
    value.json().map(json::text)
}

/// Makes the shapes of one process's data.
pub struct Shapes<'d> {
    definitions: &'d Definitions,
    substitutes: Vec<&'d Element>,
    headers: Vec<&'d Header>,
    messages: HashMap<QName, Arc<MessageShape>>,
    binaries: Option<Arc<Binaries>>,
    types: Option<Arc<Types>>,
}

impl<'d> Shapes<'d> {
    pub fn new(definitions: &'d Definitions) -> Self {
        let elements = definitions.schemas.elements.values();
        let substitutes = elements.filter(|element| element.substitution_group.is_some()).collect();
        Self { definitions, substitutes, headers: Vec::new(), messages: HashMap::new(), binaries: None, types: None }
    }

    pub(super) fn binaries(&mut self) -> Arc<Binaries> {
        self.binaries.get_or_insert_with(|| Arc::new(Binaries::new(&self.definitions.schemas))).clone()
    }

    pub(super) fn types(&mut self) -> Option<Arc<Types>> {
        self.types = self.types.take().or_else(|| Types::new(self.definitions).map(Arc::new));
        self.types.clone()
    }

    /// Makes the binding's header parts optional, in the shapes made from now on.
    pub fn note_headers(&mut self, binding: &'d Binding) {
        let messages = binding.operations.iter().flat_map(|operation| operation.input.iter().chain(&operation.output));
        self.headers.extend(messages.flat_map(|message| &message.headers));
    }

    pub fn of(&mut self, variable: &str, data: DataType) -> Option<Shape> {
        match &data {
            DataType::Message(name) => self.message(name).map(Shape::Message),
            _ => Some(Shape::Item(Arc::new(self.item(variable, data)))),
        }
    }

    pub fn message(&mut self, name: &QName) -> Option<Arc<MessageShape>> {
        if let Some(known) = self.messages.get(name) {
            return Some(Arc::clone(known));
        }
        let headers: Vec<_> = self.headers.iter().filter(|header| header.message == *name).collect();
        let parts = self.definitions.messages.get(name)?.parts.iter().map(|part| {
            let data = part.content.clone().unwrap_or_else(|| DataType::Type(QName::new(ns::XSD, "anyType")));
            Item { optional: headers.iter().any(|header| header.part == part.name), ..self.item(&part.name, data) }
        });
        let shape = Arc::new(MessageShape { name: name.clone(), parts: parts.collect() });
        self.messages.insert(name.clone(), Arc::clone(&shape));
        Some(shape)
    }

    /// The built-in type behind data of a simple type, or behind an element's simple content.
    pub fn base(&self, data: &DataType) -> Option<&'static str> {
        match data {
            DataType::Element(name) => self.definitions.schemas.built_in_base_of_element(name),
            other => self.definitions.schemas.built_in_base(other.name()),
        }
    }

    fn item(&self, name: &str, data: DataType) -> Item {
        let is_simple = self.definitions.schemas.is_simple(data.name()) == Some(true);
        let (root, content) = match &data {
            DataType::Element(head) => (head.clone(), Content::Element(self.substitutes_of(head))),
            _ if is_simple => (QName::new("", name), Content::Simple(self.base(&data).unwrap_or("string"))),
            _ => (QName::new("", name), Content::Complex),
        };
        Item { name: name.to_owned(), data, content, root, optional: false }
    }

    fn substitutes_of(&self, head: &QName) -> HashMap<QName, u32> {
        let elements = &self.definitions.schemas.elements;
        let distances = self.substitutes.iter().filter_map(|member| {
            let heads = successors(Some(&member.name), |name| elements.get(name)?.substitution_group.as_ref());
            Some((member.name.clone(), heads.take(nesting::CEILING).position(|name| name == head)? as u32))
        });
        distances.collect()
    }
}
