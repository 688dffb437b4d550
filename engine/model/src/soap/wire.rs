//! How one operation's messages lie in an envelope: which parts are headers, and whether a wrapper holds the rest.

use std::sync::Arc;

use baton_xml::{Node, QName, escape_attribute};

use super::{
    SoapVersion,
    envelope::Envelope,
    shape::{MessageShape, Shapes},
};
use crate::{
    FaultName, Value,
    value::BodyError,
    wsdl::{Binding, BoundMessage, DataType, Definitions, Operation, PortType, Style},
};

pub struct Wire {
    pub version: SoapVersion,
    pub action: String,
    pub input: Layout,
    pub output: Option<Layout>,
    pub faults: Vec<(FaultName, Arc<MessageShape>)>,
}

pub struct Layout {
    pub message: Arc<MessageShape>,
    /// In rpc style.
    wrapper: Option<QName>,
    /// Indexes of parts, as are `headers`.
    body: Vec<usize>,
    headers: Vec<usize>,
}

/// The style of an operation that no binding describes. A part that has only a type cannot be a document.
pub fn default_style(operation: &Operation, definitions: &Definitions) -> Style {
    let messages = operation.input.iter().chain(&operation.output).filter_map(|name| definitions.messages.get(name));
    let mut parts = messages.flat_map(|message| &message.parts);
    if parts.all(|part| matches!(part.content, Some(DataType::Element(_)))) { Style::Document } else { Style::Rpc }
}

impl Wire {
    /// `None` if one of the operation's messages is not defined.
    pub fn new(
        (port_type, operation): (&PortType, &Operation),
        binding: Option<&Binding>,
        definitions: &Definitions,
        shapes: &mut Shapes,
    ) -> Option<Self> {
        let namespace = &*port_type.name.namespace;
        let bound = binding.and_then(|binding| binding.operation(&operation.name));
        let style = bound.map_or_else(|| default_style(operation, definitions), |bound| bound.style);
        let mut layout = |message: &QName, bound: Option<&BoundMessage>, suffix: &str| {
            let namespace = bound.and_then(|bound| bound.namespace.as_deref()).unwrap_or(namespace);
            let wrapper = (style == Style::Rpc).then(|| QName::new(namespace, format!("{}{suffix}", operation.name)));
            Some(Layout::new(shapes.message(message)?, wrapper, bound))
        };
        let input = layout(operation.input.as_ref()?, bound.and_then(|bound| bound.input.as_ref()), "")?;
        let output = match &operation.output {
            Some(message) => Some(layout(message, bound.and_then(|bound| bound.output.as_ref()), "Response")?),
            None => None,
        };
        let faults = operation.faults.iter();
        let faults =
            faults.filter_map(|(name, message)| Some((FaultName::new(namespace, name), shapes.message(message)?)));
        Some(Self {
            version: binding.and_then(|binding| binding.soap).unwrap_or(SoapVersion::V11),
            action: bound.map_or_else(|| operation.name.clone(), |bound| bound.soap_action.clone().unwrap_or_default()),
            input,
            output,
            faults: faults.collect(),
        })
    }
}

impl Layout {
    fn new(message: Arc<MessageShape>, wrapper: Option<QName>, bound: Option<&BoundMessage>) -> Self {
        let own = bound.iter().flat_map(|bound| &bound.headers).filter(|header| header.message == message.name);
        let headers: Vec<_> = own.filter_map(|header| message.index(&header.part)).collect();
        let body = match bound.and_then(|bound| bound.parts.as_ref()) {
            Some(listed) => listed.iter().filter_map(|part| message.index(part)).collect(),
            None => (0..message.parts.len()).filter(|index| !headers.contains(index)).collect(),
        };
        Self { message, wrapper, body, headers }
    }

    /// The name of the first element in the body.
    pub(super) fn opening(&self) -> Option<&QName> {
        self.wrapper.as_ref().or_else(|| Some(&self.message.parts[*self.body.first()?].root))
    }

    pub(super) fn opens_with(&self, payload: Option<&Node>) -> bool {
        match (&self.wrapper, self.body.first(), payload) {
            (Some(wrapper), _, Some(payload)) => payload.local_name() == &*wrapper.local,
            (None, Some(first), Some(payload)) => self.message.parts[*first].recognises(payload),
            (None, None, None) => true,
            _ => false,
        }
    }

    pub(super) fn understands(&self, header: &Node) -> bool {
        self.headers.iter().any(|index| self.message.parts[*index].recognises(header))
    }

    pub(super) fn read(&self, envelope: &Envelope) -> Result<Value, BodyError> {
        let items = &self.message.parts;
        let mut parts = vec![None; items.len()];
        for &index in &self.headers {
            parts[index] = envelope.headers.iter().find(|header| items[index].recognises(header)).cloned();
        }
        let holder = if self.wrapper.is_some() { envelope.payload() } else { envelope.body.clone() };
        let children: Vec<_> = holder.iter().flat_map(Node::elements).collect();
        for (position, &index) in self.body.iter().enumerate() {
            let item = &items[index];
            let accessor = children.iter().find(|child| self.wrapper.is_some() && child.local_name() == item.name);
            let wrapped =
                accessor.and_then(|accessor| accessor.elements().find(|it| item.is_element() && item.recognises(it)));
            let in_place = children.get(position);
            let named = in_place.into_iter().chain(&children).find(|child| item.recognises(child));
            // A lone value is often named at the sender's whim: `return`, `result`, `arg0`.
            let unnamed = in_place.filter(|_| self.body.len() == 1 && children.len() == 1);
            parts[index] = wrapped.or_else(|| named.or(unnamed).cloned());
        }
        self.message.accept(&parts)
    }

    /// Reads a body that may or may not have an envelope, as one from a queue or the REST route.
    pub fn admit(&self, body: &Value) -> Result<Value, BodyError> {
        match body.xml().ok().and_then(Envelope::read) {
            Some(envelope) => self.read(&envelope),
            None => self.message.admit(body),
        }
    }

    /// The envelope for a message. `header` is XML text to go before the header parts.
    pub(super) fn write(&self, version: SoapVersion, message: &Value, mut header: String) -> Result<String, BodyError> {
        let parts = self.message.split(message)?;
        self.headers.iter().filter_map(|index| parts[*index].as_ref()).for_each(|part| part.write_xml(&mut header));
        let mut body = String::new();
        for (item, part) in self.body.iter().filter_map(|&it| Some((&self.message.parts[it], parts[it].as_ref()?))) {
            if self.wrapper.is_some() && item.is_element() {
                body.extend(["<", &item.name, ">", &part.to_xml(), "</", &item.name, ">"]);
            } else {
                part.write_xml(&mut body);
            }
        }
        if let Some(QName { namespace, local }) = &self.wrapper {
            body = match &**namespace {
                "" => format!("<{local}>{body}</{local}>"),
                _ => format!("<rpc:{local} xmlns:rpc=\"{}\">{body}</rpc:{local}>", escape_attribute(namespace)),
            };
        }
        Ok(version.wrap(&header, &body))
    }
}
