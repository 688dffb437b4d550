//! The answer to a request: on its connection, or as a message to its `ReplyTo` or `FaultTo`.

use super::{
    Addressee, Answer, Context,
    service::{Request, Service},
    types::Types,
    wire::Wire,
};
use crate::{MessageId, Outgoing, Response};

/// The answer and its action, or `None` if there is nothing to say. With an `id` it is a message of its own.
fn encode(
    operation: Option<(&Wire, Option<&Types>)>,
    context: &Context,
    response: &Response,
    id: Option<MessageId>,
) -> Option<(Answer, String)> {
    let (version, wire) = (context.version, operation.map(|(wire, _)| wire));
    let header = |action: Option<&String>| {
        context.header(response.fault.is_some(), action.map(String::as_str), id) + &response.soap_headers.concat()
    };
    let refuse = |status, reason: &str| Some((version.refusal_under(&header(None), status, reason), String::new()));
    let unsendable = |error| refuse(500, &format!("the reply cannot be sent: {error}"));
    let as_xml = match operation.and_then(|(wire, types)| Some(types?.reply(wire, response))).transpose() {
        Ok(as_xml) => as_xml,
        Err(error) => return unsendable(error),
    };
    let response = as_xml.as_ref().unwrap_or(response);
    match response.fault.as_deref() {
        Some(fault) if fault.from_engine && response.status != 500 => refuse(response.status, &fault.message),
        Some(fault) => {
            let action = wire.and_then(|wire| wire.actions.faults.get(&*fault.name.local));
            Some((version.fault(&header(action), fault), action.cloned().unwrap_or_default()))
        }
        None => {
            let (output, action) = (wire?.output.as_ref()?, &wire?.actions.output);
            let written = output.write((version, context.is_mtom), response.body.as_ref()?, header(Some(action)));
            written.map_or_else(unsendable, |answer| Some((answer, action.clone())))
        }
    }
}

impl Request {
    /// The answer to a request that the engine has taken, and that gets no other on its connection.
    pub fn accepted(&self) -> Answer {
        self.context.version.answer(202, String::new())
    }

    pub fn has_reply(&self) -> bool {
        self.wire.output.is_some()
    }

    /// The answer for a reply, a fault, or a failure of the instance.
    pub fn encode(&self, response: &Response) -> Answer {
        let is_here = self.context.diversion(response.fault.is_some()).is_none();
        let encoded = is_here.then(|| encode(Some((&self.wire, self.types.as_deref())), &self.context, response, None));
        encoded.flatten().map_or_else(|| self.accepted(), |(answer, _)| answer)
    }
}

impl Addressee {
    /// The URL that gets the response, if any does, and what to post there. `services` are those of the process.
    pub fn message<'s>(
        &self,
        mut services: impl Iterator<Item = &'s Service>,
        response: &Response,
        id: MessageId,
    ) -> Option<(String, Outgoing)> {
        let context = &self.context;
        let url = context.diversion(response.fault.is_some()).filter(|it| it.is_elsewhere())?.address.clone();
        let operation = services.find_map(|service| {
            let wires = service.operations.iter().filter(|(name, _)| *name == self.operation);
            let (_, wire) = wires.min_by_key(|(_, wire)| wire.version != context.version)?;
            Some((&**wire, service.types.as_deref()))
        });
        let (answer, action) = encode(operation, context, response, Some(id))?;
        let (parameter, headers) = context.version.action(&action);
        let mut message = Outgoing::new(answer.into_body(&parameter));
        (message.fields.http, message.fields.soap) = (headers.into_iter().collect(), Some(Box::new(context.clone())));
        Some((url, message))
    }
}
