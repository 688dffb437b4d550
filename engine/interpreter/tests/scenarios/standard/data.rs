//! Variables, expressions and every form of `copy`.

use super::*;

fn outcome(activities: &str) -> String {
    run(activities, &[]).outcome()
}

#[test]
fn each_form_of_from_reads_its_value() {
    for (from, expected) in [
        (r#"<from variable="m"/>"#, "42"),
        (r#"<from variable="order" part="body"><query>s:item[2]</query></from>"#, "jam"),
        (r#"<from variable="order" part="body"><query>/s:order/@currency</query></from>"#, "EUR"),
        (r#"<from variable="order" property="s:id"/>"#, "007"),
        ("<from>b:getVariableProperty('order', 's:id')</from>", "7"),
        ("<from>count($order.body/s:item) + $m</from>", "44"),
        ("<from><literal> a &amp; b </literal></from>", " a & b "),
        (
            r#"<from expressionLanguage="urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0">
                 string-join(for $i in $order.body/s:item return upper-case($i), '+')</from>"#,
            "TEA+JAM",
        ),
        (r#"<from expressionLanguage="urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0">$m * 1.1</from>"#, "46.2"),
        ("<from>$order.body/s:item</from>", "!selectionFailure"),
        ("<from>$order.body/s:note</from>", "!selectionFailure"),
        ("<from>$n + 1</from>", "!uninitializedVariable"),
        (r#"<from variable="order"/>"#, "!mismatchedAssignmentFailure"),
        ("<from>count(1)</from>", "!subLanguageExecutionFault"),
    ] {
        let copy = format!(r#"<assign><copy>{from}<to variable="answer" part="body"/></copy></assign>"#);
        assert_eq!(outcome(&copy), expected, "{from}");
    }
}

#[test]
fn simple_variables_have_the_xpath_type_of_their_schema_type() {
    let set = assign("'0'", "$flag") + &assign("' 007 '", "$n") + &assign("'10.50'", "$price");
    assert_eq!(outcome(&(set + &say("concat($flag, ' ', not($flag), ' ', $n, ' ', $price)"))), "false true 7 10.50");
}

#[test]
fn xpath_2_calculates_with_a_variable_by_its_schema_type() {
    let language = r#"<from expressionLanguage="urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0">"#;
    let variables = r#"<variables><variable name="wait" type="x:duration"><from>'P2D'</from></variable></variables>"#;
    for (expression, expected) in [
        ("xs:date('2030-01-31') + $wait", "2030-02-02"),
        ("count(1 to $m) + '1'", "43"),
        ("$order.body/s:id gt 0", "true"),
    ] {
        let copy = say(expression).replace("<from>", language);
        assert_eq!(outcome(&format!("<scope>{variables}{copy}</scope>")), expected, "{expression}");
    }
}

#[test]
fn text_replaces_content_and_an_element_replaces_attributes_too() {
    let literal = r#"<literal><other xmlns="" size="big">milk</other></literal>"#;
    let changes = [
        assign("'GBP'", "$order.body/@currency"),
        assign(literal, "$order.body/s:item[1]"),
        assign("'oats'", "$order.body/s:item[2]/text()"),
        r#"<assign><copy><from>8</from><to variable="order" property="s:id"/></copy></assign>"#.into(),
    ];
    assert_eq!(
        run(&changes.concat(), &[]).stored("order").unwrap(),
        r#"<order xmlns="urn:shop" currency="GBP"><id>8</id><item size="big">milk</item><item>oats</item></order>"#
    );
}

#[test]
fn the_source_keeps_its_name_only_inside_the_substitution_group() {
    let copy = |keep: &str, element: &str| {
        let from = format!("<from><literal><s:{element}/></literal></from>");
        format!(r#"<assign><copy keepSrcElementName="{keep}">{from}<to variable="copy"/></copy></assign>"#)
    };
    let name = |keep, element| outcome(&(copy(keep, element) + &say("local-name($copy)")));
    assert_eq!([name("yes", "rush"), name("no", "rush")], ["rush", "order"]);
    assert_eq!(name("yes", "token"), "!mismatchedAssignmentFailure");
}

#[test]
fn missing_data_can_be_ignored_but_nil_has_no_text() {
    let copy =
        r#"<assign><copy ignoreMissingFromData="yes"><from>$order.body/s:note</from><to>$m</to></copy></assign>"#;
    assert_eq!(outcome(&(copy.to_owned() + &say("$m"))), "42");
    let nil = r#"<literal><s:note xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/></literal>"#;
    assert_eq!(outcome(&assign(nil, "$n")), "!selectionFailure");
    assert_eq!(outcome(&(assign(nil, "$token") + &assign("'t'", "$token") + &say("count($token/@*)"))), "0");
}

#[test]
fn a_failing_assign_changes_nothing() {
    let failing = "<assign><copy><from>1</from><to>$m</to></copy><copy><from>$n</from><to>$price</to></copy></assign>";
    let scope = format!("<scope><faultHandlers><catchAll>{}</catchAll></faultHandlers>{failing}</scope>", say("$m"));
    assert_eq!(outcome(&scope), "42");
}

#[test]
fn a_variable_begun_through_a_path_grows_in_schema_order() {
    let paths = ["s:note", "s:item[1]", "@currency", "s:id/text()", "s:item[2]"];
    let copies: String = (1..).zip(paths).map(|(n, path)| assign(&n.to_string(), &format!("$copy/{path}"))).collect();
    assert_eq!(
        run(&(copies + r#"<validate variables="copy"/>"# + &say("1")), &[]).stored("copy").unwrap(),
        r#"<order xmlns="urn:shop" currency="3"><id>4</id><item>2</item><item>5</item><note>1</note></order>"#
    );
}

#[test]
fn a_path_makes_nothing_in_a_received_value_or_against_the_schema() {
    for to in ["$order.body/s:note", "$copy/s:colour", "$copy/s:item[3]"] {
        assert_eq!(outcome(&assign("1", to)), "!selectionFailure", "{to}");
    }
}

#[test]
fn the_parts_of_a_message_are_set_one_by_one() {
    let run = run(&(assign("2", "$sum.b") + &assign("'t'", "$sum.token") + &say("$sum.b + $sum.a")), &[]);
    assert_eq!(run.outcome(), "!uninitializedVariable");
    assert_eq!(
        run.stored("sum").unwrap(),
        r#"<message><b>2</b><token><token xmlns="urn:shop">t</token></token></message>"#
    );
}

#[test]
fn validation_follows_the_schema() {
    let checked = |from, to| outcome(&(assign(from, to).replace("<assign>", r#"<assign validate="yes">"#) + &say("1")));
    assert_eq!([checked("100", "$percent"), checked("101", "$percent")], ["1", "!invalidVariables"]);
    assert_eq!([checked("$order.body", "$typed"), checked("'x'", "$order.body/s:id")], ["1", "!invalidVariables"]);
    assert_eq!(outcome(r#"<validate variables="order n"/>"#), "!uninitializedVariable");
}

#[test]
fn a_stylesheet_gets_its_source_parameters_and_includes() {
    let sheet = |content: &str| {
        format!(r#"<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">{content}</stylesheet>"#)
    };
    let main = sheet(r#"<param name="by"/><include href="rules.xsl"/>"#);
    let rules = sheet(
        r#"<template match="/*"><element name="r" namespace=""><value-of select="count(*) * $by"/></element></template>"#,
    );
    let transformed = |arguments: &str| {
        let files = [("xsl/main.xsl", &*main), ("xsl/rules.xsl", &*rules), ("broken.xsl", "<")];
        run(&say(&format!("b:doXslTransform({arguments})")), &files).outcome()
    };
    assert_eq!(transformed("'xsl/main.xsl', $order.body, 'by', $m"), "126");
    assert_eq!(transformed("'urn:sheets:main.xsl', $order.body, 'by', 1"), "3");
    assert_eq!(transformed("'xsl/main.xsl', $order.body/s:item"), "!xsltInvalidSource");
    assert_eq!(transformed("'none.xsl', $order.body"), "!xsltStylesheetNotFound");
    assert_eq!(transformed("'broken.xsl', $order.body"), "!subLanguageExecutionFault");
}

#[test]
fn a_value_of_the_wrong_kind_is_an_invalid_expression_value() {
    let rounds = |last: &str| {
        let counters = format!("<startCounterValue>1</startCounterValue><finalCounterValue>{last}</finalCounterValue>");
        let body = assign("$m + $i", "$m");
        outcome(&format!(
            r#"<forEach counterName="i" parallel="no">{counters}<scope>{body}</scope></forEach>{}"#,
            say("$m")
        ))
    };
    assert_eq!([rounds("3"), rounds("3 div 2")], ["48", "!invalidExpressionValue"]);
    assert_eq!(outcome("<wait><for>'5s'</for></wait>"), "!invalidExpressionValue");
    assert_eq!(run("<wait><until>'1970-01-02'</until></wait>", &[]).wake_at(), Some(86_400_000));
}

#[test]
fn keys_match_by_the_type_of_their_property() {
    let amend = r#"<receive partnerLink="in" operation="amend" variable="copy">
        <correlations><correlation set="id"/></correlations></receive>"#;
    let order = |id: &str| delivery("in/amend", xml(&format!(r#"<order xmlns="urn:shop"><id>{id}</id></order>"#)));
    let mut run = run(&(amend.to_owned() + &say("$copy/s:id")), &[]);
    assert!(!run.accepts(&order("70")));
    assert_eq!(run.deliver(order(" +7 ")).outcome(), " +7 ");
}
