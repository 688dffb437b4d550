//! Calling a partner: the HTTP request for a message, and what an answer means, however it came.

use baton_xml::{Document, Node, QName};

use super::{
    Addressing,
    envelope::Envelope,
    fault::Incoming,
    security::Additions,
    shape::{Item, Shape, element_data},
    wire::Wire,
};
use crate::{Fault, FaultName, HttpRequest, Reach, Response, Value, excerpt, value::BodyError};

/// The most of a partner's own words that a fault's message repeats.
const QUOTED: usize = 1000;
/// With these a fault comes from the way to the service, such as a login or a gateway, and not from its operation.
const NOT_REACHED: [u16; 5] = [401, 403, 407, 502, 504];

impl Response {
    /// The XML of the SOAP headers of an answer whose output has been read, from a process or in an envelope.
    pub fn soap_headers(&self) -> Vec<String> {
        match self.unread.as_ref().and_then(|body| Envelope::of(body).ok()?) {
            Some(envelope) => envelope.header_texts(|_| true).unwrap_or_default(),
            None => self.soap_headers.clone(),
        }
    }
}

impl Wire {
    /// `headers` are the XML of more headers, such as the parameters of an endpoint reference.
    pub fn request(
        &self,
        (url, reach): (String, Reach),
        message: &Value,
        headers: Vec<String>,
        addressing: Option<&Addressing>,
    ) -> Result<HttpRequest, Fault> {
        let has = |name: &QName| self.input.has_header(name);
        let header = addressing.map(|it| it.write(&self.actions.input, has)).unwrap_or_default() + &headers.concat();
        let written = self.input.write((self.version, self.options.mtom), message, header);
        let envelope = written.map_err(|error| Fault::expression_failed(error.0))?;
        // An action in HTTP must be that of WS-Addressing.
        let is_addressed = addressing.is_some() && !self.action.is_empty();
        let (parameter, headers) = self.version.action(if is_addressed { &self.actions.input } else { &self.action });
        let to = addressing.map(|it| it.version).filter(|version| !has(&QName::new(version.namespace(), "To")));
        Ok(HttpRequest {
            method: "POST".into(),
            url,
            reach,
            headers,
            body: Some(envelope.into_body(&parameter)),
            // SOAP has no idempotency key.
            once: true,
            pages: None,
            soap: Some(Additions { security: self.options.security, to }),
        })
    }

    /// The output message, or else the fault. An answer from a process or a queue has no envelope.
    pub fn read_response(&self, response: &Response) -> Result<Value, Fault> {
        self.interpret(response).map_err(|fault| Fault { status: Some(response.status), ..fault })
    }

    fn interpret(&self, response: &Response) -> Result<Value, Fault> {
        let status = response.status;
        match response.fault.as_deref() {
            Some(fault) if fault.from_engine => {
                return Err(Fault::call_failed(format!("the call failed with status {status}: {}", fault.message)));
            }
            Some(fault) => return Err(fault.clone()),
            None => {}
        }
        let document = response.body.as_ref().and_then(|body| body.xml().ok());
        let envelope = response.body.as_ref().map_or(Ok(None), Envelope::of);
        if let Ok(Some(envelope)) = &envelope
            && let Some(fault) = Incoming::read(envelope)
        {
            let resolved = self.input.is_encoded.then(|| Incoming::read(&envelope.clone().resolved().ok()?)).flatten();
            return Err(self.partner_fault(&resolved.unwrap_or(fault), response));
        }
        if !(200..300).contains(&status) {
            return Err(Fault::call_failed(format!("the call was answered with status {status}")));
        }
        let envelope = envelope.map_err(|error| Fault::call_failed(format!("the answer cannot be read: {error}")))?;
        let is_unknown = |header: &&Node| self.output.as_ref().is_none_or(|output| !output.understands(header));
        if let Some(header) = envelope.iter().flat_map(Envelope::mandatory_headers).find(is_unknown) {
            return Err(Fault::call_failed(format!(
                "the partner took the request, but its answer has the header `{}`, which must be understood; bind it \
                 to a part of the output in the WSDL",
                excerpt(&header.name())
            )));
        }
        if let Some(Err(error)) = envelope.as_ref().map(|envelope| envelope.header_texts(|_| true)) {
            return Err(Fault::call_failed(format!("the answer cannot be read: {error}")));
        }
        let Some(output) = &self.output else { return Ok(Value::null()) };
        let root = document.map(Document::root_element);
        let read = match (envelope, &response.body, &output.message.parts[..]) {
            (Some(envelope), ..) => output.read(envelope),
            // Without an envelope only its name tells the output from a fault's data, or from a proxy's error page.
            (None, _, [part]) if !root.as_ref().is_some_and(|root| part.recognises(root)) => {
                let found = root.as_ref().map_or("no XML".into(), |root| format!("`{}`", root.name()));
                Err(BodyError(format!("expected `{}`, found {found}", part.root)))
            }
            (None, body, _) => output.message.admit(body.as_ref().unwrap_or(&Value::null())),
        };
        read.map_err(|BodyError(error)| {
            let declared = self.declared(root.as_slice(), "", "");
            declared.unwrap_or_else(|| Fault::call_failed(format!("the answer is not the operation's output: {error}")))
        })
    }

    fn partner_fault(&self, fault: &Incoming, response: &Response) -> Fault {
        let reason = format!("{:.QUOTED$}", fault.reason.trim());
        self.declared(&fault.detail, &fault.code.local, &reason).unwrap_or_else(|| {
            let status = response.status;
            if response.asks_to_come_back() || NOT_REACHED.contains(&status) {
                return Fault::call_failed(format!("the call was answered with status {status}: {reason}"));
            }
            let first = fault.detail.first();
            let name = first.map_or(&fault.code, Node::name);
            let document = first.and_then(|element| element.to_document().ok());
            let data = document.map(|document| element_data(Value::from_xml(document), name));
            Fault { data, ..Fault::new(FaultName::new(&name.namespace, &name.local), reason) }
        })
    }

    /// The declared fault whose data is in the detail. If several have that data, the code may name one.
    fn declared(&self, detail: &[Node], code: &str, reason: &str) -> Option<Fault> {
        let fitting = self.faults.iter().filter_map(|(name, message)| {
            let find = |item: &Item| detail.iter().find(|it| item.recognises(it)).cloned();
            let parts: Vec<_> = message.parts.iter().map(find).collect();
            let is_named = &*name.local == code;
            let value = message.accept(&parts).ok().filter(|_| is_named || !parts.is_empty())?;
            let data = Some(Shape::Message(message.clone()).fault_data(value));
            Some((is_named, Fault { data, ..Fault::new(name.clone(), reason) }))
        });
        fitting.min_by_key(|(is_named, _)| !is_named).map(|(_, fault)| fault)
    }
}
