use baton_model::{
    Destination, Message, MessageId, Outgoing, Property, Timestamp,
    jms::{Body, Entry, Extras, MAX_DEPTH},
};
use bytes::{Bytes, BytesMut};

use super::{sections::*, *};
use crate::{Error, decode::Value, encode::Encoder, id};

fn encoded(fill: impl FnOnce(&mut Encoder)) -> Bytes {
    let mut out = BytesMut::new();
    fill(&mut Encoder::new(&mut out));
    out.freeze()
}

fn stamped(outgoing: &Outgoing) -> Message {
    outgoing.stamp(MessageId(uuid::Uuid::nil()), Timestamp::from_millis(1000))
}

fn accepted(payload: &Bytes) -> Message {
    stamped(&read(payload, Timestamp::from_millis(1000)).unwrap().message)
}

fn refusal(payload: &[u8]) -> Error {
    read(&Bytes::copy_from_slice(payload), Timestamp::from_millis(1000)).err().unwrap()
}

/// Less its header.
fn delivered(message: &Message) -> Bytes {
    let (from, now, mut out) = (Destination::Queue("q".into()), Timestamp::from_millis(1000), BytesMut::new());
    write(&Delivery { message, from: &from, is_for_jms: false, now }, &mut out);
    let header = Sections::split(&out).unwrap().header.encoded.len();
    out.split_off(header).freeze()
}

#[test]
fn a_message_leaves_with_the_bytes_that_it_came_with() {
    let bodies = [
        Bytes::new(),
        encoded(|out| _ = out.described(VALUE).string("é")),
        encoded(|out| _ = out.described(VALUE).binary(b"\xFF")),
        encoded(|out| _ = out.described(VALUE).ulong(u64::MAX)),
        encoded(|out| _ = out.described(VALUE).map(|map| _ = map.uint(1).timestamp(2))),
        encoded(|out| _ = out.described(VALUE).list(|list| _ = list.byte(1).long(2))),
        encoded(|out| _ = out.described(SEQUENCE).list(|list| _ = list.string("a"))),
        encoded(|out| _ = out.described(DATA).binary(b"a").described(DATA).binary(b"b")),
    ];
    for body in bodies {
        let payload = encoded(|out| {
            out.described(ANNOTATIONS).map(|map| _ = map.symbol("x-opt-a").symbols(&["b"]));
            out.described(PROPERTIES).list(|list| _ = list.ulong(7).null().null().string("s").string("/topic/t"));
            out.described(APPLICATION_PROPERTIES).map(|map| _ = map.string("z").ushort(1).string("a").timestamp(5));
            out.sections(&body).described(0x78).map(|map| _ = map.symbol("x-opt-sum").uint(1));
        });
        assert_eq!(delivered(&accepted(&payload)), payload);
    }
}

#[test]
fn what_baton_has_changed_wins_over_what_was_kept() {
    let payload = encoded(|out| {
        out.described(PROPERTIES).list(|list| {
            list.string("id").binary(b"admin").null().null().null().null().null().null().timestamp(5000);
        });
        out.described(APPLICATION_PROPERTIES).map(|map| _ = map.string("n").ubyte(1).string("JMSXUserID").string("x"));
    });
    let mut message = accepted(&payload);
    (message.expires_at, message.fields.sender) = (None, Some("shop".into()));
    message.fields.properties.insert("cause".into(), Property::String("expired".into()));
    let expected = encoded(|out| {
        out.described(PROPERTIES).list(|list| {
            list.string("id").binary(b"shop");
            (2..field::COUNT).for_each(|_| _ = list.null());
        });
        out.described(APPLICATION_PROPERTIES).map(|map| _ = map.string("n").ubyte(1).string("cause").string("expired"));
    });
    assert_eq!(delivered(&message), expected);
}

#[test]
fn each_body_of_another_protocol_is_read_back_as_the_same() {
    let entries = vec![Entry::Short(1), Entry::Char(0xE9), Entry::Float(1.5), Entry::Bytes("a".into()), Entry::Null];
    let named = entries.iter().enumerate().map(|(index, entry)| (index.to_string(), entry.clone())).collect();
    let (text, bytes) = (Some("{}".to_owned()), Bytes::from("a"));
    let bodies = [Body::None, Body::Text(None), Body::Text(text), Body::Bytes(bytes.clone()), Body::Object(bytes)];
    for body in bodies.into_iter().chain([Body::Map(named), Body::Stream(entries)]) {
        let message = stamped(&Outgoing::from_jms(body.clone(), None).unwrap());
        let again = accepted(&delivered(&message));
        assert_eq!((again.jms_body(), again.jms_message_id()), (body, message.jms_message_id()));
    }
}

#[test]
fn an_id_keeps_its_type_through_its_text() {
    let ids = [
        (encoded(|out| _ = out.string("ID:a")), "ID:a"),
        (encoded(|out| _ = out.string("a")), "ID:AMQP_NO_PREFIX:a"),
        (encoded(|out| _ = out.string("ID:AMQP_ULONG:1")), "ID:AMQP_STRING:ID:AMQP_ULONG:1"),
        (encoded(|out| _ = out.ulong(1)), "ID:AMQP_ULONG:1"),
        (encoded(|out| _ = out.binary(b"\x0F\xA0")), "ID:AMQP_BINARY:0FA0"),
        (encoded(|out| _ = out.fixed(0x98, &[0; 16])), "ID:AMQP_UUID:00000000-0000-0000-0000-000000000000"),
    ];
    for (id, text) in ids {
        assert_eq!(id::message_id(crate::decode::value(&id).unwrap()).as_deref(), Some(text));
        assert_eq!(encoded(|out| _ = out.id(text)), id);
    }
    assert_eq!(id::correlation_id(Value::String("a")).as_deref(), Some("a"));
}

#[test]
fn a_decimal_is_its_digits() {
    let decimals: [(u8, &[u8], &str); 4] = [
        (0x74, &0x3180_04E2_u32.to_be_bytes(), "12.50"),
        (0x74, &0x6CB8_967F_u32.to_be_bytes(), "9999999"),
        (0x84, &0xB1C0_0000_0000_0001_u64.to_be_bytes(), "-1"),
        (0x94, &(0x3044_u128 << 112 | 5).to_be_bytes(), "5E2"),
    ];
    for (code, bits, digits) in decimals {
        let message = accepted(&encoded(|out| _ = out.described(VALUE).fixed(code, bits)));
        assert_eq!(message.jms_body(), Body::Text(Some(digits.into())));
    }
}

#[test]
fn what_a_few_bytes_claim_costs_nothing() {
    let value = |bytes: &[u8]| refusal(&[&[0, 0x53, VALUE], bytes].concat()).description;
    assert!(value(b"\xB0\xFF\xFF\xFF\xFF").contains("expected 4294967295 more bytes"));
    assert!(value(b"\xF0\0\0\0\x05\xFF\xFF\xFF\xFF\x40").contains("a byte for each of 4294967295 items"));
    assert!(value(&[b"\0\x53\x01".repeat(100_000), vec![0x40]].concat()).contains("at most 32 levels"));
    assert!(value(&[0; 100_000]).contains("more bytes"));
}

#[test]
fn lists_nest_up_to_the_limit() {
    let nested = |depth| {
        let inner = (0..depth).fold(Entry::Null, |inner, _| Entry::List(vec![inner]));
        encoded(|out| _ = out.described(VALUE).entry(&inner))
    };
    assert_eq!(delivered(&accepted(&nested(MAX_DEPTH))), nested(MAX_DEPTH));
    assert!(refusal(&nested(MAX_DEPTH + 1)).description.contains("at most 32 levels"));
}

fn kept_bytes(message: &Message) -> usize {
    match message.fields.producer.as_ref().and_then(|producer| producer.extras.as_ref()) {
        Some(Extras::Amqp(kept)) => kept.len(),
        _ => 0,
    }
}

fn scattered(index: u64) -> u64 {
    index.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[test]
fn a_large_body_leaves_as_it_came_and_is_not_kept_twice() {
    let record = |list: &mut Encoder, index| {
        let (number, uuid) = (scattered(index), u128::from(scattered(index)).pow(2));
        list.map(|map| {
            map.symbol("id").fixed(0x98, &uuid.to_be_bytes()).string("at").timestamp((number >> 20) as i64);
            map.uint(1).ulong(number >> 1).string("tags").symbols(&[&format!("{number:020}"), ""]);
            map.string("text").described(9).string(&uuid::Uuid::from_u128(uuid).to_string()).string("no").null();
        });
    };
    let noise = Vec::from_iter((0..10_000).flat_map(|index| scattered(index).to_be_bytes()));
    let bodies = [
        encoded(|out| _ = out.described(VALUE).list(|list| (0..3000).for_each(|index| record(list, index)))),
        encoded(|out| (0..3000).for_each(|index| _ = out.described(SEQUENCE).list(|list| record(list, index)))),
        encoded(|out| noise.chunks(30_000).for_each(|part| _ = out.described(DATA).binary(part))),
        encoded(|out| _ = out.described(VALUE).described(9).binary(&noise)),
    ];
    for body in bodies {
        let message = accepted(&body);
        assert!(delivered(&message) == body);
        assert!(kept_bytes(&message) < body.len() / 20, "{} of {}", kept_bytes(&message), body.len());
    }
}

#[test]
fn a_large_body_keeps_what_json_cannot_give_back() {
    let body = encoded(|out| {
        out.described(VALUE).map(|map| {
            map.string("1").string("the same name").uint(1).list(|list| _ = list.ulong(u64::MAX).boolean(true));
            for index in 0..2000 {
                let bits = scattered(index).to_be_bytes();
                map.ulong(index + 2).list(|list| _ = list.fixed(0x84, &bits).fixed(0x82, &[0xFF; 8]).binary(&bits));
            }
        });
    });
    assert!(delivered(&accepted(&body)) == body);
}
