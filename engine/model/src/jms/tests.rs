use super::*;
use crate::{MessageId, selector::Selector};

fn stored(outgoing: Outgoing) -> Message {
    let mut message = outgoing.stamp(MessageId(uuid::Uuid::nil()), Timestamp::from_millis(5));
    let (content_type, bytes) = outgoing.body.stored();
    message.body = Value::from_stored(content_type, bytes.clone());
    message
}

fn sent(body: Body) -> Message {
    stored(Outgoing::from_jms(body, None).unwrap())
}

fn posted(content_type: &str, body: &'static [u8]) -> Body {
    stored(Outgoing::new(Value::from_body(content_type, body))).jms_body()
}

fn text(text: &str) -> Body {
    Body::Text(Some(text.to_owned()))
}

fn entries() -> Vec<Entry> {
    use Entry::*;
    let mut all = vec![Null, Boolean(true), Byte(-128), Short(7), Int(i32::MIN), Long(1), Long(i64::MIN)];
    all.extend([1.1, 5.0, -0.0, f32::MAX, 1e-45, f32::NAN, f32::NEG_INFINITY].map(Float));
    all.extend([0.1, 5.0, -0.0, 1e21, f64::MAX, 5e-324, f64::NAN, f64::INFINITY].map(Double));
    all.extend([0, 0x37, 0xE9, 0xD800].map(Char));
    all.extend(["", "NaN", "7", "\0\"é😀"].map(|text| String(text.into())));
    all.extend([Bytes(bytes::Bytes::new()), Bytes(vec![0, 255].into()), List(vec![]), List(vec![Int(1)])]);
    all.push(Map(vec![("a".into(), List(vec![Int(1), Short(2)])), ("b".into(), Byte(3))]));
    all
}

#[test]
fn every_body_comes_back_as_it_was_sent() {
    let named = entries().into_iter().enumerate().map(|(index, entry)| (format!(" é:(;\",{index}%41"), entry));
    let texts = ["", "null", " {\"a\": 1}", "\u{FEFF}<a/>", "a\0b", "<?xml version='1.0' encoding='UTF-16'?><é/>"];
    let others = [
        Body::None,
        Body::Text(None),
        Body::Bytes(Bytes::new()),
        Body::Bytes("null".into()),
        Body::Bytes(vec![0xFF, 0].into()),
        Body::Object(Bytes::new()),
        Body::Object(vec![0xAC, 0xED].into()),
        Body::Map(vec![]),
        Body::Map(vec![(String::new(), Entry::Short(1))]),
        Body::Map(named.collect()),
        Body::Stream(vec![]),
        Body::Stream(entries()),
        Body::Stream(vec![Entry::Short(1); 5000]),
    ];
    for body in texts.map(text).into_iter().chain(others) {
        // As text, NaN equals itself and the two zeros differ.
        assert_eq!(format!("{:?}", sent(body.clone()).jms_body()), format!("{body:?}"));
    }
}

#[test]
fn every_property_keeps_its_type() {
    for entry in entries() {
        assert_eq!(format!("{:?}", Entry::from(&Property::from(entry.clone()))), format!("{entry:?}"));
    }
}

#[test]
fn a_map_is_a_json_object_whose_content_type_lists_what_json_hides() {
    let entries = [("n", Entry::Int(1)), ("count", Entry::Short(2)), ("price", Entry::Float(1.1))];
    let message = sent(Body::Map(entries.map(|(name, entry)| (name.to_owned(), entry)).into()));
    let (content_type, json) = message.body.body();
    assert_eq!(content_type, r#"application/vnd.baton.map+json; types="count:short,price:float""#);
    assert_eq!(json, r#"{"n":1,"count":2,"price":1.1}"#);
}

#[test]
fn a_list_of_types_that_no_header_could_hold_stays_inside_baton() {
    assert_eq!(sent(Body::Stream(vec![Entry::Short(1); 5000])).body.body().0, STREAM);
}

#[test]
fn json_without_types_gets_the_plainest_that_hold_it() {
    let body = posted(STREAM, b"[1, 3000000000, 1.0, 99999999999999999999]");
    let digits = Entry::String("99999999999999999999".into());
    assert_eq!(body, Body::Stream(vec![Entry::Int(1), Entry::Long(3_000_000_000), Entry::Double(1.0), digits]));
}

#[test]
fn a_map_from_outside_is_checked_against_its_types() {
    let refusal = |content_type: &str, json: &'static str| {
        Value::received(Some(content_type), json.into()).unwrap_err().to_string()
    };
    let short = format!("{MAP}; types=\"n:short\"");
    assert_eq!(refusal(&short, r#"{"n":70000}"#), "at `n`: 70000 does not fit the type `short`");
    assert!(refusal(&format!("{MAP}; types=\"n:small\""), "{}").contains("found `small`"));
    assert!(refusal(MAP, "[1]").contains("expected a JSON object"));
    assert_eq!(posted(&short, br#"{"n":70000}"#), text(r#"{"n":70000}"#), "what was taken on trust is not lost");
}

#[test]
fn a_process_can_read_the_json_or_xml_of_a_text_message() {
    assert_eq!(sent(text(r#"{"a": 1}"#)).body.json().unwrap().to_string(), r#"{"a":1}"#);
    let declared = sent(text("<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>"));
    assert_eq!(declared.body.format(), Format::Xml);
    assert_eq!(declared.body.xml().unwrap().root_element().to_xml(), "<a>é</a>");
}

#[test]
fn other_messages_are_text_or_bytes_by_their_content_type() {
    assert_eq!(posted("text/plain; charset=iso-8859-1", b"\xE9"), text("é"));
    assert_eq!(posted("application/json", b"{}"), text("{}"));
    assert_eq!(posted("application/pdf", b"%PDF"), Body::Bytes("%PDF".into()));
    assert_eq!(posted("text/plain", b"\xE9"), Body::Bytes(vec![0xE9].into()));
    assert_eq!(stored(Outgoing::new(Value::string("a"))).jms_body(), text("a"));
    assert_eq!(stored(Outgoing::new(Value::null())).jms_body(), Body::None);
}

#[test]
fn nesting_is_bounded() {
    let nested = |levels| Body::Stream(vec![(1..levels).fold(Entry::Short(1), |inner, _| Entry::List(vec![inner]))]);
    assert_eq!(sent(nested(MAX_DEPTH)).jms_body(), nested(MAX_DEPTH));
    assert!(Outgoing::from_jms(nested(MAX_DEPTH + 1), None).is_err());
    assert!(Types::parse(&"a:(".repeat(100_000)).is_err());
}

fn converted(kind: BodyKind, value: Value, types: &str) -> Result<Body, String> {
    let body = kind.convert(&value, &Types::parse(types)?).map_err(|error| error.0)?;
    Ok(stored(Outgoing::new(body)).jms_body())
}

fn json(text: &'static str) -> Value {
    Value::from_json(Value::from_body(value::JSON, text).json().unwrap().clone())
}

#[test]
fn a_body_that_is_passed_on_without_its_fields_stays_what_it_is() {
    let bodies = [Body::Bytes("{}".into()), Body::Bytes("é".into()), text("{}"), Body::Stream(vec![Entry::Byte(1)])];
    for body in bodies {
        assert_eq!(stored(Outgoing::new(sent(body.clone()).body)).jms_body(), body);
    }
    let readable = sent(Body::Bytes("[1]".into())).body;
    assert_eq!((readable.body().0, readable.json().unwrap().to_string()), (value::JSON, "[1]".to_owned()));
}

#[test]
fn a_value_can_be_sent_as_any_kind_that_holds_it() {
    use BodyKind as Kind;
    let map = || sent(Body::Map(vec![("a".into(), Entry::Byte(1)), ("b".into(), Entry::Byte(2))])).body;
    let retyped = Body::Map(vec![("a".into(), Entry::Byte(1)), ("b".into(), Entry::Double(2.0))]);
    assert_eq!(converted(Kind::Map, map(), "b: double, absent: int"), Ok(retyped));
    assert_eq!(converted(Kind::Text, map(), ""), Ok(text(r#"{"a":1,"b":2}"#)));
    assert_eq!(converted(Kind::Bytes, Value::string("é"), ""), Ok(Body::Bytes("é".into())));
    assert_eq!(converted(Kind::Text, sent(Body::Bytes("é".into())).body, ""), Ok(text("é")));
    assert_eq!(converted(Kind::Map, Value::null(), ""), Ok(Body::Map(vec![])));
    assert_eq!(converted(Kind::Object, Value::from_body(value::BYTES, "x"), ""), Ok(Body::Object("x".into())));
    let stream = Body::Stream(vec![Entry::Long(5), Entry::Bytes("a".into()), Entry::List(vec![Entry::Short(1)])]);
    assert_eq!(converted(Kind::Stream, json(r#"[5.0, "YQ==", [1]]"#), "0:long,1:bytes,2:short"), Ok(stream));
}

#[test]
fn a_value_that_a_kind_or_a_type_cannot_hold_is_refused() {
    let refusal = |kind, value, types| converted(kind, json(value), types).unwrap_err();
    assert_eq!(refusal(BodyKind::Map, "[1]", ""), "expected an object for a map, found [1]");
    assert_eq!(refusal(BodyKind::Map, r#"{"a":1.5}"#, "a:int"), "at `a`: 1.5 does not fit the type `int`");
    assert_eq!(refusal(BodyKind::Stream, "[1e39]", "0:float"), "at `0`: 1e39 does not fit the type `float`");
    assert!(refusal(BodyKind::Object, "{}", "").starts_with("expected the bytes of a serialised Java object"));
}

fn selects(selector: &str, message: &Message) -> bool {
    Selector::parse(selector).unwrap().matches(message)
}

#[test]
fn selectors_read_every_type_of_property() {
    use Entry::*;
    let mut message = sent(Body::None);
    let all = [Byte(1), Short(2), Long(3), Float(1.1), Double(f64::INFINITY), Float(f32::NAN), Null, Char(65)];
    let names = ["b", "s", "l", "f", "infinite", "nan", "nothing", "c"];
    message.fields.properties = names.map(str::to_owned).into_iter().zip(all.map(Property::from)).collect();
    let holds = ["b + s = l", "l / s = 1", "f = 1.1f", "infinite - 1 > 1e308", "nan <> nan", "nothing IS NULL"];
    for selector in holds.into_iter().chain(["c IS NOT NULL AND nan IS NOT NULL"]) {
        assert!(selects(selector, &message), "{selector}");
    }
    for selector in ["s = '2'", "s <> '2'", "nan = nan", "nan < 0 OR nan >= 0", "nothing <> 1", "c = 65"] {
        assert!(!selects(selector, &message), "{selector}");
    }
}

#[test]
fn selectors_read_the_producers_headers() {
    let mut message = sent(Body::None);
    let own = message.id;
    assert!(selects(&format!("JMSMessageID = 'ID:{own}' AND JMSTimestamp = 5 AND JMSXGroupSeq IS NULL"), &message));
    let (message_id, timestamp) = (Some("ID:a:1".to_owned()), Some(Timestamp::from_millis(3)));
    let producer = Producer { message_id, timestamp, non_persistent: true, group_sequence: Some(2), ..<_>::default() };
    message.fields.producer = Some(producer.into());
    assert!(selects("JMSMessageID LIKE 'ID:a%' AND JMSTimestamp = 3 AND JMSXGroupSeq = 2", &message));
    assert!(selects(&format!("JMSMessageID = '{own}' AND JMSDeliveryMode = 'NON_PERSISTENT'"), &message));
    assert!(!selects("JMSMessageID <> 'ID:a:1'", &message));
}

#[test]
fn a_subscriber_can_leave_out_its_own_connection() {
    let published = |connection: Option<&str>| {
        let mut message = sent(Body::None);
        message.fields.connection = connection.map(str::to_owned);
        message
    };
    let deepest = format!("{}TRUE{}", "(".repeat(256), ")".repeat(256));
    let check = move || {
        for written in ["", "FALSE OR TRUE", &deepest] {
            let made = Selector::except_from(Some(&Selector::reparse(written).unwrap()), "it's");
            let selector = Selector::reparse(made.text()).unwrap();
            assert_eq!(selector.as_written(), (written, true));
            let matches = [Some("it's"), Some("other"), None].map(|from| selector.matches(&published(from)));
            assert_eq!(matches, [false, true, true]);
        }
    };
    std::thread::Builder::new().stack_size(crate::nesting::STACK_BYTES).spawn(check).unwrap().join().unwrap();
}
