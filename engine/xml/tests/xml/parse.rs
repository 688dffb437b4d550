use baton_xml::Document;

const PLAIN: &str = "<a b=\"é\">x &amp;\ny</a>";

#[test]
fn a_document_reads_the_same_however_it_was_saved() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{FEFF}{PLAIN}").encode_utf16().flat_map(bytes).collect();
    let latin1 = format!("<?xml version='1.0' encoding='ISO-8859-1'?>{PLAIN}").chars().map(|c| c as u8).collect();
    let variants: [Vec<u8>; 6] = [
        format!("\u{FEFF}{PLAIN}").into(),
        PLAIN.replace('\n', "\r\n").into(),
        PLAIN.replace("&amp;", "<![CDATA[&]]>").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        latin1,
    ];
    for bytes in variants {
        assert_eq!(Document::parse(&bytes).unwrap().to_xml(), PLAIN);
    }
}

#[test]
fn entities_are_refused_before_any_is_expanded() {
    let laughs: String = (1..30).map(|n| format!("<!ENTITY e{n} '&e{0};&e{0};&e{0};'>", n - 1)).collect();
    for (subset, expected) in [
        (format!("<!ENTITY e0 'ha'>{laughs}"), "entity expansion is not supported"),
        ("<!ENTITY e29 SYSTEM 'other.txt'>".to_owned(), "the external entity `e29` is refused"),
    ] {
        let error = Document::parse_str(&format!("<!DOCTYPE a [{subset}]><a>&e29;</a>")).unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }
}

#[test]
fn nesting_is_bounded() {
    let nest = |depth| Document::parse_str(&("<a>".repeat(depth) + &"</a>".repeat(depth)));
    assert!(nest(128).is_ok());
    assert!(nest(129).unwrap_err().message.contains("128"));
}
