//! AMQP's frames and messages.

use baton_amqp_codec::{
    Condition, Control,
    frame::{Frame, Performative},
    message::{self, Delivery},
    reply::{self, Settled},
};
use baton_model::{Destination, Message, Timestamp};
use bytes::{Bytes, BytesMut};

use crate::{Target, texts};

const WORDS: &str = "\0 @ A C E \0S\x70 \0S\x72 \0S\x73 \0S\x74 \0S\x75 \0S\x76 \0S\x77 \0S\x78 \0S\x34 \0S\x25 R\x01 Q\x05 \
                     \x7f\x7f\x7f\x7f \0\0\0\x01 topic:// ID:AMQP_UUID:";

fn sized(code: u8, content: &[u8]) -> Vec<u8> {
    [&[code, u8::try_from(content.len()).unwrap()], content].concat()
}

fn compound(code: u8, items: &[&[u8]]) -> Vec<u8> {
    sized(code, &[&[items.len() as u8][..], &items.concat()].concat())
}

fn described(code: u8, value: &[u8]) -> Vec<u8> {
    [&[0, 0x53, code], value].concat()
}

fn fields(code: u8, items: &[&[u8]]) -> Vec<u8> {
    described(code, &compound(0xC0, items))
}

fn string(text: &str) -> Vec<u8> {
    sized(0xA1, text.as_bytes())
}

fn written(encode: impl FnOnce(&mut BytesMut)) -> Bytes {
    let mut out = BytesMut::new();
    encode(&mut out);
    out.freeze()
}

fn read_frame(input: &[u8]) -> bool {
    let Ok(frame) = Frame::decode(&Bytes::copy_from_slice(input)) else { return false };
    match frame.body {
        Performative::Transfer(transfer) => drop(Control::read(&transfer.payload)),
        Performative::Attach(asked) => {
            let source = asked.source.as_ref();
            let answer = written(|out| reply::attach_sender(out, frame.channel, &asked, source, false));
            let Performative::Attach(again) = Frame::decode(&answer).unwrap().body else { panic!("it is an attach") };
            assert_eq!(again.source.and_then(|one| one.address), source.and_then(|one| one.address.clone()));
        }
        _ => {}
    }
    true
}

#[test]
fn amqp_frames() {
    let selector = [&b"\0\x80\0\0\x46\x8C\0\0\0\x04"[..], &string("a = 1")].concat();
    let (filter, outcome) = (compound(0xC1, &[&string("f"), &selector]), fields(0x27, &[b"A", b"B"]));
    let capabilities = b"\xE0\x08\x01\xA3\x05topic";
    let source = [&string("t")[..], b"R\x02", b"@", b"@", b"B", b"@", b"@", &filter, &outcome, b"@", capabilities];
    let state = fields(0x34, &[&sized(0xA0, &[0; 8]), &described(0x24, b"E")]);
    let discharge = described(0x77, &fields(0x32, &[&sized(0xA0, &[0; 8]), b"B"]));
    let bodies = [
        fields(0x10, &[&string("c"), b"@", b"\x70\0\x01\0\0", b"@", b"R\x09", b"@", b"@", b"@", capabilities]),
        fields(0x11, &[b"@", b"C", b"R\x01", b"C"]),
        fields(0x12, &[&string("l"), b"C", b"A", b"P\x01", b"@", &fields(0x28, &source), &described(0x29, b"E")]),
        fields(0x13, &[b"C", b"R\x05", b"C", b"C", b"C", b"C", b"R\x05", b"@", b"A"]),
        [fields(0x14, &[b"C", b"C", &sized(0xA0, b"t"), b"C", b"B", b"B", b"@", &state]), discharge].concat(),
    ];
    let rejected = Settled::Rejected(None, Condition::Decode.because("bad"));
    let samples = bodies.iter().map(|body| [reply::EMPTY_FRAME, body].concat());
    let samples = samples.chain([written(|out| reply::disposition(out, 0, 1, 2, &rejected)).to_vec()]).collect();
    Target { name: "amqp_frames", samples, words: WORDS, short_run: 4000, read: read_frame }.fuzz();
}

fn accepted(payload: &Bytes) -> Option<Message> {
    let outgoing = message::read(payload, Timestamp::from_millis(0)).ok()?.message;
    Some(Message { fields: outgoing.fields, expires_at: outgoing.expires_at, ..texts::message(outgoing.body) })
}

fn read_message(input: &[u8]) -> bool {
    let Some(mut message) = accepted(&Bytes::copy_from_slice(input)) else { return false };
    let (from, now) = (Destination::Queue("q".into()), Timestamp::from_millis(0));
    // As text, NaN equals itself.
    let content = |one: &Message| format!("{:?}", (&one.fields.properties, &one.fields.reply_to, &one.fields.kind));
    for is_for_jms in [false, true, true] {
        let delivered =
            written(|out| message::write(&Delivery { message: &message, from: &from, is_for_jms, now }, out));
        let again = accepted(&delivered).expect("what is delivered can be sent again");
        assert_eq!(content(&again), content(&message));
        if message.fields.producer.is_some() {
            assert_eq!(again.body.stored().1, message.body.stored().1);
        }
        // The last round has it as if it had come by another protocol.
        message.fields.producer.take_if(|_| is_for_jms);
    }
    true
}

#[test]
fn amqp_messages() {
    let scalars: [&[u8]; 8] =
        [b"Q\x01", b"\x61\0\x01", b"r\x7F\xC0\0\0", b"s\0\0\0a", b"t\x31\x80\x04\xE2", &[0x83; 9], &[0x98; 17], b"@"];
    let (list, array) = (compound(0xC0, &scalars), b"\xE0\x07\x02\0S\x01\x50\x01\x02");
    let map = compound(0xC1, &[&string("a"), &list, &string("b"), array]);
    let (to, json) = (string("topic://t"), sized(0xA3, b"application/json"));
    let head = [
        fields(0x70, &[b"A", b"P\x07", b"R\x09"]),
        described(0x72, &compound(0xC1, &[&sized(0xA3, b"x-opt-jms-msg-type"), b"Q\x05"])),
        fields(0x73, &[&[0x98; 17], b"@", &to, &string("s"), &to, b"S\x07", &json, b"@", &[0x83; 9]]),
        described(0x74, &map),
    ];
    let data = described(0x75, &sized(0xA0, b"{}"));
    let bodies = [described(0x77, &map), described(0x76, &list), described(0x77, &string("é")), data.repeat(2), data];
    let samples = bodies.iter().flat_map(|body| [body.clone(), [&head.concat()[..], body].concat()]).collect();
    Target { name: "amqp_messages", samples, words: WORDS, short_run: 4000, read: read_message }.fuzz();
}
