//! Replies, and the private addresses at which an `invoke` waits for one.
//!
//! Such an address is made of an instance's id and two small numbers, so it is signed. Otherwise whoever placed an order
//! could answer that order's call to the bank.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use baton_model::{
    CallId, Destination, Fault, FaultData, FaultName, InstanceId, Message, MessageId, Outgoing, Property, Response,
    Value, message::REPLY_PREFIX,
};
use ring::hmac;

/// Where a request stands.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Absent while the request is held.
    pub instance: Option<InstanceId>,
    /// Absent until the process replies.
    pub response: Option<Response>,
    /// The name of the token that sent the request. It is saved with the row, and never changes.
    pub sender: Option<String>,
}

/// Looks like a temporary queue to whoever replies, but nothing is stored under it: the name says who is waiting.
pub struct ReplyAddress {
    pub instance: InstanceId,
    pub call: CallId,
}

/// A reply that has this property is a fault of that name.
const FAULT_NAME: &str = "faultName";

impl ReplyAddress {
    pub fn destination(&self, signer: &ReplySigner) -> Destination {
        let Self { instance, call } = self;
        Destination::TemporaryQueue(
            signer.sign(&format!("{REPLY_PREFIX}{instance}.{}.{}", call.serial, call.attempt)).into(),
        )
    }

    /// The signature is checked where a client names the address, not here.
    pub fn of(destination: &Destination) -> Option<Self> {
        let Destination::TemporaryQueue(name) = destination else { return None };
        let mut parts = name.strip_prefix(REPLY_PREFIX)?.split('.');
        let (instance, serial, attempt) = (parts.next()?, parts.next()?, parts.next()?);
        let call = CallId { serial: serial.parse().ok()?, attempt: attempt.parse().ok()? };
        Some(Self { instance: instance.parse().ok()?, call })
    }

    /// What a message sent to a reply address means to the `invoke`.
    pub fn response(message: Message) -> Response {
        let mut response = Response::new(200, Some(message.body.clone()));
        if let Some(name) = message.fields.properties.get(FAULT_NAME).map(ToString::to_string) {
            let mut fault = Fault::new(FaultName::plain(&name), format!("the reply was the fault {name}"));
            fault.data = Some(FaultData { value: message.body, declared_type: None });
            response = Response { status: 422, fault: Some(Box::new(fault)), ..response };
        }
        response
    }

    /// The inverse: how a process's response reads as a message.
    pub fn outgoing(response: Response) -> Outgoing {
        let fault = response.fault.as_deref();
        let explanation = || fault.map(|fault| Value::string(&fault.message));
        let body = response.body.clone().or_else(|| Some(fault?.data.as_ref()?.value.clone())).or_else(explanation);
        let mut outgoing = Outgoing::new(body.unwrap_or_else(Value::null));
        let fault_name = fault.map(|fault| (FAULT_NAME.to_owned(), fault.name.local.to_string()));
        let properties = response.headers.into_iter().chain(fault_name);
        outgoing.fields.properties = properties.map(|(name, text)| (name, Property::String(text))).collect();
        outgoing
    }
}

#[derive(Clone)]
pub struct ReplySigner(Arc<hmac::Key>);

impl ReplySigner {
    pub fn new(key: &[u8]) -> Self {
        Self(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, key)))
    }

    pub fn sign(&self, name: &str) -> String {
        format!("{name}.{}", URL_SAFE_NO_PAD.encode(hmac::sign(&self.0, name.as_bytes())))
    }

    /// An id that only a node can make of this one.
    pub fn conceal(&self, id: MessageId) -> MessageId {
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&hmac::sign(&self.0, id.0.as_bytes()).as_ref()[..16]);
        MessageId(uuid::Builder::from_custom_bytes(bytes).into_uuid())
    }

    /// Whether it reads as a call's address, and no call gave it out.
    pub fn is_forged(&self, destination: &Destination) -> bool {
        let Destination::TemporaryQueue(address) = destination else { return false };
        let verify = |(name, signature): (&str, &str)| {
            hmac::verify(&self.0, name.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()
        };
        ReplyAddress::of(destination).is_some() && address.rsplit_once('.').and_then(verify).is_none()
    }
}
