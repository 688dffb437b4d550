//! SOAP faults, written and read.
//!
//! A process's fault is the `faultcode` in SOAP 1.1 and the subcode in SOAP 1.2, and its data is the detail.

use baton_xml::{Node, QName, escape_attribute, escape_text, is_ncname};

use super::{Answer, SoapVersion, envelope::Envelope, shape::text_of};
use crate::{Fault, FaultName, value::Format};

/// The statuses that say something to HTTP clients and proxies, which a fault therefore keeps.
const KEPT_STATUSES: [u16; 9] = [401, 403, 404, 405, 409, 413, 415, 429, 503];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    VersionMismatch,
    MustUnderstand,
    Sender,
    Receiver,
}

pub(super) struct Outgoing<'a> {
    pub code: Code,
    pub name: Option<&'a FaultName>,
    pub reason: &'a str,
    /// XML text, as is `header`.
    pub detail: &'a str,
    pub header: &'a str,
}

impl<'a> Outgoing<'a> {
    pub fn new(code: Code, reason: &'a str) -> Self {
        Self { code, name: None, reason, detail: "", header: "" }
    }

    pub fn answer(&self, version: SoapVersion) -> Answer {
        let code = match (self.code, version) {
            (Code::VersionMismatch, _) => "VersionMismatch",
            (Code::MustUnderstand, _) => "MustUnderstand",
            (Code::Sender, SoapVersion::V11) => "Client",
            (Code::Sender, SoapVersion::V12) => "Sender",
            (Code::Receiver, SoapVersion::V11) => "Server",
            (Code::Receiver, SoapVersion::V12) => "Receiver",
        };
        let name = self.name.filter(|name| !name.namespace.is_empty() && is_ncname(&name.local));
        let named = |element| {
            name.map(|it| {
                format!("<{element} xmlns:f=\"{}\">f:{}</{element}>", escape_attribute(&it.namespace), it.local)
            })
        };
        let detail = |element| match self.detail {
            "" => String::new(),
            detail => format!("<{element}>{detail}</{element}>"),
        };
        let reason = escape_text(self.reason);
        let content = match version {
            SoapVersion::V11 => format!(
                "{}<faultstring>{reason}</faultstring>{}",
                named("faultcode").unwrap_or_else(|| format!("<faultcode>soap:{code}</faultcode>")),
                detail("detail")
            ),
            SoapVersion::V12 => format!(
                "<soap:Code><soap:Value>soap:{code}</soap:Value>{}</soap:Code>\
                 <soap:Reason><soap:Text xml:lang=\"en\">{reason}</soap:Text></soap:Reason>{}",
                named("soap:Value").map(|value| format!("<soap:Subcode>{value}</soap:Subcode>")).unwrap_or_default(),
                detail("soap:Detail")
            ),
        };
        let status = if (self.code, version) == (Code::Sender, SoapVersion::V12) { 400 } else { 500 };
        version.answer(status, version.wrap(self.header, &format!("<soap:Fault>{content}</soap:Fault>")))
    }
}

impl SoapVersion {
    /// The fault for a request that the engine refuses with this HTTP status.
    pub fn refusal(self, status: u16, reason: &str) -> Answer {
        self.refusal_under("", status, reason)
    }

    pub(super) fn refusal_under(self, header: &str, status: u16, reason: &str) -> Answer {
        let code = if (400..500).contains(&status) && status != 429 { Code::Sender } else { Code::Receiver };
        let answer = Outgoing { header, ..Outgoing::new(code, reason) }.answer(self);
        if KEPT_STATUSES.contains(&status) { Answer { status, ..answer } } else { answer }
    }

    /// The fault for one that a process replied with, or that ended it.
    pub(super) fn fault(self, header: &str, fault: &Fault) -> Answer {
        let detail = fault.data.as_ref().map(|data| match data.value.format() {
            Format::Xml => data.value.xml().map(|document| document.root_element().to_xml()),
            _ => text_of(&data.value).map(|text| escape_text(&text).into_owned()),
        });
        let detail = detail.and_then(Result::ok).unwrap_or_default();
        let reason = match fault.message.as_str() {
            "" => fault.name.local.to_string(),
            message => format!("{}: {message}", fault.name.local),
        };
        Outgoing { name: Some(&fault.name), detail: &detail, header, ..Outgoing::new(Code::Receiver, &reason) }
            .answer(self)
    }
}

/// A partner's fault.
pub(super) struct Incoming {
    /// The most specific code.
    pub code: QName,
    /// Its least specific code blames the request.
    pub is_senders: bool,
    pub reason: String,
    pub detail: Vec<Node>,
}

impl Incoming {
    pub fn read(envelope: &Envelope) -> Option<Self> {
        let namespace = envelope.version.namespace();
        let fault = envelope.payload().filter(|payload| payload.is(namespace, "Fault"))?;
        // Servers in the field qualify the children of a SOAP 1.1 fault, which they should not.
        let child = |names: [&str; 2]| fault.elements().find(|child| names.contains(&child.local_name()));
        let code = child(["faultcode", "Code"]).and_then(|code| {
            let value = code.descendants().filter(|node| node.is(namespace, "Value")).last().unwrap_or(code);
            value.resolve_qname(&value.text()).ok()
        });
        let general = child(["faultcode", "Code"]).map(|code| code.elements().next().unwrap_or(code).text());
        let general = general.as_deref().and_then(|code| code.trim().rsplit(':').next()?.split('.').next());
        let reason = child(["faultstring", "Reason"]).map(|reason| reason.elements().next().unwrap_or(reason).text());
        Some(Self {
            code: code.unwrap_or_else(|| fault.name().clone()),
            is_senders: matches!(general, Some("Client" | "Sender" | "MustUnderstand" | "VersionMismatch")),
            reason: reason.unwrap_or_default(),
            detail: child(["detail", "Detail"]).iter().flat_map(Node::elements).collect(),
        })
    }
}
