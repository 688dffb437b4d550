//! A peer's MESSAGE as a message of ours, and one of ours as a SEND. It is the mapping of Baton's own STOMP server,
//! less what belongs to one broker's delivery. It never fails: what cannot be forwarded is marked as a dead letter.

use std::{
    borrow::Cow,
    time::{SystemTime, UNIX_EPOCH},
};

use baton_core::{Disposition, Envelope, Identity, KeyId, Recipient, Record};
use baton_model::{
    Destination, Outgoing, Property, Span, Value,
    value::{self, Format},
};
use baton_stomp_codec::{Command, Frame, message};

use crate::{
    config::{Inbound, Outbound, local},
    dialect::{self, Dialect},
    hops::{self, End, Hops},
    worker::Worker,
};

/// Carries our id to the peer, unless the route names another header.
const ID: &str = "batonMessageId";
/// The peer's id, if it has one that lasts.
const ORIGINAL_ID: &str = "originalMessageId";
/// A return address that means nothing on the other side.
const ORIGINAL_REPLY_TO: &str = "originalReplyTo";
const OF_ONE_DELIVERY: [&str; 6] =
    ["destination", "message-id", "timestamp", "redelivered", "JMSXDeliveryCount", "JMSXUserID"];
const HIDDEN_BODY: &str = "ActiveMQ showed no body, as it does for a map, stream or object message, so the message \
    was refused, and ActiveMQ keeps it among its dead letters if it is persistent; send text or bytes, or set \
    `allow-empty = true` on the route if its messages have only headers";

/// Over STOMP, ActiveMQ's map, stream and object messages look just like an empty text. Only hops that were recorded
/// for an empty body shows that there is none.
pub fn may_hide_body(config: &Inbound, dialect: Dialect, frame: &Frame) -> bool {
    dialect == Dialect::ActiveMq
        && !config.allows_empty
        && frame.body.is_empty()
        && frame.header("content-length").is_none()
        && Hops::read(frame.header(hops::HEADER), b"").is_empty()
}

pub fn arrival(worker: &Worker, config: &Inbound, dialect: Dialect, mut frame: Frame) -> Record {
    // ActiveMQ passes on a text from Java in Java's own form of UTF-8, which differs for NUL and for emoji.
    if dialect == Dialect::ActiveMq
        && frame.header("content-length").is_none()
        && let Ok(Cow::Owned(text)) = simd_cesu8::mutf8::decode(&frame.body)
    {
        frame.body = text.into();
    }
    let source = frame.header("destination").unwrap_or(&worker.route.from).to_owned();
    let mut hops = Hops::read(frame.header(hops::HEADER), &frame.body);
    let may_hide_body = may_hide_body(config, dialect, &frame);
    let present = |name: &str| frame.header(name).filter(|id| !id.is_empty()).map(String::from);
    let peers_id = present("message-id").filter(|_| dialect.has_stable_ids());
    let named_id = worker.route.id_header.as_deref().and_then(present);
    let is_first_delivery =
        named_id.is_none() && dialect.knows_first_deliveries() && frame.header("redelivered").is_none();
    // One id can be on copies in several destinations, and a careless producer's on different bodies.
    let identity = named_id.or(peers_id.clone()).map(|id| {
        let (name, remember) = (&worker.route.name, worker.route.peer.remember);
        let key =
            KeyId::idempotency(["bridge", &name.bridge, &name.route], &format!("{} {source:?} {id}", hops.body_digest));
        Identity { key, remember, is_first_delivery }
    });

    // The peer has kept the schedule already.
    frame.headers.retain(|(name, _)| name != hops::HEADER && !name.starts_with("AMQ_SCHEDULED_"));
    let to = config.to.clone().map_or_else(|| local(&source), Ok);
    let (mut message, mut disposition) = match message(&frame, dialect) {
        Ok(message) if may_hide_body => (message, Disposition::DeadLetter(HIDDEN_BODY.to_owned())),
        Ok(message) => (message, Disposition::Forward),
        Err(cause) => (verbatim(&frame), Disposition::DeadLetter(cause)),
    };
    let (size, limit) = (frame.body.len(), worker.context.environment.max_body_bytes);
    if matches!(disposition, Disposition::Forward) {
        disposition = match &to {
            Err(cause) => Disposition::DeadLetter(format!("in its destination, {cause}; give the route a `to`")),
            Ok(_) if size > limit => {
                Disposition::DeadLetter(format!("expected a body of at most {limit} bytes (--max-body), found {size}"))
            }
            Ok(to) => {
                let to = End { is_remote: false, destination: &to.to_string() };
                hops.extend(worker, End { is_remote: true, destination: &source }, to)
            }
        };
    }
    // A dead letter has no hops, so that it can be resubmitted.
    let hops = matches!(disposition, Disposition::Forward).then(|| hops.header());
    for (name, text) in [(hops::HEADER, hops), (ORIGINAL_ID, peers_id)] {
        message.fields.properties.extend(text.map(|text| (name.to_owned(), Property::String(text))));
    }
    let to = to.ok().filter(|to| matches!((to, &disposition), (Destination::Queue(_), _) | (_, Disposition::Forward)));
    let to = Recipient::Destination(to.unwrap_or_else(|| config.own_queue.destination()));
    Record { to, message, identity, disposition }
}

fn message(frame: &Frame, dialect: Dialect) -> Result<Outgoing, String> {
    let mut message = message::outgoing(frame).map_err(|error| error.0)?;
    let fields = &mut message.fields;
    if let Some(text) = frame.header("reply-to").filter(|text| !text.is_empty()) {
        fields.reply_to = local(text).ok();
        if fields.reply_to.is_none() {
            fields.properties.insert(ORIGINAL_REPLY_TO.to_owned(), Property::String(text.to_owned()));
        }
    }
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

/// The SEND, without its `receipt`, and whether it is a text message. Or else why the message is not to be sent.
pub fn send(
    worker: &Worker,
    config: &Outbound,
    dialect: Dialect,
    envelope: &mut Envelope,
) -> Result<(Frame, bool), Disposition> {
    let source = match (&config.from, &envelope.topic) {
        (Destination::Topic(_), Some(topic)) => Destination::Topic(topic.clone()).to_string(),
        (from, _) => from.to_string(),
    };
    let to = worker.route.to.as_deref().unwrap_or(&source);
    let header = envelope.message.fields.properties.get(hops::HEADER).map(ToString::to_string);
    let mut hops = Hops::read(header.as_deref(), &envelope.message.body.body().1);
    let from = End { is_remote: false, destination: &source };
    match hops.extend(worker, from, End { is_remote: true, destination: to }) {
        Disposition::Forward => {}
        other => {
            // So that a dead letter can be resubmitted.
            envelope.message.fields.properties.remove(hops::HEADER);
            return Err(other);
        }
    }

    let origin = envelope.origin.as_ref().map(ToString::to_string);
    let (mut frame, as_text) = message::frame(envelope.message.clone(), source.clone(), origin, message::public_name);
    frame.command = Command::Send;
    frame.headers.retain(|(name, _)| !OF_ONE_DELIVERY.contains(&name.as_str()));
    for (name, _) in frame.headers.iter_mut().filter(|(name, text)| name == "reply-to" && local(text).is_err()) {
        ORIGINAL_REPLY_TO.clone_into(name);
    }
    let id = envelope.message.id.to_string();
    let mut own = vec![("destination", to.to_owned()), (hops::HEADER, hops.header())];
    if dialect == Dialect::RabbitMq {
        for (name, _) in frame.headers.iter_mut().filter(|(name, _)| dialect::instructs_rabbit(name)) {
            name.insert_str(0, "original-");
        }
        own.extend(frame.header("amqp-message-id").is_none().then(|| ("amqp-message-id", id.clone())));
        own.push(("amq-msg-type", if as_text { "text" } else { "bytes" }.to_owned()));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        // It refuses more than 32 bits.
        let left = envelope.message.expires_at.map(|at| (at.millis() - now).clamp(1, u32::MAX.into()));
        own.extend(left.map(|millis| ("expiration", millis.to_string())));
    }
    own.push((worker.route.id_header.as_deref().unwrap_or(ID), id));
    for (name, text) in own.into_iter().map(|(name, text)| (name.to_owned(), text)).chain(worker.route.headers.clone())
    {
        frame.headers.retain(|(other, _)| *other != name);
        frame.headers.push((name, text));
    }
    Ok((frame, as_text))
}
