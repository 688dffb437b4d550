//! A peer's MESSAGE as a message of ours, and one of ours as a SEND. It is the mapping of Baton's own STOMP server,
//! less what belongs to one broker's delivery.

use std::{
    borrow::Cow,
    time::{SystemTime, UNIX_EPOCH},
};

use baton_core::Envelope;
use baton_model::{
    Outgoing, Property, Span, Value, jms,
    value::{self, Format},
};
use baton_stomp_codec::{Command, Frame, Version, message};
use bytes::Bytes;

use super::{Stomp, encode};
use crate::{
    config::{Inbound, Route, local},
    dialect::{self, Dialect},
    hops::{self, Hops},
    leaving::{Leaving, ORIGINAL_REPLY_TO},
    protocol::{Arrival, Delivery},
};

const JMS_ID: &str = "JMSMessageID";
const OF_ONE_DELIVERY: [&str; 7] =
    ["destination", "message-id", JMS_ID, "timestamp", "redelivered", "JMSXDeliveryCount", "JMSXUserID"];
const HIDDEN_BODY: &str = "ActiveMQ showed no body, as it does over STOMP for a map, stream or object message, so the \
    message was refused, and ActiveMQ keeps it among its dead letters if it is persistent; give the bridge ActiveMQ's \
    tcp:// address, or set `allow-empty = true` on the route if its messages have only headers";

pub(super) struct Delivered {
    pub frame: Frame,
    pub stomp: Stomp,
}

impl Delivered {
    /// Over STOMP, ActiveMQ's map, stream and object messages look just like an empty text. Only hops that were recorded
    /// for an empty body shows that there is none.
    fn may_hide_body(&self, config: &Inbound) -> bool {
        self.stomp.dialect == Dialect::ActiveMq
            && !config.allows_empty
            && self.frame.body.is_empty()
            && self.frame.header("content-length").is_none()
            && Hops::read(self.frame.header(hops::HEADER), b"").is_empty()
    }

    /// The ACK or NACK.
    fn answer(&self, command: Command) -> Bytes {
        let names: &[_] = match self.stomp.version {
            Version::V1_2 => &[("id", "ack")],
            _ => &[("message-id", "message-id"), ("subscription", "subscription")],
        };
        let header = |(ours, theirs): &(&str, &str)| Some(((*ours).to_owned(), self.frame.header(theirs)?.to_owned()));
        encode(&Frame { headers: names.iter().filter_map(header).collect(), ..Frame::new(command) }, self.stomp.version)
    }
}

impl Delivery for Delivered {
    fn size(&self) -> usize {
        self.frame.body.len()
    }

    fn open(self: Box<Self>, route: &Route, config: &Inbound, _: usize) -> Arrival {
        // ActiveMQ answers a NACK by moving the message, whole, to its own dead letters.
        let may_hide_body = self.may_hide_body(config);
        let acknowledgement = self.answer(if may_hide_body { Command::Nack } else { Command::Ack });
        let (mut frame, dialect) = (self.frame, self.stomp.dialect);
        // ActiveMQ passes on a text from Java in Java's own form of UTF-8, which differs for NUL and for emoji.
        if dialect == Dialect::ActiveMq
            && frame.header("content-length").is_none()
            && let Ok(Cow::Owned(text)) = simd_cesu8::mutf8::decode(&frame.body)
        {
            frame.body = text.into();
        }
        // The peer has kept the schedule already.
        frame.headers.retain(|(name, _)| !name.starts_with("AMQ_SCHEDULED_"));
        let (mut message, fault) = match message(&frame, dialect) {
            Ok(message) => (message, may_hide_body.then(|| HIDDEN_BODY.to_owned())),
            Err(cause) => (verbatim(&frame), Some(cause)),
        };
        let present = |name: &str| frame.header(name).filter(|id| !id.is_empty()).map(String::from);
        let id = present("message-id").filter(|_| dialect.has_stable_ids());
        if let Some(id) = present(JMS_ID).or(id.clone()).filter(|id| id.starts_with(jms::ID_PREFIX)) {
            message.fields.set_producer_id(id);
        }
        Arrival {
            message,
            fault,
            source: frame.header("destination").map(String::from),
            reply_to: present("reply-to"),
            shown_id: id.clone(),
            lasting_id: id,
            named_id: route.id_header.as_deref().and_then(present),
            is_first_delivery: dialect.knows_first_deliveries() && frame.header("redelivered").is_none(),
            acknowledgement,
        }
    }
}

fn message(frame: &Frame, dialect: Dialect) -> Result<Outgoing, String> {
    let mut message = message::outgoing(frame).map_err(|error| error.0)?;
    let fields = &mut message.fields;
    if dialect == Dialect::RabbitMq {
        let expiration = fields.properties.remove("expiration");
        message.ttl = expiration.and_then(|millis| millis.to_string().parse().ok()).map(Span::from_millis);
        // It counts every body, so `content-length` does not tell bytes from text.
        if let (Some(framing), None) = (&mut fields.framing, frame.header("amq-msg-type")) {
            framing.bytes = Format::of(message.body.body().0) == Format::Bytes || str::from_utf8(&frame.body).is_err();
        }
    }
    Ok(message)
}

/// For a frame whose headers cannot be understood.
fn verbatim(frame: &Frame) -> Outgoing {
    let mut message = Outgoing::new(Value::from_body(value::BYTES, frame.body.clone()));
    let headers = frame.headers.iter().cloned();
    message.fields.properties = headers.map(|(name, text)| (name, Property::Untyped(text))).collect();
    message
}

/// The SEND, without its `receipt`, and whether it is a text message.
pub fn send_frame(route: &Route, dialect: Dialect, envelope: &Envelope, leaving: Leaving) -> (Frame, bool) {
    let origin = envelope.origin.as_ref().map(ToString::to_string);
    let (mut frame, as_text) = message::frame(envelope.message.clone(), String::new(), origin, message::public_name);
    frame.command = Command::Send;
    frame.headers.retain(|(name, _)| !OF_ONE_DELIVERY.contains(&name.as_str()));
    for (name, _) in frame.headers.iter_mut().filter(|(name, text)| name == "reply-to" && local(text).is_err()) {
        ORIGINAL_REPLY_TO.clone_into(name);
    }
    let mut own = vec![("destination", leaving.to.clone())];
    if dialect == Dialect::RabbitMq {
        for (name, _) in frame.headers.iter_mut().filter(|(name, _)| dialect::instructs_rabbit(name)) {
            name.insert_str(0, "original-");
        }
        let id = envelope.message.id.to_string();
        own.extend(frame.header("amqp-message-id").is_none().then_some(("amqp-message-id", id)));
        own.push(("amq-msg-type", if as_text { "text" } else { "bytes" }.to_owned()));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        // It refuses more than 32 bits.
        let left = envelope.message.expires_at.map(|at| (at.millis() - now).clamp(1, u32::MAX.into()));
        own.extend(left.map(|millis| ("expiration", millis.to_string())));
    }
    let added = leaving.headers(jms::is_absent(&envelope.message.body).then_some(&frame.body));
    for (name, text) in
        own.into_iter().map(|(name, text)| (name.to_owned(), text)).chain(added).chain(route.headers.clone())
    {
        frame.headers.retain(|(other, _)| *other != name);
        frame.headers.push((name, text));
    }
    (frame, as_text)
}
