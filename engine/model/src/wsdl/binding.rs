//! The concrete half of WSDL: how operations travel over SOAP 1.1 and 1.2, and at which addresses.

use baton_xml::{Node, QName, SourceNode};
use serde::{Deserialize, Serialize};

use super::ns;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SoapVersion {
    #[default]
    V11,
    V12,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Document,
    Rpc,
}

pub struct Binding {
    pub name: QName,
    pub port_type: Option<QName>,
    /// `None` for a binding to something other than SOAP.
    pub soap: Option<SoapVersion>,
    pub operations: Vec<BoundOperation>,
    pub origin: SourceNode,
}

pub struct BoundOperation {
    pub name: String,
    /// The operation's own style, or else its binding's.
    pub style: Style,
    pub soap_action: Option<String>,
    pub input: Option<BoundMessage>,
    pub output: Option<BoundMessage>,
}

pub struct BoundMessage {
    pub is_encoded: bool,
    /// The namespace of the wrapper element in rpc style.
    pub namespace: Option<String>,
    /// The parts in the body. `None` means all that are not in a header.
    pub parts: Option<Vec<String>>,
    pub headers: Vec<Header>,
    /// The parts that travel as attachments, each with its content type.
    pub attachments: Vec<(String, Option<String>)>,
    pub origin: SourceNode,
}

/// A part that travels as a SOAP header. Its message need not be the operation's.
pub struct Header {
    pub message: QName,
    pub part: String,
}

pub struct Service {
    pub name: QName,
    pub ports: Vec<Port>,
}

pub struct Port {
    pub name: String,
    pub binding: Option<QName>,
    /// The `location` of its `soap:address`.
    pub address: Option<String>,
    pub origin: SourceNode,
}

impl Binding {
    pub(super) fn read(name: QName, origin: SourceNode) -> Self {
        let soap = soap_children(&origin.node, "binding").next();
        let style = soap.as_ref().and_then(style).unwrap_or(Style::Document);
        let operations =
            origin.node.members_named("operation").filter_map(|node| BoundOperation::read(origin.at(&node), style));
        Self {
            name,
            port_type: origin.node.qname("type"),
            soap: soap.map(|node| if node.namespace() == ns::SOAP_12 { SoapVersion::V12 } else { SoapVersion::V11 }),
            operations: operations.collect(),
            origin,
        }
    }

    pub fn operation(&self, name: &str) -> Option<&BoundOperation> {
        self.operations.iter().find(|operation| operation.name == name)
    }
}

impl BoundOperation {
    fn read(origin: SourceNode, binding_style: Style) -> Option<Self> {
        let soap = soap_children(&origin.node, "operation").next();
        let message = |direction| origin.node.member(direction).map(|node| BoundMessage::read(origin.at(&node)));
        Some(Self {
            name: origin.node.token("name")?.to_owned(),
            style: soap.as_ref().and_then(style).unwrap_or(binding_style),
            soap_action: soap.and_then(|node| node.token("soapAction").map(str::to_owned)),
            input: message("input"),
            output: message("output"),
        })
    }
}

impl BoundMessage {
    fn read(origin: SourceNode) -> Self {
        let mime_parts =
            origin.node.elements_named(ns::MIME, "multipartRelated").flat_map(|related| related.elements());
        let mime_parts = Vec::from_iter(mime_parts);
        let bound = |name| [&origin.node].into_iter().chain(&mime_parts).flat_map(move |it| soap_children(it, name));
        let attachments = mime_parts.iter().filter_map(|part| {
            let content = part.element(ns::MIME, "content").or_else(|| part.element(ns::MIME, "mimeXml"))?;
            Some((content.token("part")?.to_owned(), content.token("type").map(str::to_owned)))
        });
        let body = bound("body").next();
        let of_body = |attribute| body.as_ref().and_then(|body| body.token(attribute));
        let headers = bound("header")
            .filter_map(|node| Some(Header { message: node.qname("message")?, part: node.token("part")?.to_owned() }));
        Self {
            is_encoded: of_body("use") == Some("encoded"),
            namespace: of_body("namespace").map(str::to_owned),
            parts: of_body("parts").map(|parts| parts.split_whitespace().map(str::to_owned).collect()),
            headers: headers.collect(),
            attachments: attachments.collect(),
            origin,
        }
    }
}

impl Service {
    pub(super) fn read(name: QName, origin: &SourceNode) -> Self {
        let ports = origin.node.members_named("port").filter_map(|port| {
            let address = soap_children(&port, "address").find_map(|node| node.token("location").map(str::to_owned));
            let name = port.token("name")?.to_owned();
            Some(Port { name, binding: port.qname("binding"), address, origin: origin.at(&port) })
        });
        Self { name, ports: ports.collect() }
    }
}

fn soap_children(parent: &Node, name: &'static str) -> impl Iterator<Item = Node> + use<> {
    parent.elements().filter(move |child| child.is(ns::SOAP_11, name) || child.is(ns::SOAP_12, name))
}

fn style(node: &Node) -> Option<Style> {
    node.token("style").map(|style| if style == "rpc" { Style::Rpc } else { Style::Document })
}
