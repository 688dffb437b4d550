use std::io::Write;

use baton_model::{
    Destination, Span, Timestamp,
    jms::{Body, Entry, MAX_DEPTH},
};
use bytes::{Bytes, BytesMut};
use flate2::{Compression, write::ZlibEncoder};

use crate::{
    command::{Message, MessageDispatch, MessageType},
    *,
};

const LIMIT: usize = 1 << 20;

fn payload(frame: &Frame, version: Version) -> Bytes {
    let mut out = BytesMut::new();
    frame.encode(version, &mut out);
    assert_eq!(frame_length(&out), Some(out.len() - PREFIX_BYTES));
    out.freeze().slice(PREFIX_BYTES..)
}

fn with_body(body: Body) -> (MessageType, Message) {
    let (kind, content) = body::write(body);
    (kind, Message { content, id: MessageId::parse("ID:host-1:1:2:3:4").unwrap(), ..Message::default() })
}

fn stored(kind: MessageType, message: &Message) -> Result<baton_model::Message> {
    let id = "00000000-0000-0000-0000-000000000007".parse().unwrap();
    Ok(message::outgoing(kind, message, LIMIT)?.stamp(id, Timestamp::from_millis(1)))
}

#[test]
fn every_body_comes_back_as_it_was_sent_in_every_version() {
    let values = vec![Entry::Short(-2), Entry::Float(0.1), Entry::Char(0xD800), Entry::String("é".repeat(40_000))];
    let bodies = [
        Body::None,
        Body::Text(None),
        Body::Text(Some(String::new())),
        Body::Text(Some("nul \0 and 😀".into())),
        Body::Bytes(Bytes::new()),
        Body::Object(Bytes::from_static(b"\xAC\xED")),
        Body::Map(vec![("list".into(), Entry::List(values.clone()))]),
        Body::Stream(values),
    ];
    for (body, version) in bodies.iter().flat_map(|body| [9, 12].map(|version| (body, Version(version)))) {
        let (kind, sent) = with_body(body.clone());
        let frame = Frame::request(7, Command::Message(kind, Box::new(sent.clone())));
        assert_eq!(Frame::decode(&payload(&frame, version), version).as_ref(), Ok(&frame));
        let kept = stored(kind, &sent).unwrap();
        let id = message::identity(&kept, None);
        let (again, delivered) = message::encode(kept, Name::default(), id, None);
        assert_eq!((again, delivered.content, delivered.id), (kind, sent.content, sent.id));
    }
}

#[test]
fn text_is_in_javas_modified_utf8() {
    let (_, message) = with_body(Body::Text(Some("\0😀".into())));
    assert_eq!(message.content.unwrap(), &b"\0\0\0\x08\xC0\x80\xED\xA0\xBD\xED\xB8\x80"[..]);
    let half = Message { content: Some(Bytes::from_static(b"\0\0\0\x03\xED\xA0\xBD")), ..Message::default() };
    assert!(matches!(stored(MessageType::Text, &half), Err(Error::Content(cause)) if cause.contains("surrogate")));
}

#[test]
fn a_compressed_body_expands_only_up_to_the_limit() {
    let compressed = |length: usize| {
        let mut encoder = ZlibEncoder::new((length as u32).to_be_bytes().to_vec(), Compression::fast());
        encoder.write_all(&vec![0; 2 * length]).unwrap();
        Message { content: Some(encoder.finish().unwrap().into()), is_compressed: true, ..Message::default() }
    };
    assert_eq!(stored(MessageType::Bytes, &compressed(LIMIT)).unwrap().body.body().1.len(), LIMIT);
    assert_eq!(stored(MessageType::Bytes, &compressed(LIMIT + 1)), Err(message::too_large(LIMIT)));
}

#[test]
fn nesting_is_limited() {
    let nested = |levels| (0..levels).fold(Entry::Null, |inner, _| Entry::List(vec![inner]));
    let read = |levels| {
        let (kind, message) = with_body(Body::Stream(vec![nested(levels)]));
        stored(kind, &message)
    };
    assert!(read(MAX_DEPTH - 1).is_ok());
    assert!(read(MAX_DEPTH).unwrap_err().to_string().contains("at most 32 levels"));

    let wrap = |inner, _| Frame::new(MessageDispatch { message: Some(inner), ..MessageDispatch::default() });
    let deep = payload(&(0..20).fold(Frame::new(Command::KeepAlive), wrap), Version::NEWEST);
    assert!(Frame::decode(&deep, Version::NEWEST).unwrap_err().to_string().contains("at most 8 structures"));
}

#[test]
fn a_delay_is_taken_and_a_repetition_refused() {
    let read = |name: &str, value| {
        let message = Message { properties: Some(entries::write_map(&[(name, value)])), ..Message::default() };
        message::outgoing(MessageType::Plain, &message, LIMIT).map(|outgoing| outgoing.delay)
    };
    assert_eq!(read("AMQ_SCHEDULED_DELAY", Entry::Long(1500)), Ok(Some(Span::from_millis(1500))));
    assert_eq!(read("AMQ_SCHEDULED_DELAY", Entry::String("20".into())), Ok(Some(Span::from_millis(20))));
    assert!(read("AMQ_SCHEDULED_DELAY", Entry::String("soon".into())).is_err());
    assert_eq!(read("AMQ_SCHEDULED_REPEAT", Entry::Int(0)), Ok(None));
    assert!(read("AMQ_SCHEDULED_REPEAT", Entry::Int(3)).is_err());
}

#[test]
fn a_composite_name_lists_each_destination_once() {
    let targets = |text: &str| Name { kind: Kind::Queue, text: text.into() }.targets();
    let expected = vec![Destination::Queue("a".into()), Destination::Topic("b".into())];
    assert_eq!(targets("a, topic://b,,queue://a").unwrap(), expected);
    assert!(targets("a,b.*").is_err() && targets(",").is_err());
}

#[test]
fn an_id_is_split_only_if_it_is_written_the_same_again() {
    assert_eq!(MessageId::parse("ID:a-1:1:-1:0:42").unwrap().to_string(), "ID:a-1:1:-1:0:42");
    assert_eq!([MessageId::parse("ID:a:1:1:007"), MessageId::parse("ID:a:1:+1:7")], [None, None]);
}

#[test]
fn a_greeting_settles_on_the_lesser_of_each() {
    let agree = |version, seconds: Option<u64>| {
        let (mut out, max_silence) = (BytesMut::new(), seconds.map(std::time::Duration::from_secs));
        Greeting { version: Version(version), max_silence }.encode(&mut out);
        let agreed = Greeting::agree(&out.freeze().slice(PREFIX_BYTES..))?;
        Ok::<_, Error>((agreed.version.0, agreed.max_silence.map(|silence| silence.as_secs())))
    };
    assert_eq!([agree(13, Some(60)), agree(10, Some(3))], [Ok((12, Some(30))), Ok((10, Some(3)))]);
    assert_eq!(agree(12, None), Ok((12, None)));
    assert!(agree(8, None).is_err());
}
