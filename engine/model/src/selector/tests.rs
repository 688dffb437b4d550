//! Selectors, from text to verdict.

use super::{Selector, terms_of};
use crate::{
    Message, MessageId, Outgoing, Property, Span, Timestamp, Value, nesting,
    value::{BYTES, JSON, TEXT, XML},
    wildcard::Wildcards,
};

fn message(body: Value) -> Message {
    let untyped = |text: &str| Property::Untyped(text.into());
    let properties = [
        ("n", Property::Integer(10)),
        ("price", Property::Float(1.1)),
        ("urgent", Property::Boolean(true)),
        ("name", Property::String("O'Brien_50%".into())),
        ("digits", Property::String("10".into())),
        ("größe", Property::String("groß".into())),
        ("dest", untyped("1")),
        ("days", untyped("010")),
        ("rate", untyped("2.5")),
        ("flag", untyped("True")),
        ("word", untyped("infinity")),
    ];
    let mut outgoing = Outgoing::new(body);
    outgoing.fields.properties = properties.map(|(name, value)| (name.into(), value)).into();
    outgoing.stamp(MessageId(uuid::Uuid::from_u128(7)), Timestamp::from_millis(5000))
}

/// Tells false from unknown by whether the negation matches.
fn verdict(text: &str, message: &Message) -> Option<bool> {
    let matches = |text: &str| Selector::parse(text).expect(text).matches(message);
    if matches(text) { Some(true) } else { matches(&format!("NOT ({text})")).then_some(false) }
}

#[test]
fn a_message_has_the_term_of_any_selector_that_matches_it() {
    let message = message(Value::null());
    let term = |text: &str| Selector::parse(text).expect(text).term();
    for text in ["n = 10.0", "1.1 = price", "digits = '10'", "days = 10", "days = '010'", "urgent AND (rate = 2.50)"] {
        assert_eq!(verdict(text, &message), Some(true), "{text}");
        assert!(terms_of(&message).contains(&term(text).expect(text)), "{text}");
    }
    assert!(!terms_of(&message).contains(&term("n = 11").expect("it has one")));
    assert_eq!(term("n = '-0.0'"), term("n = 0"));
    assert_eq!(term("id = 'A-7' AND kind = 'answer'"), term("id = 'A-7'"));
    for text in ["", "n = 10 OR n = 11", "NOT n = 11", "n <> 11", "n = days", "JMSPriority = 4", "flag = TRUE"] {
        assert_eq!(term(text), None, "{text}");
    }
}

#[track_caller]
fn all_on(message: &Message, expected: Option<bool>, selectors: &[&str]) {
    for text in selectors {
        assert_eq!(verdict(text, message), expected, "{text}");
    }
}

#[track_caller]
fn all(expected: Option<bool>, selectors: &[&str]) {
    all_on(&message(Value::null()), expected, selectors);
}

#[test]
fn a_blank_selector_matches_everything() {
    all(Some(true), &["", " \t\r\n"]);
}

#[test]
fn logic_has_three_values() {
    // In the order false < unknown < true, AND is the minimum and OR the maximum.
    let values = [("FALSE", Some(false)), ("absent", None), ("TRUE", Some(true))];
    for (i, (left, _)) in values.iter().enumerate() {
        for (j, (right, _)) in values.iter().enumerate() {
            all(values[i.min(j)].1, &[&format!("{left} AND {right}")]);
            all(values[i.max(j)].1, &[&format!("{left} OR {right}")]);
        }
    }
}

#[test]
fn a_missing_property_is_unknown_to_all_but_is_null() {
    all(None, &["x = 1", "x <> 'a'", "x = x", "x + 1 > 0", "x NOT IN ('a')", "x NOT LIKE '%'", "x BETWEEN 1 AND 2"]);
    all(None, &["N = 10", "n BETWEEN 1 AND x", "n NOT BETWEEN 1 AND x"]);
    all(Some(true), &["x IS NULL", "n is not null", "n NOT BETWEEN 11 AND x"]);
}

#[test]
fn operators_bind_as_in_sql() {
    all(Some(true), &["TRUE OR TRUE AND FALSE", "NOT n = 9 and urgent", "2+3*4 = 14", "(2+3)*4 = 20", "n-3-2 = 5"]);
    all(Some(true), &["n BETWEEN 5+5 AND 10 AND urgent", "-n = -10", "- -n = +10", "(n > 1) = TRUE", "n<=10"]);
}

#[test]
fn literals_are_javas() {
    for ten in ["10L", "0xA", "0XaL", "012", "0b1010", "1_0", "10.", "10.0", "1e1", "100E-1", ".1e+2", "10f", "010D"] {
        all(Some(true), &[&format!("n = {ten}")]);
    }
    all(Some(true), &["0xFFFFFFFFFFFFFFFF = -1", "-9223372036854775808 < 0", "0x1e+1 = 31", "price = 1.1f", "0 = 0L"]);
    all(Some(true), &["name = 'O''Brien_50%'", "'' <> ''''", "größe = 'groß'", "9007199254740993 > 9007199254740992"]);
}

#[test]
fn integers_stay_integers_until_they_meet_a_float() {
    all(Some(true), &["n / 4 = 2", "n / 4.0 = 2.5", "n % 4 = 2"]);
    all(None, &["n / 0 = 0", "n % 0 = 0", "9223372036854775807 + 1 < 0", "-9223372036854775808 / -1 < 0"]);
}

#[test]
fn fractions_are_decimal_and_numbers_compare_by_value() {
    all(Some(true), &["0.1 + 0.2 = 0.3", "price * 3 = 3.3", "rate - 2.4 = 0.10", "5.3 % 1 = 0.3", "n = 1e1"]);
    all(Some(true), &["9007199254740993 > 9007199254740992.0", "price < 1.10000000000000000001"]);
    all(None, &["n / 0.0 > 5", "price % 0 = 0", "1e308 * 10 > 0"]);
}

#[test]
fn comparing_unlike_types_is_false() {
    all(Some(false), &["digits = 10", "digits <> 10", "n = '10'", "urgent = 1", "urgent = 'true'", "name > digits"]);
    all(None, &["n IN ('10')", "n NOT IN ('10')"]);
    all(Some(false), &["n LIKE '%'", "digits BETWEEN 1 AND 20", "digits NOT BETWEEN 1 AND 2"]);
}

#[test]
fn untyped_text_takes_the_type_it_is_compared_with() {
    all(Some(true), &["dest = '1'", "dest = 1", "1.0 = dest", "days >= 10", "days = n", "days > rate", "rate*2 = 5"]);
    all(Some(true), &["flag", "flag = TRUE", "flag = 'True'", "dest IN ('2', '1', '0')", "days LIKE '0%'"]);
    all(Some(false), &["days = '10'", "days = digits", "word > 1", "dest = TRUE"]);
}

#[test]
fn headers_have_their_jms_names() {
    let mut message = message(Value::null());
    all(Some(true), &["JMSPriority = 4", "JMSExpiration = 0", "NOT JMSRedelivered", "JMSTimestamp = 5000"]);
    all(
        Some(true),
        &["JMSType IS NULL", "JMSDeliveryMode = 'PERSISTENT'", &format!("JMSMessageID = '{}'", message.id)],
    );
    message.expires_at = Some(message.timestamp.plus(Span::from_secs(1)));
    message.delivery_count = 2;
    let fields = &mut message.fields;
    [fields.correlation_id, fields.kind, fields.group, fields.sender] = ["c", "t", "g", "u"].map(|s| Some(s.into()));
    (fields.priority, fields.reply_to) = (Some(9), "r".parse().ok());
    all_on(&message, Some(true), &["JMSCorrelationID = 'c'", "JMSType = 't'", "JMSXGroupID = 'g'", "JMSXUserID = 'u'"]);
    all_on(&message, Some(true), &["JMSPriority = 9", "JMSExpiration = 6000", "JMSReplyTo = '/queue/r'"]);
    all_on(&message, Some(true), &["JMSRedelivered", "JMSXDeliveryCount = 2"]);
}

#[test]
fn like_counts_characters_and_honours_its_escape() {
    all(Some(true), &["größe LIKE 'gro_'", r"name LIKE '%\_50\%' ESCAPE '\'", "'a!' LIKE 'a!!' ESCAPE '!'"]);
    all(Some(false), &["name LIKE 'o%'", "name LIKE 'O.*'", "'ab' LIKE 'a!_' ESCAPE '!'", "name NOT LIKE 'O''%'"]);
}

#[test]
fn like_agrees_with_its_definition_on_all_short_patterns() {
    fn defined(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => text.is_empty(),
            [b'%', rest @ ..] => (0..=text.len()).any(|skip| defined(rest, &text[skip..])),
            [first, rest @ ..] => {
                text.first().is_some_and(|c| c == first || *first == b'_') && defined(rest, &text[1..])
            }
        }
    }
    fn words(alphabet: &str, length: usize) -> Vec<String> {
        let shorter = if length == 0 { Vec::new() } else { words(alphabet, length - 1) };
        let longer = shorter.iter().flat_map(|word| alphabet.chars().map(move |c| format!("{word}{c}")));
        longer.chain([String::new()]).collect()
    }
    let texts = words("ab", 5);
    for source in words("ab_%", 5) {
        for text in &texts {
            assert_eq!(
                Wildcards::LIKE.matches(&source, text),
                defined(source.as_bytes(), text.as_bytes()),
                "{text} LIKE {source}"
            );
        }
    }
}

#[test]
fn like_with_many_wildcards_finishes() {
    all(Some(false), &[&format!("'{}' LIKE '{}b'", "a".repeat(10_000), "%a".repeat(200))]);
}

#[test]
fn a_bad_selector_is_refused_with_its_position() {
    for (text, position, expected, found) in [
        ("größe = ", 9, "a property name", "the end"),
        ("a = 'it''s", 5, "closing quote", "`'it''s`"),
        ("a = \"x\"", 5, "single quotes", "`\"`"),
        ("a + 1 != 2", 7, "`<>`", "`!=`"),
        ("a == 2", 3, "`=`", "`==`"),
        ("a = NULL", 5, "IS NULL", "`NULL`"),
        ("a = 1 b", 7, "an operator or the end", "`b`"),
        ("(a = 1", 7, "`)`", "the end"),
        ("a + 1", 1, "a condition", "`a + 1`"),
        ("a AND 'b'", 7, "a condition", "`'b'`"),
        ("a > 'b'", 5, "a number", "`'b'`"),
        ("TRUE + 1 = 2", 1, "a number", "`TRUE`"),
        ("1 NOT LIKE 'a'", 1, "a string", "`1`"),
        ("a NOT 1", 7, "`BETWEEN`, `IN` or `LIKE`", "`1`"),
        ("a BETWEEN 1 OR 2", 13, "`AND`", "`OR`"),
        ("a IN ()", 7, "a string", "`)`"),
        ("a IN (1)", 7, "a string", "`1`"),
        ("a LIKE 'b' ESCAPE '!!'", 19, "one escape character", "`'!!'`"),
        ("a LIKE 'b!' ESCAPE '!'", 8, "does not end with", "`'b!'`"),
        ("a = 09", 5, "64-bit number", "`09`"),
        ("a = 1e999", 5, "64-bit number", "`1e999`"),
        ("a = 9223372036854775808", 5, "64-bit number", "`9223372036854775808`"),
    ] {
        let error = Selector::parse(text).expect_err(text);
        assert_eq!((error.position, error.found.as_str()), (position, found), "{text}");
        assert!(error.expected.contains(expected), "{text}: {error}");
    }
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [("(", ")"), ("NOT ", ""), ("(x OR TRUE AND TRUE = ", ")")] {
        let nested = |depth| format!("{}urgent{}", open.repeat(depth), close.repeat(depth));
        all(Some(true), &[&nested(nesting::DEFAULT)]);
        assert!(Selector::parse(&nested(nesting::DEFAULT + 1)).expect_err(open).expected.contains("128 levels"));
    }
    assert!(Selector::parse(&"-".repeat(100_000)).expect_err("signs").expected.contains("128 levels"));
}

#[test]
fn long_chains_are_not_nesting() {
    let chain = |term: &str, last: &str| term.repeat(20_000) + last;
    all(Some(true), &[&chain("(n = 1) OR ", "n = 10"), &chain("urgent AND ", "TRUE"), &chain("1 + ", "0 = 20000")]);
    assert!(Selector::parse(&" ".repeat(2 << 20)).expect_err("too long").expected.contains("bytes"));
}

#[test]
fn every_short_run_of_tokens_is_evaluated_or_refused_at_a_place_in_it() {
    let tokens =
        ["n", "é", "'", "'a'", "0", "0x", ".", "e", "-", "/", "<", "=", "(", ")", " NOT ", " IN ", " LIKE ", "€"];
    let message = message(Value::null());
    for number in 0..tokens.len().pow(4) {
        let text: String = (0..4).map(|place| tokens[number / tokens.len().pow(place) % tokens.len()]).collect();
        match Selector::parse(&text) {
            Ok(selector) => {
                assert_eq!(selector.matches(&message), verdict(&format!("({text})"), &message) == Some(true))
            }
            Err(error) => assert!((1..=text.chars().count() + 1).contains(&error.position), "{text}"),
        }
    }
}

#[test]
fn xpath_reads_a_body_that_is_xml_whatever_its_content_type() {
    for content_type in [XML, TEXT, BYTES] {
        let order = message(Value::from_body(content_type, "<order region='eu'><item>3</item><item>4</item></order>"));
        all_on(&order, Some(true), &["XPATH '/order[@region=''eu'']'", "xpath 'sum(//item) = 7' AND n = 10"]);
        all_on(&order, Some(false), &["XPATH '/invoice'", "XPATH 'count(//part)'", "JQ '.region'"]);
    }
    let namespaced = message(Value::from_body(XML, "<order xmlns='urn:shop'/>"));
    all_on(&namespaced, Some(true), &["XPATH '/*[local-name()=\"order\"]' AND NOT XPATH '/order'"]);
}

#[test]
fn jq_reads_a_body_that_is_json_whatever_its_content_type() {
    for content_type in [JSON, TEXT, BYTES] {
        let order = message(Value::from_body(content_type, r#" {"total": 0, "paid": false, "items": [3, 4]}"#));
        all_on(
            &order,
            Some(true),
            &["JQ '.total'", "jq 'any(.items[]; . > 3)' AND urgent", "XPATH '/a' OR JQ '.items'"],
        );
        all_on(&order, Some(false), &["JQ '.paid'", "JQ '.absent'", "JQ '.total.x'", "JQ '.items[]'", "JQ 'empty'"]);
    }
    all_on(&message(Value::from_body(TEXT, "[warn] disk")), Some(true), &["JQ 'endswith(\"disk\")'"]);
}

#[test]
fn a_body_that_cannot_be_read_is_false() {
    all_on(&message(Value::from_body(JSON, "{")), Some(false), &["JQ 'true'", "XPATH 'true()'"]);
    all_on(&message(Value::from_body(TEXT, "[".repeat(100_000))), Some(false), &["JQ '.total'"]);
}

#[test]
fn only_xpath_and_jq_conditions_read_the_body() {
    for (text, expected) in [("", false), ("jq = 'a' OR xpath", false), ("a OR NOT JQ '.'", true), ("XPATH '/'", true)]
    {
        assert_eq!(Selector::parse(text).expect(text).reads_body(), expected, "{text}");
    }
}

#[test]
fn a_bad_body_condition_is_refused_with_its_position_in_the_selector() {
    for (text, position, cause) in [
        ("a AND XPATH '''é'' = ]'", 22, "valid XPath"),
        ("JQ '\"é\" | nonesuch'", 11, "nonesuch"),
        ("XPATH '$order'", 8, "$order is not defined"),
        ("JQ '$order'", 5, "$order is not defined"),
        (&"JQ '.a' OR ".repeat(65), 64 * 11 + 4, "at most 64"),
    ] {
        let error = Selector::parse(text).expect_err(text);
        assert!(error.position == position && error.to_string().contains(cause), "{text}: {error}");
    }
}
