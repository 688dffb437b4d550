//! Stylesheets and schemas as files of a deployment.

use baton_model::{StandardFault, Value, process::Activity, value::XML};

use super::{formulas::All, *};

const SCHEMA: &str = r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="n" type="int"/></schema>"#;
const MAIN: &str = r#"<stylesheet xmlns="http://www.w3.org/1999/XSL/Transform" version="1.0">
    <include href="parts/rules.xsl"/></stylesheet>"#;
const RULES: &str = r#"<x:stylesheet xmlns:x="http://www.w3.org/1999/XSL/Transform" version="1.0">
    <x:param name="by"/><x:template match="n"><m><x:value-of select=". * $by"/></m></x:template></x:stylesheet>"#;
const PAGE: &str = r#"<x:stylesheet xmlns:x="http://www.w3.org/1999/XSL/Transform" version="2.0">
    <x:output method="html"/><x:template match="n"><div><p><x:value-of select="., current-date() instance of xs:date"/>
    <br/></p></div></x:template></x:stylesheet>"#;

fn deploy_beside_files(activities: &str) -> Result<Deployment, Vec<Diagnostic>> {
    let process = source(activities);
    let files = [("a/p.xml", &*process), ("n.xsd", SCHEMA), ("a/main.xsl", MAIN), ("a/parts/rules.xsl", RULES)];
    let files = files.into_iter().chain([("a/page.xsl", PAGE)]);
    deploy(&Vec::from_iter(files.map(|(path, text)| (path, text.as_bytes()))))
}

/// The files that the one activity depends on, and what it does with a document once compiled from those alone.
fn run(activity: &str, document: &'static str) -> (Vec<String>, Result<Vec<Value>, baton_model::Fault>) {
    let sources = deploy_beside_files(activity).unwrap().processes.remove(0).sources;
    let last = crate::recompile(&sources, "p", &[]).unwrap().nodes.pop().unwrap();
    let Activity::Assign(assign) = last.activity else { panic!("not an assign") };
    let changes = assign.eval(&All(Value::from_body(XML, document)));
    let values = changes.map(|changes| changes.into_iter().map(|(_, value)| value).collect());
    (sources.files().map(|(path, _)| path.to_owned()).collect(), values)
}

#[test]
fn xslt_gives_an_xml_body_and_brings_its_includes() {
    let (files, values) = run(r#"<assign variable="y">$x | xslt("main.xsl"; {by: 2})</assign>"#, "<n>21</n>");
    assert_eq!(files, ["a/main.xsl", "a/p.xml", "a/parts/rules.xsl"]);
    assert_eq!(values.unwrap(), [Value::from_body(XML, "<m>42</m>")]);
}

#[test]
fn xslt_writes_what_its_output_asks_for_and_passes_on_the_tree() {
    let (_, page) = run(r#"<assign variable="y">$x | xslt("page.xsl")</assign>"#, "<n>é</n>");
    assert_eq!(page.unwrap(), [Value::from_body("text/html; charset=utf-8", "<div>\n  <p>é true<br></p>\n</div>")]);
    let (_, text) = run(r#"<assign variable="y">$x | xslt("page.xsl") | xpath("string(/)")</assign>"#, "<n>é</n>");
    assert_eq!(text.unwrap(), [Value::string("é true")]);
}

#[test]
fn xpath_uses_the_prefixes_of_its_element() {
    let (_, values) =
        run(r#"<assign variable="y" xmlns:q="urn:q">$x | xpath("/q:n")</assign>"#, "<n xmlns='urn:q'>1</n>");
    assert_eq!(values.unwrap(), [Value::string("1")]);
}

#[test]
fn validate_throws_a_fault_that_says_why() {
    let validate = r#"<validate variable="x" schema="../n.xsd"/>"#;
    assert_eq!(run(validate, "<n>1</n>"), (vec!["a/p.xml".into(), "n.xsd".into()], Ok(Vec::new())));
    for (document, cause) in [("<n>many</n>", "many"), ("<other/>", "other"), ("{}", "expected XML")] {
        let fault = run(validate, document).1.unwrap_err();
        assert_eq!((&fault.name, fault.from_engine), (&StandardFault::InvalidVariables.name(), false));
        assert!(fault.message.contains(cause), "{}", fault.message);
    }
    let named = r#"<validate variable="x" schema="../n.xsd" element="n"/>"#;
    assert!(run(named, "<n>1</n>").1.is_ok());
    assert!(run(named, "<m>1</m>").1.is_err());
}

#[test]
fn a_missing_or_wrong_file_is_a_deployment_error() {
    for (activity, cause) in [
        (r#"<validate variable="x" schema="n.xsd"/>"#, "no file `n.xsd`, seen from a/p.xml"),
        (r#"<validate variable="x" schema="main.xsl"/>"#, "a/main.xsl, line 1"),
        (r#"<log>$x | xslt("../n.xsd")</log>"#, "n.xsd, line 1"),
        (r#"<log>$x | xslt($x.file)</log>"#, "plain string"),
    ] {
        let found = deploy_beside_files(activity).unwrap_err();
        assert!(matches!(&found[..], [only] if only.line == 2 && only.message.contains(cause)), "{found:?}");
    }
}

#[test]
fn what_is_refused_in_a_new_deployment_still_loads_from_a_stored_one() {
    let process = source(
        r#"<validate variable="x" schema="v.xsd"/><log>$x | xslt("s.xsl")</log><wait until="1938843000000"/>
        <validate variable="x" schema="long.xsd"/><validate variable="x" schema="v.json"/>"#,
    );
    let schema = r#"<schema xmlns="http://www.w3.org/2001/XMLSchema">
        <simpleType name="t"><restriction base="string"><pattern value="(?i)\x41"/></restriction></simpleType></schema>"#;
    let sheet = r#"<stylesheet xmlns="http://www.w3.org/1999/XSL/Transform" version="1.0">
        <output encoding="IBM037"/></stylesheet>"#;
    let mut bundle = baton_model::bundle::Bundle::default();
    let (long, json) = (schema.replace(r"(?i)\x41", r"\c{1,20000}"), r#"{"pattern": "[xz--a]"}"#);
    for (path, text) in
        [("p.xml", &*process), ("v.xsd", schema), ("s.xsl", sheet), ("long.xsd", &long), ("v.json", json)]
    {
        bundle.insert(path, bytes::Bytes::from(text.to_owned())).unwrap();
    }
    assert_eq!(crate::compile(&bundle, &[]).unwrap_err().len(), 5);
    assert!(crate::recompile(&bundle, "p", &[]).is_ok());
}

#[test]
fn a_stylesheet_that_calculates_in_binary_draws_a_warning_at_its_place() {
    let process = source(r#"<assign variable="y">$x | xslt("rules.xsl")</assign>"#);
    let rules = RULES.replace("1.0", "2.0");
    let warnings = deploy(&[("p.xml", process.as_bytes()), ("rules.xsl", rules.as_bytes())]).unwrap().warnings;
    let found = Vec::from_iter(warnings.iter().filter(|it| it.file == "rules.xsl").map(|it| (it.line, it.code)));
    assert_eq!(found, [(2, "untypedNumber")]);
}
