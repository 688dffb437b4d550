//! The stack bears the deepest nesting that the setting allows, also where one kind lies inside another.
//!
//! These run in a debug build, whose frames are the largest. Whatever is deeper, however much, is refused.

use baton_interpreter::Status;
use baton_model::{Value, nesting::CEILING, value::JSON};
use baton_xml::Document;

use crate::{documents, guarded, processes, queries, texts};

pub fn nest(open: &str, middle: &str, close: &str, levels: usize) -> String {
    format!("{}{middle}{}", open.repeat(levels), close.repeat(levels))
}

fn holds(name: &str, check: impl FnOnce() -> bool + Send + 'static) {
    assert_eq!(guarded(name, check), Ok(true), "{name}");
}

fn reads_up_to_the_ceiling(read: fn(&[u8]) -> bool, shapes: &[[&str; 3]]) {
    for [open, middle, close] in shapes {
        for (levels, is_read) in [(CEILING, true), (CEILING + 1, false), (100_000, false)] {
            let text = nest(open, middle, close, levels);
            holds(&format!("{open} {levels} times"), move || read(text.as_bytes()) == is_read);
        }
    }
}

pub fn stylesheet(content: &str) -> String {
    format!(r#"<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">{content}</stylesheet>"#)
}

#[test]
fn documents_and_expressions() {
    reads_up_to_the_ceiling(
        |input| Document::parse(input).is_ok_and(|it| it.to_xml().len() > CEILING),
        &[["<a>", "", "</a>"]],
    );
    reads_up_to_the_ceiling(|input| Value::from_body(JSON, input.to_vec()).json().is_ok(), &[["{\"a\":", "1", "}"]]);
    reads_up_to_the_ceiling(
        documents::evaluate,
        &[["(", "1", ")"], ["not(", "1", ")"], ["$v[", "1", "]"], ["-", "1", ""]],
    );
    reads_up_to_the_ceiling(texts::select, &[["NOT ", "TRUE", ""], ["(x OR TRUE AND TRUE = ", "TRUE", ")"]]);
    reads_up_to_the_ceiling(texts::run_jq, &[["[", "1", "]"], ["{a: ", "1", "}"]]);
    let inner = format!("XPATH '{}'", nest("*[", "1", "]", CEILING));
    holds("a path in a selector", move || texts::select(nest("(", &inner, ")", CEILING).as_bytes()));
}

#[test]
fn stylesheets() {
    let deep = |middle: &str| nest("self::node()[", middle, "]", CEILING - 1);
    let value = format!(r#"<value-of select="{}"/>"#, deep("1"));
    let nested = stylesheet(&format!(
        r#"<template match="/">{}</template>"#,
        nest(r#"<for-each select=".">"#, &value, "</for-each>", CEILING - 3)
    ));
    holds("instructions", move || documents::transform(nested.as_bytes()));

    let endless = stylesheet(&format!(
        r#"<template match="/" name="t"><if test="{}"><call-template name="t"/></if></template>"#,
        deep("1")
    ));
    holds("endless recursion", move || !documents::transform(endless.as_bytes()));
}

#[test]
fn queries() {
    for [open, close] in [["<a>{", "}</a>"], ["for $a in 1 return ", ""], ["try {", "} catch * {1}"], ["1[", "]"]] {
        let deep = |middle, levels| nest(open, middle, close, levels);
        let endless = format!("declare function local:f() {{ {} }}; local:f()", deep("local:f()", CEILING / 4));
        for (text, is_read) in [(deep("1", CEILING / 4), true), (deep("1", 100_000), false), (endless, false)] {
            holds(open, move || queries::evaluate(text.as_bytes()) == is_read);
        }
    }
}

#[test]
fn a_compact_process() {
    let shapes = [
        ("<scope>", "</scope>"),
        ("<flow>", "</flow>"),
        (r#"<forEach in="$in.one" variable="i">"#, "</forEach>"),
        ("<repeatUntil>", "<condition>$in</condition></repeatUntil>"),
    ];
    for (open, close) in shapes {
        let innermost = format!(
            "<scope><compensationHandler><log>$in</log></compensationHandler><log>{}</log></scope>",
            nest("[", "$in.one[0]", "]", CEILING - 1)
        );
        let source = format!(
            r#"<process name="p" xmlns="urn:baton:process"><receive operation="o" variable="in" createInstance="yes"
               schema="s.json"/>{}<validate variable="in" schema="s.json"/><wait for="1h"/></process>"#,
            nest(open, &innermost, close, CEILING - 4)
        );
        holds(open, move || {
            let schema = br##"{"additionalProperties": {"anyOf": [{"type": "array"}, {"allOf": [{"$ref": "#"}]}]}}"##;
            let process = processes::compile(&[("p.xml", source.as_bytes()), ("s.json", schema)]).unwrap();
            let body = format!(r#"{{"one": [1], "deep": {}}}"#, nest("{\"a\":", "1", "}", CEILING - 1));
            let (states, effects) = processes::live(&process, &Value::from_body(JSON, body));
            assert!(states.iter().all(|state| state.problem().is_none()));
            (effects.logs.len(), states.last().unwrap().status()) == (2, Status::Terminated)
        });
    }
}

#[test]
fn a_standard_process() {
    let copy = format!(
        r#"<assign><copy><from>{}</from><to variable="n"/></copy></assign>"#,
        nest("round(", "2", ")", CEILING)
    );
    for (open, close) in [("<scope>", "</scope>"), ("<if><condition>$n</condition>", "</if>"), ("<flow>", "</flow>")] {
        let source = processes::SHOP.replacen("<reply ", &(nest(open, &copy, close, CEILING - 5) + "<reply "), 1);
        holds(open, move || {
            processes::run_bpel(source.as_bytes(), processes::WSDL.as_bytes()).unwrap().1.replies[0].1.status == 200
        });
    }
}
