//! What a deployment is told about its files.

use super::*;

#[track_caller]
fn assert_refused(activities: &str, code: &str, hint: &str) {
    let found = compile(activities).map(drop).unwrap_err();
    assert!(matches!(&found[..], [only] if only.code == code && only.message.contains(hint)), "{found:#?}");
}

fn codes(files: &[(&str, &[u8])]) -> Vec<&'static str> {
    deploy(files).unwrap_err().iter().map(|diagnostic| diagnostic.code).collect()
}

#[test]
fn all_errors_come_at_once_with_their_places() {
    let found = compile(
        r#"<recieve queue="a"/>
<assign varible="order">1</assign>
<assign variable="total">1 +
  $totl</assign>
<receive queue="a"><correlation set="s" key=".id"/></receive>
<receive queue="a"/>
<wait for="5 moments"/>
<send queue="a.{$x | nope}"/>"#,
    )
    .unwrap_err();
    let expected = [
        (2, 1, "unknownElement", "did you mean `receive`?"),
        (3, 1, "missingAttribute", "`variable`"),
        (3, 9, "unknownAttribute", "did you mean `variable`?"),
        (5, 3, "unsetVariable", "did you mean `$total`?"),
        (6, 33, "uninitiatedSet", "initiate=\"yes\""),
        (7, 1, "missingCorrelation", "add a <correlation>"),
        (8, 7, "invalidValue", "PT5S"),
        (9, 22, "invalidExpression", "no function `nope`"),
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, (line, column, code, hint)) in found.iter().zip(expected) {
        assert_eq!((found.file.as_str(), found.line, found.column, found.code), ("p.xml", line, column, code));
        assert!(found.message.contains(hint), "{}", found.message);
    }
}

#[test]
fn each_mistake_is_one_error_with_a_way_out() {
    let keyed = |key| format!(r#"<send queue="a"><correlation set="s" initiate="yes" key="{key}"/></send>"#);
    assert_refused(&keyed(".orderId"), "invalidExpression", "`.body.orderId`");
    assert_refused(&keyed("$x.id"), "invalidExpression", "only the message");
    for (activities, code, hint) in [
        (START, "misplacedStart", "first activity"),
        (r#"<reply operation="og"/>"#, "unknownOperation", "`go`"),
        (r#"<reply operation="go">$x</reply>"#, "unexpectedText", "<body>"),
        (r#"<reply operation="go" status="99"/>"#, "invalidValue", "200 to 599"),
        (r#"<send queue="a" topic="b"/>"#, "conflictingAttributes", "exactly one"),
        (r#"<send queue="{$x"/>"#, "invalidExpression", "`{{`"),
        (r#"<send topic="a.*"/>"#, "invalidValue", "`*`"),
        (r#"<invoke url="{$x.base}/orders"/>"#, "invalidValue", "whole URL"),
        (r#"<invoke url="http://localhost/" retry="1s soon"/>"#, "invalidValue", "soon"),
        (r#"<invoke queue="a" method="GET"/>"#, "conflictingAttributes", "`url`"),
        (r#"<assign variable="$y">1</assign>"#, "invalidName", "without `$`"),
        (r#"<assign variable="y"/>"#, "invalidExpression", "found nothing"),
        ("<log>$fault</log>", "unsetVariable", "<catch>"),
        (r#"<forEach in="$x" variable="item"/><log>$item</log>"#, "unsetVariable", "another scope or round"),
        (r#"<forEach in="$x" collect="1"/>"#, "missingAttribute", "`into`"),
        (r#"<scope isolated="true"/>"#, "invalidValue", "yes or no"),
        (r#"<scope isolated="yes"><scope isolated="yes"/></scope>"#, "nestedIsolation", "inside another"),
        ("<while><empty/></while>", "missingElement", "<condition>"),
        ("<if><condition>true</condition><else/><exit/></if>", "misplacedActivity", "inside one"),
        ("<rethrow/>", "misplacedActivity", "<catch>"),
        ("<compensate/>", "misplacedActivity", "handler"),
        (
            r#"<scope name="pay"><scope name="inner"/></scope>
               <faultHandlers><catchAll><compensateScope target="inner"/></catchAll></faultHandlers>"#,
            "unknownScope",
            "pay",
        ),
    ] {
        assert_refused(activities, code, hint);
    }
}

#[test]
fn a_start_is_checked_for_its_source() {
    for (attributes, code) in [
        (r#"schedule="* * * *""#, "invalidValue"),
        (r#"schedule="@daily" timezone="Mars""#, "invalidValue"),
        (r#"schedule="@daily" parameters="[1]""#, "invalidValue"),
        (r#"queue="a" overlap="skip""#, "conflictingAttributes"),
        (r#"topic="a.>.b""#, "invalidName"),
        (r#"queue="a" selector="x ==""#, "invalidValue"),
        (r#"queue="a" selector="x = {1}""#, "invalidValue"),
        (r#"operation="a" oneAtATime="queue""#, "conflictingAttributes"),
    ] {
        let text = source("").replace(r#"operation="go""#, attributes);
        assert_eq!(codes(&[("p.xml", text.as_bytes())]), [code], "{attributes}");
    }
    assert_eq!(codes(&[("p.xml", source("").replace(START, "").as_bytes())]), ["noStart"]);
}

#[test]
fn links_have_two_ends_and_neither_loop_nor_cross_a_boundary() {
    let flow = |content: &str| format!(r#"<flow><links><link name="a"/></links>{content}</flow>"#);
    let from = r#"<empty><sources><source linkName="a"/></sources></empty>"#;
    let to = r#"<empty><targets><target linkName="a"/></targets></empty>"#;
    let handler = |inside: &str| format!("<faultHandlers><catchAll>{inside}</catchAll></faultHandlers>");
    assert!(compile(&flow(&format!("{to}<scope>{}</scope>", handler(from)))).is_ok());
    for (content, code, hint) in [
        (from.to_owned(), "invalidLink", "no target"),
        (format!("{from}{from}{to}"), "invalidLink", "already has a source"),
        (format!("{from}{to}{}", to.replace("\"a\"", "\"b\"")), "unknownLink", "`b`"),
        (format!("<sequence>{to}{from}</sequence>"), "linkCycle", "wait for itself"),
        (format!("<sequence><sources><source linkName=\"a\"/></sources>{to}</sequence>"), "linkCycle", "itself"),
        (format!("{from}<while><condition>true</condition>{to}</while>"), "linkCrossesBoundary", "loop"),
        (format!("{from}<scope>{}</scope>", handler(to)), "linkCrossesBoundary", "only leave"),
        (format!("<scope>{to}{}</scope>", handler(from)), "linkCrossesBoundary", "outside that scope"),
        (from.to_owned() + &to.replace("<target ", "<joinCondition>$x</joinCondition><target "), "unknownLink", "only"),
    ] {
        assert_refused(&flow(&content), code, hint);
    }
}

#[test]
fn a_process_is_known_by_its_root_whatever_its_name_or_encoding() {
    let text = format!("\u{FEFF}<!-- café -->\r\n{}", source("<log><![CDATA[1 < 2]]> <!-- and --> or $x</log>"));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let readme = ("README.md", "# Use\n<process xmlns=\"urn:baton:process\">".as_bytes());
    let deployment = deploy(&[("flows/p.txt", &utf16), readme, ("a.png", b"\x89PNG"), ("pom.xml", b"<project/>")]);
    let definition = deployment.unwrap().processes.remove(0);
    assert_eq!(definition.sources.files().map(|(path, _)| path).collect::<Vec<_>>(), ["flows/p.txt"]);
    let again = crate::recompile(&definition.sources, "p", &[]).unwrap();
    assert_eq!(format!("{again:?}"), format!("{:?}", definition.process));
}

#[test]
fn a_deployment_needs_sound_processes_of_different_names() {
    let good = source("");
    assert_eq!(codes(&[("README", b"hello")]), ["noProcess"]);
    assert_eq!(codes(&[("a.xml", good.as_bytes()), ("b.xml", good.as_bytes())]), ["duplicateProcess"]);
    assert_eq!(codes(&[("a.xml", good.as_bytes()), ("b.BPEL", b"oops")]), ["malformedXml"]);
    assert_eq!(codes(&[("upload", b"<?xml version=\"1.0\"?><!-- a > b --><process><a></process>")]), ["malformedXml"]);
    assert_eq!(codes(&[("a.xml", b"<process name=\"p\"/>")]), ["unknownNamespace"]);
}

#[test]
fn a_process_is_bounded_in_size_and_depth() {
    assert_refused(&"<empty/>".repeat(100_000), "tooLarge", "100,000");
    let nested = |levels| "<scope>".repeat(levels) + &"</scope>".repeat(levels);
    assert!(compile(&nested(127)).is_ok());
    assert_refused(&nested(128), "malformedXml", "128");
}

#[test]
fn an_attribute_with_thousands_of_expressions_is_refused_at_once() {
    let send = format!(r#"<send queue="{}"><body>1</body></send>"#, "{1}".repeat(50_000));
    let found = super::compile(&format!(r#"<receive operation="go" createInstance="yes"/>{send}"#)).err().unwrap();
    assert!(found.iter().any(|one| one.message.contains("may have 100 expressions")), "{found:?}");
}
