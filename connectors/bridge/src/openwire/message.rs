//! A peer's OpenWire message as one of ours, and the reverse. It is the mapping of Baton's own OpenWire server, less
//! what belongs to one broker's delivery.

use baton_core::{Disposition, Envelope};
use baton_model::{
    Outgoing, Property, Value,
    jms::{self, Body, Entry},
    value,
};
use baton_openwire_codec::{
    Command, Frame, Kind, MessageId, Name, Version,
    command::{AckType, Message, MessageAck, MessageDispatch, MessageType},
    message,
};
use bytes::Bytes;

use super::{encode, name};
use crate::{
    config::{Inbound, Route, local},
    dialect::Dialect,
    leaving::{Leaving, ORIGINAL_REPLY_TO},
    protocol::{Arrival, Delivery},
};

/// About the most that zlib can shrink a body by.
const COMPRESSION: usize = 1000;

pub struct Dispatched {
    kind: MessageType,
    message: Box<Message>,
    acknowledgement: Bytes,
}

impl Dispatched {
    pub fn of(dispatch: MessageDispatch, version: Version) -> Option<Self> {
        let Command::Message(kind, message) = dispatch.message?.command else { return None };
        let acknowledgement = MessageAck {
            destination: Some(dispatch.destination.unwrap_or_else(|| message.destination.clone())),
            consumer: dispatch.consumer,
            kind: AckType::Individual,
            first: Some(message.id.clone()),
            last: Some(message.id.clone()),
            count: 1,
            ..MessageAck::default()
        };
        Some(Self { kind, message, acknowledgement: encode(&Frame::new(acknowledgement), version) })
    }

    fn content_bytes(&self) -> usize {
        self.message.content.as_ref().map_or(0, Bytes::len)
    }

    /// For a message that cannot be understood: its body as it came, with as much else as can be read.
    fn verbatim(mut self) -> Outgoing {
        let body = Value::from_body(value::BYTES, self.message.content.take().unwrap_or_default());
        let read = |message: &Message| message::outgoing(MessageType::Plain, message, 0).ok();
        let fields = read(&self.message).or_else(|| {
            self.message.properties = None;
            read(&self.message)
        });
        let mut saved = Outgoing { body: body.clone(), ..fields.unwrap_or_else(|| Outgoing::new(body)) };
        saved.fields.framing = None;
        saved
    }
}

impl Delivery for Dispatched {
    fn size(&self) -> usize {
        self.message.size() + if self.message.is_compressed { self.content_bytes() * COMPRESSION } else { 0 }
    }

    fn open(mut self: Box<Self>, route: &Route, _: &Inbound, max_body_bytes: usize) -> Arrival {
        let (source, reply_to) = (address(&self.message.destination), self.message.reply_to.take());
        let (id, acknowledgement) = (self.message.id.clone(), self.acknowledgement.clone());
        // One that is too large can then still be read among the dead letters.
        let read = message::outgoing(self.kind, &self.message, max_body_bytes.max(self.content_bytes()));
        let (message, fault) = match read {
            Ok(message) => (message, None),
            Err(error) => (self.verbatim(), Some(error.to_string())),
        };
        let named_id = route.id_header.as_deref().and_then(|name| match name {
            "JMSCorrelationID" | "correlation-id" => message.fields.correlation_id.clone(),
            _ => message.fields.properties.get(name).filter(|id| **id != Property::Null).map(ToString::to_string),
        });
        Arrival {
            // The peer has kept the delay already.
            message: Outgoing { delay: None, ..message },
            fault,
            source: Some(source),
            reply_to: reply_to.as_ref().map(address),
            shown_id: Some(id.to_string()),
            // What it shows may be any text that a sender chose. Baton gives a message that is replayed another producer.
            lasting_id: Some(format!("{}:{}", id.producer, id.sequence)),
            named_id: named_id.filter(|id| !id.is_empty()),
            is_first_delivery: false,
            acknowledgement,
        }
    }
}

/// As STOMP writes it, so that a route can change its protocol and still know its messages.
fn address(name: &Name) -> String {
    let kind = match name.kind {
        Kind::Queue => "queue",
        Kind::Topic => "topic",
        Kind::TemporaryQueue => "remote-temp-queue",
        Kind::TemporaryTopic => "remote-temp-topic",
    };
    format!("/{kind}/{}", name.text)
}

/// `fresh` is an id that the peer has never seen.
pub fn send(
    route: &Route,
    dialect: Dialect,
    envelope: &Envelope,
    leaving: Leaving,
    fresh: MessageId,
) -> Result<Command, Disposition> {
    let mut ours = envelope.message.clone();
    let to = name(&leaving.to).ok_or_else(|| Disposition::DeadLetter("expected a queue or a topic in `to`".into()))?;
    let unreachable = ours.fields.reply_to.take_if(|to| local(&to.to_string()).is_err());
    let unreachable = unreachable.map(|to| (ORIGINAL_REPLY_TO.to_owned(), address(&Name::from(&to))));
    let added = leaving.headers(changed_body(&ours).as_deref()).into_iter().chain(unreachable);
    let added = added.chain(route.headers.clone());
    ours.fields.properties.extend(added.map(|(name, text)| (name, Property::String(text))));
    // ActiveMQ takes a second message with one id for a duplicate, so it gets the producer's only where the reply needs it.
    let is_needed = ours.fields.reply_to.is_some() && ours.fields.correlation_id.is_none();
    let producer = Some(fresh.producer.clone());
    let id = match dialect {
        Dialect::Baton => MessageId { text: Some(ours.jms_message_id()), ..fresh },
        _ if is_needed && ours.producer_id().is_some() => message::identity(&ours, envelope.ready_at),
        _ => fresh,
    };
    let (kind, encoded) = message::encode(ours, to, id, None);
    Ok(Command::Message(kind, Box::new(Message { producer, is_persistent: true, user: None, ..encoded })))
}

/// The body as Baton would store it after it has been a JMS body, if that may differ.
fn changed_body(message: &baton_model::Message) -> Option<Bytes> {
    let stored = |entry| jms::structured(&entry).ok().map(|body| body.body().1);
    match message.jms_body() {
        Body::Text(Some(text)) => Some(Bytes::from(text)).filter(|text| *text != message.body.body().1),
        Body::Map(entries) => stored(Entry::Map(entries)),
        Body::Stream(entries) => stored(Entry::List(entries)),
        Body::None | Body::Text(None) | Body::Bytes(_) | Body::Object(_) => None,
    }
}
