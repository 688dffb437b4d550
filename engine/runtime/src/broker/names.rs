//! The names of queues, and the private addresses at which an `invoke` waits for its reply.

use std::{fmt, sync::Arc};

use baton_model::{
    CallId, Destination, Fault, FaultData, FaultName, InstanceId, Message, Outgoing, Property, Response, Value,
    destination::{MAX_NAME_BYTES, check_name},
    message::REPLY_PREFIX,
};

use crate::{Address, ErrorKind, Result, access::Seal};

/// No ordinary name has this character.
const TEMPORARY: char = '*';
pub(crate) const DEAD_LETTERS: &str = "DLQ.";

/// An ordinary queue or a temporary one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueName(Arc<str>);

impl QueueName {
    pub fn named(name: &str) -> Result<Self> {
        check_name(name).map_err(|error| ErrorKind::Invalid.because(format!("for a queue, {error}")))?;
        Ok(Self(name.into()))
    }

    /// `None` for a topic.
    pub fn of(destination: &Destination) -> Option<Self> {
        match destination {
            Destination::Queue(name) => Some(Self(name.clone())),
            Destination::TemporaryQueue(name) => Some(Self::temporary(name)),
            Destination::Topic(_) | Destination::TemporaryTopic(_) => None,
        }
    }

    pub(crate) fn temporary(name: &str) -> Self {
        Self(format!("{TEMPORARY}{name}").into())
    }

    pub(crate) fn from_stored(name: &str) -> Self {
        Self(name.into())
    }

    pub(crate) fn dead_letters_of(origin: &Address) -> Self {
        let (Address::Queue(name) | Address::Operation { process: name, .. } | Address::Topic { process: name, .. }) =
            origin;
        let name = format!("{DEAD_LETTERS}{name}");
        Self(name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim_end().into())
    }

    pub fn destination(&self) -> Destination {
        match self.0.strip_prefix(TEMPORARY) {
            Some(name) => Destination::TemporaryQueue(name.into()),
            None => Destination::Queue(self.0.clone()),
        }
    }

    pub fn is_temporary(&self) -> bool {
        self.0.starts_with(TEMPORARY)
    }

    pub(crate) fn holds_dead_letters(&self) -> bool {
        self.0.starts_with(DEAD_LETTERS)
    }

    pub(crate) fn address(&self) -> Address {
        Address::Queue(self.0.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn stored(&self) -> &Arc<str> {
        &self.0
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Looks like a temporary queue to whoever replies, but nothing is stored under it: the name says who is waiting.
pub struct ReplyAddress {
    pub instance: InstanceId,
    pub call: CallId,
}

/// A reply that has this property is a fault of that name.
const FAULT_NAME: &str = "faultName";

impl ReplyAddress {
    pub fn destination(&self, seal: &Seal) -> Destination {
        let Self { instance, call } = self;
        Destination::TemporaryQueue(
            seal.sign(&format!("{REPLY_PREFIX}{instance}.{}.{}", call.serial, call.attempt)).into(),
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
