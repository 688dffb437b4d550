//! OpenWire's greeting, its commands, and the bodies and properties inside its messages.

use baton_model::{
    Outgoing, Property,
    jms::{Body, Entry},
};
use baton_openwire_codec::{
    Command, Frame, Greeting, Kind, MessageHead, MessageId, Name, PREFIX_BYTES, TransactionId, Version,
    command::{BrokerInfo, ConnectionInfo, ConsumerInfo, Exception, MessageAck, MessageDispatch, RemoveInfo},
    message,
};
use bytes::{Bytes, BytesMut};

use crate::{Target, texts};

/// "aaaaaaaaaa" after its length, as zlib compresses it.
const COMPRESSED: &[u8] = b"\x78\x9c\x63\x60\x60\xe0\x4a\x84\x03\x00\x15\x53\x03\xd5";

fn payload(encode: impl FnOnce(&mut BytesMut)) -> Bytes {
    let mut out = BytesMut::new();
    encode(&mut out);
    out.freeze().slice(PREFIX_BYTES..)
}

fn with_body(body: Body) -> Command {
    let mut stored = texts::message(Outgoing::from_jms(body, None).unwrap().body);
    stored.fields.properties.insert("weight".into(), Property::from(Entry::Float(1.5)));
    let to = Name { kind: Kind::Queue, text: "a,topic://b".into() };
    let delay = Some(("AMQ_SCHEDULED_DELAY", Entry::Long(5)));
    let (kind, message) = message::encode(stored, to, MessageId::parse("ID:a:1:2:3").unwrap(), delay);
    Command::Message(kind, Box::new(message))
}

fn commands() -> Vec<Command> {
    let values = vec![Entry::Null, Entry::Char(7), Entry::Double(0.5), Entry::Bytes(Bytes::from_static(b"\0\xff"))];
    let mut compressed = with_body(Body::Text(Some("a".into())));
    if let Command::Message(_, message) = &mut compressed {
        (message.content, message.is_compressed) = (Some(Bytes::from_static(COMPRESSED)), true);
    }
    let ack = MessageAck {
        transaction: Some(TransactionId::Local { value: 1, connection: Default::default() }),
        last: MessageId::parse("ID:a:1:2:3"),
        poison_cause: Some(Exception { class: Some("Throwable".into()), message: None }),
        ..Default::default()
    };
    vec![
        compressed,
        with_body(Body::Text(Some("<a>\0 😀</a>".into()))),
        with_body(Body::Map(vec![("a".into(), Entry::Map(vec![("b".into(), Entry::List(values.clone()))]))])),
        with_body(Body::Stream(values)),
        MessageDispatch { message: Some(Frame::new(with_body(Body::Bytes("{}".into())))), ..Default::default() }.into(),
        BrokerInfo { peers: Some(vec![Frame::new(BrokerInfo::default())]), ..Default::default() }.into(),
        ConnectionInfo { client_id: Some("é".into()), ..Default::default() }.into(),
        ConsumerInfo { selector: Some("a = 1".into()), ..Default::default() }.into(),
        RemoveInfo::default().into(),
        ack.into(),
    ]
}

fn read(input: &[u8]) -> bool {
    let input = Bytes::copy_from_slice(input);
    _ = (MessageHead::decode(&input, Version::NEWEST), Frame::decode(&input, Version::OLDEST));
    let Ok(frame) = Frame::decode(&input, Version::NEWEST) else { return Greeting::agree(&input).is_ok() };
    let again = payload(|out| frame.encode(Version::NEWEST, out));
    assert_eq!(Frame::decode(&again, Version::NEWEST).as_ref(), Ok(&frame));
    let Command::Message(kind, sent) = frame.command else { return true };
    _ = sent.destination.targets();
    let Ok(outgoing) = message::outgoing(kind, &sent, 1 << 16) else { return false };
    let mut stored = texts::message(outgoing.body);
    stored.fields = outgoing.fields;
    let id = message::identity(&stored, None);
    assert_eq!(id.to_string().trim_start_matches("ID:"), sent.id.to_string().trim_start_matches("ID:"));
    let (kind, delivered) = message::encode(stored, sent.destination, id, None);
    assert!(message::outgoing(kind, &delivered, usize::MAX).is_ok(), "what is delivered can be sent again");
    true
}

#[test]
fn openwire() {
    let frames = commands().into_iter().map(|command| payload(|out| Frame::new(command).encode(Version::NEWEST, out)));
    let samples = frames.chain([payload(|out| Greeting::OWN.encode(out))]).map(Vec::from).collect();
    let words = "\0 \x01 \x0b \x0c \x0d \x15 \x1c \x7f\x7f\x7f\x7f \0\0\0\x01 \x0c\0\0\0\x01 \x01\x15 , : topic://";
    Target { name: "openwire", samples, words, short_run: 4000, read }.fuzz();
}
