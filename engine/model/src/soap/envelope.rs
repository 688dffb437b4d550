//! Envelopes: reading one, its mandatory headers, and writing one.

use baton_xml::{Document, Node};
use memchr::memmem;

use super::{
    SoapVersion, addressing,
    allowance::Allowance,
    attachments,
    mime::{self, MULTIPART, Package, Part, XOP},
};
use crate::{
    Value,
    value::{self, BodyError, text},
    wsdl::ns::{ADDRESSING, ENCODING},
};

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
    /// Present if the body goes in a MIME package.
    pub package: Option<Package>,
}

impl Answer {
    /// As it is sent. `parameter` is the `action` of SOAP 1.2 with its semicolon, or nothing.
    pub fn into_body(self, parameter: &str) -> Value {
        match self.package {
            Some(package) => package.around(self.body, parameter),
            None => Value::from_body(&[self.content_type, parameter].concat(), self.body),
        }
    }
}

impl SoapVersion {
    /// The version that a request's content type suggests, for answering one whose envelope was never read.
    pub fn of_content_type(content_type: Option<&str>) -> Self {
        // A MIME package has it in a parameter.
        let is_12 = content_type.is_some_and(|it| it.to_ascii_lowercase().contains("application/soap+xml"));
        if is_12 { Self::V12 } else { Self::V11 }
    }

    pub(super) fn encoding(self) -> &'static str {
        ENCODING[self as usize]
    }

    /// The parameter of the content type and the HTTP headers that give a message its action.
    pub(super) fn action(self, action: &str) -> (String, Vec<(String, String)>) {
        let action: String = action.chars().filter(|c| !c.is_control() && !matches!(c, '"' | '\\')).collect();
        match self {
            Self::V11 => (String::new(), vec![("SOAPAction".to_owned(), format!("\"{action}\""))]),
            Self::V12 if action.is_empty() => (String::new(), Vec::new()),
            Self::V12 => (format!("; action=\"{action}\""), Vec::new()),
        }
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
        Answer { status, content_type: self.content_type(), body: envelope, package: None }
    }
}

/// The first element in the body of a SOAP envelope. `None` for any other document.
pub fn payload(envelope: &Document) -> Option<Node> {
    Envelope::read(envelope)?.payload()
}

/// Whether a body is an envelope with a fault in it.
pub fn is_fault(body: &Value) -> bool {
    Envelope::of(body)
        .ok()
        .flatten()
        .and_then(|envelope| envelope.payload())
        .is_some_and(|it| it.local_name() == "Fault")
}

/// The XML of a body, the attachments that it does not refer to, and whether it is MTOM.
pub(super) fn unpack(bytes: &[u8], content_type: Option<&str>) -> Result<(Document, Vec<Part>, bool), BodyError> {
    let parse = |bytes: &[u8], content_type: Option<&str>| {
        Document::parse_with_charset(bytes, content_type.and_then(text::charset))
            .map_err(|error| BodyError(format!("expected XML: {error}")))
    };
    let Some(related) = content_type.filter(|_| has_essence(content_type, MULTIPART)) else {
        return Ok((parse(bytes, content_type)?, Vec::new(), false));
    };
    let (root, parts) = mime::read(bytes, related)?;
    let (document, rest) = attachments::inline(parse(&root.content, Some(&root.content_type))?, parts, bytes.len())?;
    Ok((document, rest, has_essence(Some(&root.content_type), XOP)))
}

/// Puts XML in an envelope like that of the request, unless it is one already or the request is not.
pub fn envelope_like(request: &Document, content: &Document) -> Option<Answer> {
    let version = Envelope::read(request).filter(|_| Envelope::read(content).is_none())?.version;
    Some(version.answer(200, version.wrap("", &content.root_element().to_xml())))
}

fn has_essence(content_type: Option<&str>, essence: &str) -> bool {
    content_type.is_some_and(|it| value::essence(it).eq_ignore_ascii_case(essence))
}

#[derive(Clone)]
pub(super) struct Envelope {
    pub version: SoapVersion,
    pub headers: Vec<Node>,
    /// Absent if the envelope is malformed.
    pub body: Option<Node>,
    /// Those that nothing in it refers to.
    pub attachments: Vec<Part>,
}

impl Envelope {
    /// `None` if the document is not an envelope of either version.
    pub fn read(document: &Document) -> Option<Self> {
        let root = document.root_element();
        let mut versions = [SoapVersion::V11, SoapVersion::V12].into_iter();
        let version = versions.find(|version| root.is(version.namespace(), "Envelope"))?;
        let headers = root.element(version.namespace(), "Header").iter().flat_map(Node::elements).collect();
        Some(Self { version, headers, body: root.element(version.namespace(), "Body"), attachments: Vec::new() })
    }

    /// `None` if the body is no envelope, alone or in a MIME package.
    pub fn of(body: &Value) -> Result<Option<Self>, BodyError> {
        if body.format() != value::Format::Bytes || !has_essence(body.stored().0, MULTIPART) {
            return Ok(body.xml().ok().and_then(Self::read));
        }
        let (document, attachments, _) = unpack(body.stored().1, body.stored().0)?;
        Ok(Self::read(&document).map(|envelope| Self { attachments, ..envelope }))
    }

    /// The body with more headers, which may use the prefix `soap`. One that Baton has written need not be parsed.
    pub fn add_header(body: &Value, header: &str) -> Option<Value> {
        let (content_type, bytes) = body.body();
        let end_of_start = [SoapVersion::V11, SoapVersion::V12].into_iter().find_map(|version| {
            let start = format!("<soap:Envelope xmlns:soap=\"{}\"><soap:", version.namespace());
            let at = memmem::find(&bytes, start.as_bytes())
                .filter(|at| *at == 0 || has_essence(Some(content_type), MULTIPART))?;
            Some(at + start.len())
        });
        let added = match end_of_start.map(|at| bytes.split_at(at)) {
            Some((start, rest)) if rest.starts_with(b"Header>") => {
                [start, b"Header>", header.as_bytes(), &rest[b"Header>".len()..]].concat()
            }
            Some((start, rest)) if rest.starts_with(b"Body>") => {
                [start, b"Header>", header.as_bytes(), b"</soap:Header><soap:", rest].concat()
            }
            _ => {
                let Self { version, headers, body, .. } = Self::read(body.xml().ok()?)?;
                let headers = header.to_owned() + &String::from_iter(headers.iter().map(Node::to_xml));
                let envelope = version.wrap(&headers, &String::from_iter(body?.elements().map(|it| it.to_xml())));
                return Some(Value::from_body(version.content_type(), envelope));
            }
        };
        Some(Value::from_body(content_type, added))
    }

    /// The first element in the body, unless that is only a value to which an encoded call refers.
    pub fn payload(&self) -> Option<Node> {
        self.body.as_ref()?.elements().find(|element| element.attribute_ns(ENCODING[0], "root") != Some("0"))
    }

    /// The XML of each header that is wanted.
    pub fn header_texts(&self, is_wanted: impl Fn(&Node) -> bool) -> Result<Vec<String>, BodyError> {
        let mut allowance = Allowance::for_headers(&self.headers);
        self.headers.iter().filter(|header| is_wanted(header)).map(|header| allowance.write(header)).collect()
    }

    pub fn is_for_baton(&self, header: &Node) -> bool {
        let role = if self.version == SoapVersion::V11 { "actor" } else { "role" };
        let role = header.attribute_ns(self.version.namespace(), role).map(str::trim);
        role.is_none_or(|role| role.is_empty() || ROLES.contains(&role))
    }

    pub fn is_mandatory(&self, header: &Node) -> bool {
        let flag = header.attribute_ns(self.version.namespace(), "mustUnderstand").map(str::trim);
        matches!(flag, Some("1" | "true")) && self.is_for_baton(header)
    }

    /// The headers that must be understood, except those of WS-Addressing, which always are.
    pub fn mandatory_headers(&self) -> impl Iterator<Item = &Node> {
        self.headers.iter().filter(|header| self.is_mandatory(header) && !addressing::is_header(header))
    }

    pub fn action(&self) -> Option<String> {
        self.headers.iter().find(|header| is_addressing(header, "Action")).map(|action| action.text().trim().to_owned())
    }
}

fn is_addressing(header: &Node, name: &str) -> bool {
    header.local_name() == name && ADDRESSING.contains(&header.namespace())
}
