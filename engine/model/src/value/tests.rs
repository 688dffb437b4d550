use super::*;

fn received(content_type: Option<&str>, bytes: impl AsRef<[u8]>) -> Result<Value, BodyError> {
    Value::received(content_type, Bytes::copy_from_slice(bytes.as_ref()))
}

fn shown(value: &Value) -> String {
    match value.view() {
        View::Json(raw) => raw.get().to_owned(),
        View::Bytes(bytes) => format!("{} bytes", bytes.len()),
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn computed_json_is_stored_as_jaq_writes_it() {
    let text = r#"{"a":[1,-2,1.50,1e2,12345678901234567890123,null,true,[],{},[{}]],"":"","é\"":["\\","\n\u007f ~"]}"#;
    let json = Val::from_iter([received(Some(JSON), text).unwrap().json().unwrap().clone(), Val::from(0.1)]);
    assert_eq!(Value::from_json(json.clone()).stored().1, &json.to_string());
}

#[test]
fn only_strict_json_is_accepted() {
    let long_number = "9".repeat(1001);
    let bad = ["NaN", "+1", "01", "{1:2}", "[1,]", "1 2", "b\"x\"", "1 # c", "\"a\0\"", " ", &long_number];
    for text in bad {
        assert!(received(Some(JSON), text).unwrap_err().0.starts_with("expected JSON"), "{text}");
    }
    let text = r#"{"price":10.10,"id":123456789012345678901234567890,"s":"\u0000\\ud83d["}"#;
    assert_eq!(received(Some(JSON), text).unwrap().json().unwrap().to_string(), text);
    assert_eq!(received(Some(JSON), r#""\ud83d\ude00""#).unwrap().json().unwrap().to_string(), "\"😀\"");
}

#[test]
fn half_a_surrogate_pair_reads_as_the_replacement_character_and_is_passed_on_as_it_came() {
    let text = r#"{"\udc00":["cut \ud83d","\ud83d\ud83d\ude00\ude00","\ud83d\n"]}"#;
    let value = received(Some(JSON), text).unwrap();
    assert_eq!(value.json().unwrap().to_string(), r#"{"�":["cut �","�😀�","�\n"]}"#);
    assert!(serde_json::from_str::<serde_json::Value>(&shown(&value)).is_ok());
    assert_eq!(value.body().1, text);
}

#[test]
fn errors_name_the_line_and_column() {
    assert!(received(Some(JSON), "{\n  \"é\": x}").unwrap_err().0.contains("line 2, column 8"));
    assert!(received(Some(XML), "<a>\n<b></a>").unwrap_err().0.contains("line 2, column"));
    assert!(received(Some("text/plain"), b"ok\ncaf\xE9").unwrap_err().0.contains("line 2, column 4"));
    assert!(received(Some("text/plain; charset=klingon"), "x").unwrap_err().0.contains("klingon"));
}

#[test]
fn json_nests_128_levels_and_no_more() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert_eq!(shown(&received(Some(JSON), nested(128)).unwrap()), nested(128));
    for levels in [129, 1_000_000] {
        assert!(received(Some(JSON), nested(levels)).unwrap_err().0.contains("128 levels"));
        assert!(Value::from_body(JSON, nested(levels)).json().is_err());
    }
}

#[test]
fn every_encoding_reads_alike_and_keeps_its_bytes() {
    for (kind, text, view) in [(JSON, "[\"é\"]", "[\"é\"]"), (XML, "<a>é</a>", "\"<a>é</a>\"")] {
        let marked = format!("\u{FEFF}{text}");
        let latin1 = (format!("{kind}; Charset=\"ISO-8859-1\""), text.chars().map(|c| c as u8).collect());
        let unlabelled = [marked.clone().into(), utf16(&marked, u16::to_le_bytes), utf16(text, u16::to_be_bytes)];
        for (content_type, bytes) in unlabelled.map(|bytes| (kind.to_owned(), bytes)).into_iter().chain([latin1]) {
            let value = received(Some(&content_type), &bytes).unwrap();
            assert_eq!(shown(&value), view);
            assert_eq!(value.body(), (content_type.as_str(), bytes.into()));
        }
    }
}

#[test]
fn content_decides_when_the_content_type_does_not() {
    for content_type in [None, Some(FORM)] {
        let format = |bytes: &[u8]| received(content_type, bytes).unwrap().format();
        assert_eq!(format(b" {\"a\": 1}"), Format::Json);
        assert_eq!(format(b"<a/>"), Format::Xml);
        assert_eq!(format(b"a=1&b=2"), Format::Text);
        assert_eq!(format(b"\x89PNG\0"), Format::Bytes);
        assert_eq!(received(content_type, "").unwrap(), Value::null());
    }
    assert!(received(Some(FORM), "{a: 1}").is_err());
    assert_eq!(shown(&received(None, "[INFO] up").unwrap()), "\"[INFO] up\"");
    assert_eq!(shown(&received(Some("text/plain"), "").unwrap()), "\"\"");
}

#[test]
fn a_view_is_valid_json_even_of_a_body_that_is_not() {
    assert_eq!(shown(&Value::from_body(JSON, "{oops")), "\"{oops\"");
    assert_eq!(shown(&Value::from_body(TEXT, &b"\xFF\xFF\xFF"[..])), "3 bytes");
    assert_eq!(shown(&Value::from_body(BYTES, "abc")), "3 bytes");
}

#[test]
fn a_string_from_a_json_document_is_sent_as_text() {
    let value = Value::from_raw(&RawValue::from_string("\"a\\nb\"".to_owned()).unwrap()).unwrap();
    assert_eq!(value.body(), (TEXT, "a\nb".into()));
}

#[test]
fn a_computed_value_reads_back_the_same() {
    let cases = [
        ("[NaN,-Infinity,00.5,1e400]", "[null,-1.7976931348623157e308,0.5,1e400]"),
        ("{1:b\"\\xff\",[]:2}", "{\"1\":\"/w==\",\"[]\":2}"),
        ("b\"\\xff\"", "1 bytes"),
    ];
    for (source, view) in cases {
        let value = Value::from_json(jaq_json::read::parse_single(source.as_bytes()).unwrap());
        let (content_type, bytes) = value.stored();
        let read_back = Value::from_stored(content_type, bytes.clone());
        assert_eq!(read_back.json().unwrap().to_string(), value.json().unwrap().to_string());
        assert_eq!(shown(&read_back), view);
    }
}
