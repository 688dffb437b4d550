use baton_xml::xpath::Dialect::{XPath1, XPath2, XPath2Compatible};
use baton_xml::xpath::{Dialect, EvalError, Host, Origin, SimpleStep, Value, Variables, XPath};
use baton_xml::{Document, Node, QName, nesting};
use chrono::{DateTime, Utc};

const ORDER: &str = r#"<o:order xmlns:o="urn:o" due="2030-01-31" rush="false">
    <item price="9">pen</item><item price="10">ink</item><item price="2.5">pen</item></o:order>"#;

struct Process;

impl Host for Process {
    fn variable(&mut self, name: &QName) -> Result<Value, EvalError> {
        match &*name.local {
            "in.part" => Ok(Document::parse_str(ORDER).expect("it is XML").root_element().into()),
            "unset" => Err(EvalError::Invalid("uninitialized".into())),
            _ => Variables::new().variable(name),
        }
    }

    fn call(&mut self, name: &QName, arguments: Vec<Value>, context: Option<&Node>) -> Result<Value, EvalError> {
        if name.is("urn:o", "twice") {
            Ok(arguments[0].string().repeat(2).into())
        } else {
            Variables::new().call(name, arguments, context)
        }
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(1_900_000_000, 0)
    }
}

fn compile(text: &str, dialect: Dialect) -> Result<XPath, String> {
    XPath::compile(text, dialect, &|prefix| (prefix == "o").then_some("urn:o")).map_err(|error| error.to_string())
}

fn evaluate(text: &str, dialect: Dialect) -> Result<Value, EvalError> {
    compile(text, dialect).expect(text).evaluate(None, &mut Process)
}

fn check(dialect: Dialect, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let items = evaluate(text, dialect).expect(text).into_items();
        assert_eq!(items.iter().map(Value::string).collect::<Vec<_>>().join(" "), *expected, "{text}");
    }
}

#[test]
fn version_1_converts_as_the_standard_says() {
    check(
        XPath1,
        &[
            ("o:twice($in.part/item[last()])", "penpen"),
            ("count($in.part/item | $in.part/item)", "6"),
            ("$in.part/@rush = false()", "false"),
            ("1 div 3", "0.3333333333333333"),
            ("1000000 * 1000000 * 1000000 * 1000", "1000000000000000000000"),
            ("concat(1 div 0, -1 div 0, 0 div 0, -0, 1 div round(-0.2))", "Infinity-InfinityNaN0-Infinity"),
            ("concat(number('1e3'), number('+1'), number(' -.5 '), number('inf'))", "NaNNaN-0.5NaN"),
            ("concat(substring('12345', 1.5, 2.6), substring('12345', -1 div 0, 1 div 0))", "234"),
            ("'10' < '9'", "false"),
            ("count($in.part/namespace::*)", "2"),
            ("count($in.part/@due/following::item)", "3"),
        ],
    );
}

#[test]
fn version_2_has_sequences_conditions_and_types() {
    check(
        XPath2,
        &[
            ("for $i in 1 to 2, $j in ('a', 'b') return concat($i, $j)", "1a 1b 2a 2b"),
            ("if ($in.part/@rush = false()) then 'it''s (: not :) slow' else 1 (: a (: b :) :)", "it's (: not :) slow"),
            ("some $i in $in.part/item satisfies $i/@price > 9, every $i in () satisfies false()", "true true"),
            ("(1 to 9)[. mod 4 = 0], -7 idiv 2, 1e2, () + 1", "4 8 -3 100"),
            ("$in.part/item/upper-case(.), distinct-values($in.part/*:item)", "PEN INK PEN pen ink"),
            ("for $o in $in.part return ($o/item except $o/item[1], $o/item[1] << $o/item[2])", "ink pen true"),
            ("$in.part/item[1]/@price < $in.part/item[2]/@price, '10' < '9'", "false true"),
            ("'12' cast as xs:int + 1, '1.5' castable as xs:integer, 300 castable as xs:byte", "13 false false"),
            (
                "1 instance of xs:integer, (1, 'a') instance of xs:string+, $in.part instance of element()",
                "true false true",
            ),
            (
                "min($in.part//@price), max(('a', 'b')), avg((1, 2)), sum(()), round-half-to-even(2.675, 2)",
                "2.5 b 1.5 0 2.68",
            ),
            (
                "insert-before(remove(reverse(1 to 3), 1), 2, 'x'), index-of((5, 6, 5), 5), subsequence(1 to 5, 4)",
                "2 x 1 1 3 4 5",
            ),
            (
                "deep-equal($in.part, $in.part), fn:string-join(('a', 'b'), '-'), encode-for-uri('é /')",
                "true a-b %C3%A9%20%2F",
            ),
            (
                r"replace('a1b22', '(\d+)', '[$1x\$]'), tokenize('a, b', ',\s*'), matches('E', '[a-z-[e]]', 'i')",
                "a[1x$]b[22x$] a b false",
            ),
            (
                r"replace('aΩ&', '[\p{IsGreek}&&]', '_'), matches('a', '\p{Lu}', 'i'), matches('a b', '^a [ ] b$', 'x')",
                "a__ false true",
            ),
        ],
    );
}

#[test]
fn version_2_calculates_with_decimals_exactly() {
    check(
        XPath2Compatible,
        &[
            ("xs:decimal('1.10') * 3, 0.1 + 0.2, 0.3 - 0.1 = 0.2, -1.10 * 3, 1.1 mod 0.1", "3.3 0.3 true -3.3 0"),
            ("1 div 3, 0.3 idiv 0.1, 1 idiv 1e-1, 7.5 div 2.5", "0.3333333333333333333333333333 3 10 3"),
            ("1.1 * count($in.part/item), 1.1 * string-length('abc'), (1 to 3)[last()] * 1.1", "3.3 3.3 3.3"),
            ("'1.10' * 3, $in.part/item[1]/@price * 0.07, sum(($in.part//@price, 0.1, 0.2))", "3.3 0.63 21.8"),
            ("avg((0.1, 0.2)), max((0.1, 0.3)) * 3, day-from-date(xs:date('2030-01-03')) * 1.1", "0.15 0.9 3.3"),
            ("round(2.5), round(-2.5), round(-0.2), floor(-0.1), ceiling(0.1), abs(-1.10) * 3", "3 -2 0 -1 1 3.3"),
            ("round-half-to-even(2.665, 2), round-half-to-even(250, -2), round-half-to-even(9, -99)", "2.66 200 0"),
            ("xs:long('9007199254740993') + 2, 9007199254740993 = 9007199254740992", "9007199254740995 false"),
            ("xs:decimal(' +.50 '), xs:decimal('5.'), xs:decimal(1e-1) * 3, xs:integer(-2.9)", "0.5 5 0.3 -2"),
            ("1.5 instance of xs:decimal, 1.5 instance of xs:double, '1e3' castable as xs:decimal", "true false false"),
            ("distinct-values((1, 1.0, 1e0)), deep-equal(1, 1e0), boolean(0.0), (5, 6)[2.0]", "1 true false 6"),
            ("1.1e0 * 3, number('1.1') * 3", "3.3000000000000003 3.3000000000000003"),
            ("1 div 0e0, $in.part/item[1]/@price div 0", "Infinity Infinity"),
        ],
    );
    check(XPath1, &[("1.10 * 3", "3.3000000000000003"), ("'1.10' * count($in.part/item)", "3.3000000000000003")]);
    check(XPath2, &[(&format!("xs:decimal('{0}1.5{0}')", "0".repeat(100_000)), "1.5")]);
    let large = "9".repeat(28);
    for (text, cause) in [
        ("1 div 0".to_owned(), "divided by zero"),
        (format!("{large} * 10"), "28 digits"),
        (format!("xs:decimal('{large}9')"), "28 digits"),
    ] {
        assert!(matches!(evaluate(&text, XPath2), Err(error) if error.to_string().contains(cause)), "{text}");
    }
    assert!(compile(&format!("{large}9"), XPath2).unwrap_err().contains("28 digits"));
}

#[test]
fn version_2_calculates_with_dates_and_durations() {
    check(
        XPath2,
        &[
            ("current-dateTime() + xs:dayTimeDuration('PT90M')", "2030-03-17T19:16:40Z"),
            ("xs:date($in.part/@due) + xs:yearMonthDuration('P1M')", "2030-02-28"),
            ("current-date() - xs:date($in.part/@due), $in.part/@due < current-date()", "P45D true"),
            ("xs:dayTimeDuration('PT1H') * 1.5, xs:dayTimeDuration('P1D') div xs:dayTimeDuration('PT6H')", "PT1H30M 4"),
            (
                "xs:time('23:00:00') + xs:dayTimeDuration('PT2H'), seconds-from-duration(xs:duration('PT61.5S'))",
                "01:00:00 1.5",
            ),
            (
                "adjust-dateTime-to-timezone(xs:dateTime('2030-01-01T00:00:00Z'), xs:dayTimeDuration('-PT5H'))",
                "2029-12-31T19:00:00-05:00",
            ),
        ],
    );
}

/// Each is an error in the standard.
#[test]
fn compatibility_mode_converts_as_version_1_does() {
    for (text, converted, code) in [
        ("'2' + 1", "3", "XPTY0004"),
        ("$in.part//@price + 1", "10", "XPTY0004"),
        ("$in.part/item[1] + 1", "NaN", "FORG0001"),
        ("upper-case($in.part/item)", "PEN", "XPTY0004"),
        ("name($in.part/*)", "item", "XPTY0004"),
        ("string-length(12.50)", "4", "XPTY0004"),
        ("substring('abc', '2')", "bc", "XPTY0004"),
        ("round('2.5')", "3", "XPTY0004"),
        ("'1' = 1", "true", "XPTY0004"),
        ("$in.part/item[1]/@price gt 1", "true", "XPTY0004"),
        ("'x' = true()", "true", "XPTY0004"),
        ("xs:date($in.part/@due) = '2030-01-31'", "true", "XPTY0004"),
    ] {
        check(XPath2Compatible, &[(text, converted)]);
        assert_eq!(code_of(text, XPath2), code, "{text}");
    }
    let prices = "$in.part/item[1]/@price < $in.part/item[2]/@price, $in.part/item[1]/@price * 0.07";
    check(XPath2Compatible, &[(prices, "true 0.63")]);
    check(XPath2, &[(prices, "false 0.6300000000000001")]);
    check(XPath2Compatible, &[(&prices.replace('<', "lt"), "true 0.63")]);
}

fn code_of(text: &str, dialect: Dialect) -> String {
    evaluate(text, dialect).expect_err(text).code().expect(text).local.to_string()
}

#[test]
fn what_compatibility_mode_does_not_allow_fails_with_its_code() {
    for (text, code) in [
        ("1 idiv 0", "FOAR0001"),
        ("xs:long('9223372036854775808')", "FORG0001"),
        ("xs:date('soon')", "FORG0001"),
        ("'a'/b", "XPTY0019"),
        ("(1, 2) eq 1", "XPTY0004"),
        ("current-date() - $in.part/@due", "XPTY0004"),
        ("current-date() + 'P1D'", "XPTY0004"),
        ("current-date() > '2030-01-01'", "XPTY0004"),
        ("day-from-date('2030-01-03')", "XPTY0004"),
        ("if (1, 2) then 1 else 2", "FORG0006"),
        ("a", "XPDY0002"),
    ] {
        assert_eq!(code_of(text, XPath2Compatible), code, "{text}");
    }
}

#[test]
fn failures_can_be_told_apart() {
    assert_eq!(evaluate("1 + $unset/a", XPath1), Err(EvalError::Invalid("uninitialized".into())));
    assert_eq!(evaluate("true() or $unset", XPath1), Ok(true.into()));
    assert_eq!(evaluate("a/b", XPath1), Err(EvalError::NoContext));
    assert!(matches!(evaluate("$other", XPath1), Err(EvalError::UnknownVariable(_))));
    assert!(matches!(evaluate("o:other()", XPath1), Err(EvalError::UnknownFunction(_))));
    let unconverted = EvalError::Invalid("expected a node-set but found the string `a`".into());
    assert_eq!(evaluate("'a'/b", XPath1), Err(unconverted));
}

#[test]
fn syntax_errors_name_the_cause_and_its_place() {
    for (text, dialect, expected) in [
        ("'é' + ", XPath1, "expected an expression but the expression ends (at character 7"),
        ("a/x:b", XPath1, "the prefix `x` is not declared"),
        ("1 eq 1", XPath1, "`eq` is part of XPath 2.0"),
        ("ends-with(a, b)", XPath1, "ends-with() is part of XPath 2.0"),
        ("unparsed-text('a')", XPath2, "XPST0017: the function unparsed-text() is not supported"),
        ("1 < 2 = true()", XPath2Compatible, "add parentheses"),
        ("let $a := 1 return $a", XPath2, "XPST0003"),
        ("concat(1)", XPath1, "takes 2 or more arguments"),
        ("matches(., '(a')", XPath2, "FORX0002"),
    ] {
        let error = compile(text, dialect).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_expression_that_is_already_deployed_still_loads() {
    for (text, expected) in [("1 < 2 = 3 > 2", "true"), ("10div 5", "2"), ("count($in.part/element(*:item))", "3")] {
        assert!(compile(text, XPath2Compatible).is_err(), "{text}");
        nesting::lifted(|| check(XPath2Compatible, &[(text, expected)]));
    }
}

#[test]
fn nesting_and_work_are_bounded() {
    for (open, close) in [("(", ")"), ("not(", ")"), ("-", ""), ("$in.part[", "]")] {
        let nest = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert!(evaluate(&nest(128), XPath2).is_ok());
        assert!(compile(&nest(129), XPath2).unwrap_err().contains("nests more than 128"));
    }
    assert_eq!(evaluate(&["1"; 5000].join("+"), XPath1), Ok(5000.0.into()));
    let doubling: String = (0..60).map(|_| "for $s in concat($s, $s) return ").collect();
    for text in [
        "1 to 9000000000000",
        "sum(1 to 9000000000000)",
        "(1 to 9000000000000, 1)[last()]",
        &format!("for $s in 'text' return {doubling} $s"),
    ] {
        assert!(matches!(evaluate(text, XPath2), Err(EvalError::Limit(..))));
    }
}

#[test]
fn an_expression_can_be_inspected() {
    let name = |local: &str| QName::new("", local);
    let xpath = compile("for $i in $a.b[c = $d] return o:f('x', $i, $d)", XPath2).unwrap();
    assert_eq!(xpath.variables(), [&name("a.b"), &name("d")]);
    assert_eq!(xpath.calls()[0].arguments, [Some("x"), None, None]);
    assert!(!xpath.uses_context() && xpath.leading_variable().is_none());
    assert!(compile("$a + string-length()", XPath1).unwrap().uses_context());
    assert_eq!(compile("$a[1]//b", XPath1).unwrap().leading_variable(), Some(&name("a")));
    let path = compile("$a/b[2]/@c", XPath1).unwrap().simple_path().unwrap();
    assert_eq!(path.origin, Origin::Variable(name("a")));
    assert_eq!(path.steps, [SimpleStep::Element(name("b"), Some(2)), SimpleStep::Attribute(name("c"))]);
}
