//! How one operation's messages lie in an envelope: which parts are headers or attachments, and whether a wrapper holds the rest.

use std::sync::Arc;

use baton_xml::{Builder, Node, QName, escape_attribute};

use super::{
    AddressingVersion, Answer, SoapVersion,
    actions::Actions,
    binaries::Binaries,
    envelope::Envelope,
    mime::Package,
    security::Security,
    shape::{MessageShape, Shapes},
    types::Types,
};
use crate::{
    FaultName, Value, excerpt,
    value::BodyError,
    wsdl::{Binding, BoundMessage, DataType, Definitions, Operation, PortType, Style},
};

pub struct Wire {
    pub version: SoapVersion,
    pub action: String,
    pub input: Layout,
    pub output: Option<Layout>,
    pub faults: Vec<(FaultName, Arc<MessageShape>)>,
    /// Those that the WSDL asks of a call, until a descriptor changes them.
    pub options: Options,
    pub(super) actions: Actions,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub addressing: Option<AddressingVersion>,
    pub mtom: bool,
    pub security: Security,
    /// The process can read headers that are no parts. Others never store them, since they often hold credentials.
    pub keeps_unbound_headers: bool,
    /// The `Security` header is a part that the process never reads, so it is stored without its password.
    pub hides_password: bool,
}

pub struct Layout {
    pub message: Arc<MessageShape>,
    /// In rpc style.
    wrapper: Option<QName>,
    /// Indexes of parts, as are `headers`.
    body: Vec<usize>,
    headers: Vec<usize>,
    /// Each with the content type that the WSDL gives it.
    attachments: Vec<(usize, Option<String>)>,
    pub(super) is_encoded: bool,
    /// Only if it is encoded.
    types: Option<Arc<Types>>,
    binaries: Arc<Binaries>,
}

/// The style of an operation that no binding describes. A part that has only a type cannot be a document.
pub fn default_style(operation: &Operation, definitions: &Definitions) -> Style {
    let messages = operation.input.iter().chain(&operation.output).filter_map(|name| definitions.messages.get(name));
    let mut parts = messages.flat_map(|message| &message.parts);
    if parts.all(|part| matches!(part.content, Some(DataType::Element(_)))) { Style::Document } else { Style::Rpc }
}

impl Wire {
    pub(super) fn has_action(&self, action: Option<&str>) -> bool {
        action.is_some_and(|action| action == self.action || action == self.actions.input)
    }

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
            Some(Layout::new(shapes.message(message)?, wrapper, bound, shapes))
        };
        let input = layout(operation.input.as_ref()?, bound.and_then(|bound| bound.input.as_ref()), "")?;
        let output = match &operation.output {
            Some(message) => Some(layout(message, bound.and_then(|bound| bound.output.as_ref()), "Response")?),
            None => None,
        };
        let faults = operation.faults.iter();
        let faults =
            faults.filter_map(|(name, message)| Some((FaultName::new(namespace, name), shapes.message(message)?)));
        let policy = binding.map(Binding::policy).unwrap_or_default();
        let addressing = policy.addressing.and_then(AddressingVersion::of_namespace);
        Some(Self {
            options: Options { addressing, mtom: policy.mtom, ..Options::default() },
            actions: Actions::new(port_type, operation, bound.and_then(|bound| bound.soap_action.as_deref())),
            version: binding.and_then(|binding| binding.soap).unwrap_or(SoapVersion::V11),
            action: bound.map_or_else(|| operation.name.clone(), |bound| bound.soap_action.clone().unwrap_or_default()),
            input,
            output,
            faults: faults.collect(),
        })
    }
}

impl Layout {
    fn new(
        message: Arc<MessageShape>,
        wrapper: Option<QName>,
        bound: Option<&BoundMessage>,
        shapes: &mut Shapes,
    ) -> Self {
        let own = bound.iter().flat_map(|bound| &bound.headers).filter(|header| header.message == message.name);
        let headers: Vec<_> = own.filter_map(|header| message.index(&header.part)).collect();
        let attached = bound.iter().flat_map(|bound| &bound.attachments);
        let attachments =
            Vec::from_iter(attached.filter_map(|(part, kind)| Some((message.index(part)?, kind.clone()))));
        let mut body: Vec<_> = match bound.and_then(|bound| bound.parts.as_ref()) {
            Some(listed) => listed.iter().filter_map(|part| message.index(part)).collect(),
            None => (0..message.parts.len()).filter(|index| !headers.contains(index)).collect(),
        };
        body.retain(|index| attachments.iter().all(|(attached, _)| attached != index));
        let is_encoded = bound.is_some_and(|bound| bound.is_encoded);
        let types = is_encoded.then(|| shapes.types()).flatten();
        Self { message, wrapper, body, headers, attachments, is_encoded, types, binaries: shapes.binaries() }
    }

    /// The name of the first element in the body.
    pub(crate) fn opening(&self) -> Option<&QName> {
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

    pub(super) fn has_header(&self, name: &QName) -> bool {
        self.headers.iter().any(|index| self.message.parts[*index].root == *name)
    }

    /// Attachments are known by their parts' names, or else come in order. None may be left over, or it would be lost.
    fn read_attachments(&self, envelope: &Envelope, parts: &mut [Option<Node>]) -> Result<(), BodyError> {
        let (items, mut left) = (&self.message.parts, Vec::from_iter(&envelope.attachments));
        for by_name in [true, false] {
            for &(index, _) in &self.attachments {
                let found = left.iter().position(|it| !by_name || items[index].names(it));
                if let Some(at) = found.filter(|_| parts[index].is_none()) {
                    parts[index] = Some(items[index].attached(left.remove(at))?);
                }
            }
        }
        let Some(unknown) = left.first() else { return Ok(()) };
        let id = excerpt(&unknown.id);
        Err(BodyError(format!(
            "nothing in the envelope refers to the attachment `{id}`, and the WSDL binds no part to it"
        )))
    }

    pub(super) fn read(&self, envelope: Envelope) -> Result<Value, BodyError> {
        let envelope = if self.is_encoded { envelope.resolved()? } else { envelope };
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
        // One that the body refers to is there by now.
        for &(index, _) in &self.attachments {
            parts[index] = children.iter().find(|child| items[index].recognises(child)).cloned();
        }
        self.read_attachments(&envelope, &mut parts)?;
        self.message.accept(&parts)
    }

    /// Reads a body that may or may not have an envelope, as one from a queue or the REST route.
    pub fn admit(&self, body: &Value) -> Result<Value, BodyError> {
        match Envelope::of(body)? {
            Some(envelope) => self.read(envelope),
            None => self.message.admit(body),
        }
    }

    /// The envelope for a message. `header` is XML text to go before the header parts.
    pub(super) fn write(
        &self,
        (version, is_mtom): (SoapVersion, bool),
        message: &Value,
        mut header: String,
    ) -> Result<Answer, BodyError> {
        let (items, mut parts, mut attachments) = (&self.message.parts, self.message.split(message)?, Vec::new());
        for (index, content_type) in &self.attachments {
            let attached = parts[*index].as_ref().map(|part| items[*index].attachment(part, content_type.as_deref()));
            attachments.extend(attached.transpose()?);
        }
        for &index in &self.body {
            let (item, Some(mut part)) = (&items[index], parts[index].take()) else { continue };
            if let Some(types) = &self.types {
                let (mut builder, name) = (Builder::new(), Some(item.data.name()).filter(|_| !item.is_element()));
                types.encode(&mut builder, &part, (name, types.of_part(item)), version);
                part = builder.finish().map_err(|error| BodyError(error.to_string()))?.root_element();
            }
            parts[index] = Some(self.binaries.extract(item, part, is_mtom, &mut attachments)?);
        }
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
            let style =
                if self.is_encoded { format!(" soap:encodingStyle=\"{}\"", version.encoding()) } else { String::new() };
            body = match &**namespace {
                "" => format!("<{local}{style}>{body}</{local}>"),
                _ => format!("<rpc:{local} xmlns:rpc=\"{}\"{style}>{body}</rpc:{local}>", escape_attribute(namespace)),
            };
        }
        let package = (is_mtom || !attachments.is_empty()).then_some(Package { version, is_mtom, attachments });
        Ok(Answer { package, ..version.answer(200, version.wrap(&header, &body)) })
    }
}
