//! A WSDL's operation as the compact language has it, with its messages as JSON and its faults by their plain names.
//!
//! A message whose only part is an element is that element's content. Any other is an object of its parts. Whatever a
//! process sends may also be the XML itself.

use std::sync::Arc;

use baton_xml::{Document, Node};
use jaq_json::{Map, Val};

use super::{
    Addressing,
    envelope::Envelope,
    fault::Incoming,
    json::{Misfit, Reading},
    shape::{Item, MessageShape},
    types::{ANY, TypeId, Types},
    wire::Wire,
};
use crate::{
    Fault, FaultData, FaultName, HttpRequest, MessageId, Reach, Response, Value, excerpt, json, nesting,
    value::{BodyError, Format},
};

pub struct Mapped {
    pub wire: Arc<Wire>,
    pub types: Arc<Types>,
    /// What the process is given stays XML.
    pub keeps_xml: bool,
}

impl Mapped {
    /// A request to the process, with or without an envelope, as XML or as JSON.
    pub fn admit(&self, body: &Value) -> Result<Value, BodyError> {
        let input = &self.wire.input;
        let message = match self.types.is_xml(&input.message, body) {
            true => input.admit(body)?,
            false => self.types.to_xml(&input.message, body)?,
        };
        self.shown(&input.message, message, true)
    }

    /// Fails unless the WSDL allows the reply.
    pub fn check_reply(&self, response: &Response) -> Result<(), BodyError> {
        self.types.reply(&self.wire, response).map(drop)
    }

    /// `id` is the same on every attempt.
    pub fn request(&self, to: (String, Reach), body: &Value, id: MessageId) -> Result<HttpRequest, Fault> {
        let message = self.types.to_xml(&self.wire.input.message, body);
        let unfit = |error| Fault::expression_failed(format!("the body is not the operation's input: {error}"));
        let addressing = self.wire.options.addressing.map(|version| Addressing::of_request(version, id));
        self.wire.request(to, &message.map_err(unfit)?, Vec::new(), addressing.as_ref())
    }

    /// The output, or else the fault. One that the WSDL does not declare is `callFailed`.
    pub fn read_response(&self, response: &Response) -> Result<Value, Fault> {
        let is_json = |body: &&Value| body.format() == Format::Json && (200..300).contains(&response.status);
        let Some(output) = self.wire.output.as_ref().map(|output| &output.message) else {
            return self.wire.read_response(response).map_err(|fault| self.fault(fault, response));
        };
        let message = match response.body.as_ref().filter(is_json) {
            // As a scenario's stub may have it.
            Some(body) => self.types.to_xml(output, body),
            None => Ok(self.wire.read_response(response).map_err(|fault| self.fault(fault, response))?),
        };
        message.and_then(|message| self.shown(output, message, false)).map_err(|error| {
            let fault = Fault::call_failed(format!("the answer is not the operation's output: {error}"));
            Fault { status: Some(response.status), ..fault }
        })
    }

    fn fault(&self, fault: Fault, response: &Response) -> Fault {
        if fault.from_engine || response.fault.is_some() {
            return fault;
        }
        if let Some((name, shape)) = self.wire.faults.iter().find(|(name, _)| *name == fault.name) {
            let data = fault.data.map(|FaultData { value, .. }| FaultData {
                value: self.shown(shape, value.clone(), false).unwrap_or(value),
                declared_type: None,
            });
            return Fault { name: FaultName::plain(&name.local), data, ..fault };
        }
        let envelope = response.body.as_ref().and_then(|body| Envelope::of(body).ok()?);
        let Some(Incoming { code, is_senders, detail, .. }) = envelope.as_ref().and_then(Incoming::read) else {
            return fault;
        };
        let detail = detail.first().and_then(|element| Some(Value::from_xml(element.to_document().ok()?)));
        let code = excerpt(&code.local);
        Fault {
            // SOAP 1.1 gives every fault a 500, though one that blames the sender is not worth another attempt.
            status: Some(if is_senders { 400 } else { response.status }),
            data: detail.map(|value| FaultData { value, declared_type: None }),
            code: Some(code.clone()),
            ..Fault::call_failed(format!("the call was answered with the SOAP fault {code}: {}", fault.message))
        }
    }

    fn shown(&self, shape: &MessageShape, message: Value, is_strict: bool) -> Result<Value, BodyError> {
        if self.keeps_xml { Ok(message) } else { self.types.to_json(shape, &message, is_strict) }
    }
}

fn sole_element(shape: &MessageShape) -> Option<&Item> {
    shape.parts.first().filter(|part| shape.parts.len() == 1 && part.is_element())
}

impl Types {
    /// A process's answer as the wire takes it.
    pub(super) fn reply(&self, wire: &Wire, response: &Response) -> Result<Response, BodyError> {
        let (mut reply, null) = (response.clone(), Value::null());
        match (&mut reply.fault, &wire.output) {
            (Some(fault), _) => {
                let declared = wire.faults.iter().find(|(name, _)| name.local == fault.name.local);
                if let Some((name, shape)) = declared.filter(|_| !fault.from_engine) {
                    let value = self.to_xml(shape, fault.data.as_ref().map_or(&null, |data| &data.value))?;
                    (fault.name, fault.data) = (name.clone(), Some(FaultData { value, declared_type: None }));
                }
            }
            (None, Some(output)) => {
                reply.body = Some(self.to_xml(&output.message, response.body.as_ref().unwrap_or(&null))?);
            }
            (None, None) => {}
        }
        Ok(reply)
    }

    pub(super) fn of_part(&self, part: &Item) -> TypeId {
        match part.is_element() {
            true => self.of_element(&part.root),
            false => self.named.get(part.data.name()).copied().unwrap_or(ANY),
        }
    }

    /// A string is XML unless the message is one that can be text.
    fn is_xml(&self, shape: &MessageShape, value: &Value) -> bool {
        let takes_text = sole_element(shape).is_some_and(|part| self.get(self.of_part(part)).text.is_some());
        value.format() == Format::Xml
            || (!takes_text && matches!(value.json(), Ok(Val::TStr(text)) if text.trim_ascii().starts_with(b"<")))
    }

    fn to_xml(&self, shape: &MessageShape, value: &Value) -> Result<Value, BodyError> {
        if self.is_xml(shape, value) {
            return shape.admit(value);
        }
        let element = |part: &Item, value: &Val| -> Result<Node, Misfit> {
            let mut text = String::new();
            self.write(&mut text, (&part.root, ""), self.of_part(part), value)?;
            Document::parse_str(&text).map(|it| it.root_element()).map_err(|error| Misfit::new(error.message))
        };
        let nothing = Val::obj(Map::default());
        let value = Some(value.json()?).filter(|value| **value != Val::Null).unwrap_or(&nothing);
        if let Some(part) = sole_element(shape) {
            return shape.accept(&[Some(element(part, value)?)]);
        }
        let Val::Obj(given) = value else {
            return Err(BodyError(format!("expected an object of the message's parts, found {}", excerpt(value))));
        };
        if let Some(key) = given.keys().map(json::text).find(|key| shape.index(key).is_none()) {
            return Err(Misfit::unknown(&key, shape.parts.iter().map(|part| part.name.as_str())).into());
        }
        let parts = shape.parts.iter().map(|part| {
            let value = given.get(&json::string(&part.name)).filter(|value| **value != Val::Null);
            value.map(|value| element(part, value).map_err(|misfit| misfit.inside(&part.name, None))).transpose()
        });
        shape.accept(&parts.collect::<Result<Vec<_>, _>>()?)
    }

    fn to_json(&self, shape: &MessageShape, message: &Value, is_strict: bool) -> Result<Value, BodyError> {
        let (how, mut parts) = (Reading { is_strict, levels: nesting::limit().saturating_sub(1) }, Map::default());
        for (part, element) in shape.parts.iter().zip(shape.split(message)?) {
            let Some(element) = element else { continue };
            let id = if part.is_element() { self.of_element(element.name()) } else { self.of_part(part) };
            let value = self.read(&element, id, how);
            if sole_element(shape).is_some() {
                return Ok(Value::from_json(value?));
            }
            parts.insert(json::string(&part.name), value.map_err(|misfit| misfit.inside(&part.name, None))?);
        }
        Ok(Value::from_json(Val::obj(parts)))
    }
}
