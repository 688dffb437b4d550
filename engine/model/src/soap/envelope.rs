//! Envelopes: reading one, its mandatory headers, and writing one.

use baton_xml::{Document, Node};

use super::SoapVersion;
use crate::{value, wsdl::ns::ADDRESSING};

const NAMESPACE_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const NAMESPACE_12: &str = "http://www.w3.org/2003/05/soap-envelope";

/// The actors and roles that Baton plays, besides the unnamed one.
const ROLES: [&str; 3] = [
    "http://schemas.xmlsoap.org/soap/actor/next",
    "http://www.w3.org/2003/05/soap-envelope/role/next",
    "http://www.w3.org/2003/05/soap-envelope/role/ultimateReceiver",
];

/// An HTTP response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl SoapVersion {
    /// The version that a request's content type suggests, for answering one whose envelope was never read.
    pub fn of_content_type(content_type: Option<&str>) -> Self {
        if has_essence(content_type, "application/soap+xml") { Self::V12 } else { Self::V11 }
    }

    pub(super) fn namespace(self) -> &'static str {
        match self {
            Self::V11 => NAMESPACE_11,
            Self::V12 => NAMESPACE_12,
        }
    }

    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::V11 => "text/xml; charset=utf-8",
            Self::V12 => "application/soap+xml; charset=utf-8",
        }
    }

    /// An envelope around XML text. It has no default namespace, so the text means what it would alone.
    pub(super) fn wrap(self, header: &str, body: &str) -> String {
        let (open, close) = if header.is_empty() { ("", "") } else { ("<soap:Header>", "</soap:Header>") };
        let start = "<soap:Envelope xmlns:soap=\"";
        [start, self.namespace(), "\">", open, header, close, "<soap:Body>", body, "</soap:Body></soap:Envelope>"]
            .concat()
    }

    pub(super) fn answer(self, status: u16, envelope: String) -> Answer {
        Answer { status, content_type: self.content_type(), body: envelope }
    }
}

/// The first element in the body of a SOAP envelope. `None` for any other document.
pub fn payload(envelope: &Document) -> Option<Node> {
    Envelope::read(envelope)?.payload()
}

/// Puts XML in an envelope like that of the request, unless it is one already or the request is not.
pub fn envelope_like(request: &Document, content: &Document) -> Option<Answer> {
    let version = Envelope::read(request).filter(|_| Envelope::read(content).is_none())?.version;
    Some(version.answer(200, version.wrap("", &content.root_element().to_xml())))
}

pub(super) fn has_essence(content_type: Option<&str>, essence: &str) -> bool {
    content_type.is_some_and(|it| value::essence(it).eq_ignore_ascii_case(essence))
}

pub(super) struct Envelope {
    pub version: SoapVersion,
    pub headers: Vec<Node>,
    /// Absent if the envelope is malformed.
    pub body: Option<Node>,
}

impl Envelope {
    /// `None` if the document is not an envelope of either version.
    pub fn read(document: &Document) -> Option<Self> {
        let root = document.root_element();
        let mut versions = [SoapVersion::V11, SoapVersion::V12].into_iter();
        let version = versions.find(|version| root.is(version.namespace(), "Envelope"))?;
        let headers = root.element(version.namespace(), "Header").iter().flat_map(Node::elements).collect();
        Some(Self { version, headers, body: root.element(version.namespace(), "Body") })
    }

    /// The first element in the body.
    pub fn payload(&self) -> Option<Node> {
        self.body.as_ref()?.elements().next()
    }

    /// The headers that are addressed to Baton and must be understood. `To` and `Action` only route, so they are.
    pub fn mandatory_headers(&self) -> impl Iterator<Item = &Node> {
        let role = if self.version == SoapVersion::V11 { "actor" } else { "role" };
        self.headers.iter().filter(move |header| {
            let attribute = |name| header.attribute_ns(self.version.namespace(), name).map(str::trim);
            matches!(attribute("mustUnderstand"), Some("1" | "true"))
                && attribute(role).is_none_or(|role| role.is_empty() || ROLES.contains(&role))
                && !is_addressing(header, "To")
                && !is_addressing(header, "Action")
        })
    }

    pub fn action(&self) -> Option<String> {
        self.headers.iter().find(|header| is_addressing(header, "Action")).map(|action| action.text().trim().to_owned())
    }
}

fn is_addressing(header: &Node, name: &str) -> bool {
    header.local_name() == name && ADDRESSING.contains(&header.namespace())
}
