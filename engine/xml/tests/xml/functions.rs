//! The atomic types and the functions of XPath 2.0, and those that come from XSLT and Service Bus.

use baton_xml::effort;
use baton_xml::xquery::{Input, Options, QueryError, Source, XQuery};

fn run(text: &str) -> Result<String, QueryError> {
    let query = XQuery::compile(&Source::new("test.xq", text), &Options::default(), &mut |_| Vec::new())?;
    let input = Input { now: "2030-06-15T12:00:00Z".parse().ok(), seed: Some(7), ..Input::default() };
    Ok(query.evaluate(&input)?.iter().map(|item| item.string().into_owned()).collect::<Vec<_>>().join("|"))
}

/// Each case gives its items with `|` between them, or the code of its error.
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let found = run(text).unwrap_or_else(|error| error.code.map_or(error.message, |code| code.local.to_string()));
        assert_eq!(found, *expected, "{text}");
    }
}

#[test]
fn decimals_and_integers_stay_exact_or_fail() {
    check(&[
        ("1.10 * 3, 0.1 + 0.2, 7 div 2, -7 idiv 2, -7 mod 2", "3.3|0.3|3.5|-3|-1"),
        ("9223372036854775807 + 1, (9223372036854775807 + 1) instance of xs:integer", "9223372036854775808|true"),
        ("9999999999999999999999999999 * 10", "FOAR0002"),
        ("1 div 0", "FOAR0001"),
        ("1e0 div 0, 1e6, 0.000001e0, xs:float(0.1) + 1, -0e0", "INF|1.0E6|0.000001|1.1|-0"),
        ("round(-2.5), round-half-to-even(2.675e0, 2), round-half-to-even(1250, -2)", "-2|2.67|1200"),
    ]);
}

#[test]
fn casts_check_the_form_and_the_range() {
    check(&[
        ("xs:byte(' 127 '), xs:token(' a  b '), xs:boolean('1'), xs:integer(-2.9e0)", "127|a b|true|-2"),
        ("xs:base64Binary(xs:hexBinary('0fb7')), xs:gMonthDay(xs:date('2028-02-29Z'))", "D7c=|--02-29Z"),
        ("xs:byte(128)", "FORG0001"),
        ("xs:integer('1.0')", "FORG0001"),
        ("xs:dayTimeDuration('P1M')", "FORG0001"),
        ("xs:date('999999-01-01')", "FODT0001"),
        ("xs:date(1)", "XPTY0004"),
    ]);
}

#[test]
fn dates_and_durations_keep_nanoseconds() {
    check(&[
        ("xs:dateTime('2030-01-31T23:59:59.999999Z') + xs:dayTimeDuration('PT0.000001S')", "2030-02-01T00:00:00Z"),
        (
            "xs:date('2030-01-31') + xs:yearMonthDuration('P1M'), xs:dayTimeDuration('P100D') * 2.1e0",
            "2030-02-28|P210D",
        ),
        ("xs:date('0001-01-01') - xs:dayTimeDuration('P1D')", "-0001-12-31"),
        ("adjust-time-to-timezone(xs:time('01:00:00+02:00'))", "23:00:00Z"),
        ("xs:duration('P1M') lt xs:duration('P40D')", "XPTY0004"),
    ]);
}

#[test]
fn values_are_distinct_by_equality_and_not_by_text() {
    check(&[
        ("distinct-values((1, 1.0, 1e0, '1', <a>1</a>, 0.1, 0.1e0, number('x'), number('y')))", "1|1|0.1|NaN"),
        ("count(distinct-values((xs:time('12:00:00Z'), xs:time('13:00:00+01:00'))))", "1"),
        ("count(distinct-values(for $n in 1 to 20000 return 1000000000000000000000000 + $n))", "20000"),
        ("max((1, 2e0, 3)) instance of xs:double, min(('b', 'a')), avg((1, 2))", "true|a|1.5"),
        ("sum((1, 'a'))", "FORG0006"),
    ]);
}

#[test]
fn regular_expressions_have_back_references() {
    check(&[
        (r"replace('aa bb cd', '(\w)\1', '<$1>'), matches('Mum', '^(m)u\1$', 'i')", "<a> <b> cd|true"),
        (r"replace('abab-c', '(ab)\1+-(c)', '$2$1'), matches('ab', '^(x)?\1*(a*)*b\1$')", "cab|true"),
        (r"for $p in (',', ';') return tokenize('a,b;c', $p)", "a|b;c|a,b|c"),
        (r"matches('a', '(a\1)')", "FORX0002"),
        ("replace('a', 'x*', '')", "FORX0003"),
    ]);
}

#[test]
fn functions_that_would_take_too_long_are_stopped() {
    let many = |count| format!("fn-bea:pad-left('', {count}, 'a')");
    for text in [
        format!(r"matches({}, '^(a|aa)+\1b')", many(100)),
        format!("replace({}, '.*z|a', '')", many(100_000)),
        format!("matches({}, 'a[ab]{{9000}}c')", many(100_000)),
        "matches('a', string-join(for $n in 1 to 999 return '[ -&#x10FFFF;]', ''), 'i')".to_owned(),
        many(10_000_000_000_u64),
    ] {
        assert_eq!(effort::within(4_000_000, || run(&text).is_ok()), None, "{text}");
    }
    let linear = format!("string-length(replace({}, 'a+?', 'bc'))", many(100_000));
    assert_eq!(effort::within(4_000_000, || run(&linear).ok()), Some(Some("200000".to_owned())));
}

#[test]
fn dates_are_written_by_pictures() {
    let format = |picture| run(&format!("format-dateTime(xs:dateTime('2030-01-31T17:05:09.25+01:00'), '{picture}')"));
    for (picture, expected) in [
        ("[Y0001]-[M01]-[D01]", "2030-01-31"),
        ("[FNn], [D1o] [MNn] [Y]", "Thursday, 31st January 2030"),
        ("[D01]-[MN,*-3]-[Y01]", "31-JAN-30"),
        ("[h]:[m] [PN,*-2]", "5:05 PM"),
        ("[H01]:[m]:[s].[f001][Z]", "17:05:09.250+01:00"),
        ("[[[YI]]] [Dwo] [W]", "[MMXXX] thirty-first 5"),
    ] {
        assert_eq!(format(picture).as_deref(), Ok(expected));
    }
    check(&[("format-date(current-date(), concat('[Y', fn-bea:pad-left('1', 70000, '0'), ']'))", "XTDE1340")]);
    check(&[("format-date(current-date(), '[H]')", "XTDE1350"), ("format-date(current-date(), '[Q]')", "XTDE1340")]);
}

#[test]
fn service_bus_dates_follow_java_patterns() {
    check(&[
        (
            r#"fn-bea:dateTime-to-string-with-format("EEE d MMM yy 'at' hh:mm:ss.SSS a XXX", xs:dateTime('2030-01-31T17:05:09.25+01:00'))"#,
            "Thu 31 Jan 30 at 05:05:09.250 PM +01:00",
        ),
        (
            "fn-bea:dateTime-from-string-with-format('yyyyMMddHHmmssZ', '20300131170509-0530')",
            "2030-01-31T17:05:09-05:30",
        ),
        (
            "for $d in ('1-JUL-49', '1-july-51') return fn-bea:date-from-string-with-format('d-MMM-yy', $d)",
            "2049-07-01|1951-07-01",
        ),
        ("fn-bea:time-from-string-with-format('h:mm a', '12:07 AM')", "00:07:00"),
        ("fn-bea:date-from-string-with-format('yyyy-MM-dd', '2030-02-30')", "FORG0001"),
        ("fn-bea:date-to-string-with-format('yyyy-MM-ddT', ())", "FOFD1340"),
    ]);
}

#[test]
fn service_bus_functions_shape_text() {
    check(&[
        ("fn-bea:pad-left('42', 7, 'ab'), fn-bea:pad-right('é', 2), fn-bea:pad-left('abcd', 2)", "ababa42|é |ab"),
        ("fn-bea:trim(' a b '), fn-bea:trim-left(' a '), count(fn-bea:trim(()))", "a b|a |0"),
        ("fn-bea:format-number(0.00012345, '00.0#E00')", "12.34E-05"),
        ("fn-bea:format-number(<a>1234.5</a>, '#,##0.00')", "1,234.50"),
        ("fn-bea:format-number(12345678901234567.89, '0.00')", "12345678901234567.89"),
        ("fn-bea:serialize(fn-bea:inlinedXML('<a><b>1 &amp;lt; 2</b></a>')/b)", "<b>1 &lt; 2</b>"),
        ("fn-bea:inlinedXML('<a>')", "FODC0006"),
        ("count(distinct-values(for $n in 1 to 50 return fn-bea:uuid()))", "50"),
        (r"matches(fn-bea:uuid(), '^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$')", "true"),
    ]);
}

#[test]
fn execute_sql_is_refused_when_the_query_is_compiled() {
    let error = run("if (true()) then 1 else fn-bea:execute-sql('jdbc/shop', 'row', 'select 1')").expect_err("refused");
    assert!(error.message.contains("fn-bea:execute-sql()") && error.message.contains("<sql>"), "{error}");
}
