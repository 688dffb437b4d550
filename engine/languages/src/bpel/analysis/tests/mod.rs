//! A small shop, as a WSDL file and a process, that each test breaks in one way.

mod files;
mod rules;

use std::collections::BTreeSet;

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostic, Diagnostics, Severity},
    wsdl::Definitions,
};
use baton_xml::Document;

use crate::bpel::{document::ProcessDocument, imports::Importer};

const WSDL: &str = r#"<definitions targetNamespace="urn:shop" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:s="urn:shop"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype"
    xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop">
  <types><x:schema targetNamespace="urn:shop">
    <x:element name="order" type="x:string"/><x:element name="rush" substitutionGroup="s:order"/>
    <x:complexType name="Basket"/>
  </x:schema></types>
  <message name="Order"><part name="body" element="s:order"/></message>
  <message name="Receipt"><part name="net" type="x:int"/><part name="tax" type="x:int"/></message>
  <message name="Nothing"/>
  <portType name="Shop">
    <operation name="place"><input message="s:Order"/></operation>
    <operation name="ping"><input message="s:Nothing"/></operation>
    <operation name="pay"><input message="s:Order"/><output message="s:Receipt"/><fault name="no" message="s:Order"/></operation>
  </portType>
  <l:partnerLinkType name="Trade"><l:role name="seller" portType="s:Shop"/></l:partnerLinkType>
  <v:property name="id" type="x:string"/><v:property name="basket" type="s:Basket"/>
  <v:propertyAlias propertyName="s:id" messageType="s:Order" part="body"/>
  <!--more-->
</definitions>"#;

const PROCESS: &str = r#"<process name="Shop" targetNamespace="urn:p" xmlns:s="urn:shop" xmlns:e="urn:vendor"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable" xmlns:x="http://www.w3.org/2001/XMLSchema"
    xmlns:b="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import namespace="urn:shop" location="shop.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks>
    <partnerLink name="in" partnerLinkType="s:Trade" myRole="seller"/>
    <partnerLink name="out" partnerLinkType="s:Trade" partnerRole="seller"/>
  </partnerLinks>
  <messageExchanges><messageExchange name="m"/></messageExchanges>
  <variables>
    <variable name="o" messageType="s:Order"/><variable name="r" messageType="s:Receipt"/>
    <variable name="n" type="x:int"/><variable name="plain" element="s:order"/><variable name="rush" element="s:rush"/>
  </variables>
  <correlationSets><correlationSet name="c" properties="s:id"/></correlationSets>
  <sequence><receive partnerLink="in" operation="place" variable="o" createInstance="yes"/>
<!--more-->
  </sequence>
</process>"#;

const MORE: &str = "<!--more-->";

/// Analyses the first file.
fn analyse(files: &[(&str, &str)]) -> (Definitions, Vec<Diagnostic>) {
    let mut bundle = Bundle::default();
    for (path, text) in files {
        bundle.insert(path, text.to_string()).unwrap();
    }
    let process = ProcessDocument::new(
        files[0].0,
        Document::parse_str(files[0].1).unwrap().root_element(),
        &crate::bpel::dialect::Standard,
    )
    .unwrap();
    let mut diagnostics = Diagnostics::default();
    let definitions = Importer::new(&bundle).definitions(&process, &mut diagnostics);
    super::check(&process, &definitions, &mut diagnostics);
    (definitions, diagnostics.into_sorted())
}

fn diagnose(process: &str, wsdl: &str) -> Vec<Diagnostic> {
    analyse(&[("shop.bpel", process), ("shop.wsdl", wsdl)]).1
}

/// What is found when these activities follow the start activity.
fn after_start(activities: &str) -> Vec<Diagnostic> {
    diagnose(&PROCESS.replace(MORE, activities), WSDL)
}

/// The distinct codes in order, with those of warnings in brackets.
fn codes(found: &[Diagnostic]) -> String {
    let code =
        |it: &Diagnostic| if it.severity == Severity::Error { it.code.to_owned() } else { format!("({})", it.code) };
    Vec::from_iter(found.iter().map(code).collect::<BTreeSet<_>>()).join(" ")
}

#[test]
fn every_error_is_reported_with_its_place_and_a_likely_spelling() {
    let found = after_start("<recieve/>\n  <throw faultNme='s:no'/>\n<validate variables='plan'/>");
    let found: Vec<_> = found.iter().map(|it| (it.line, it.column, it.message.as_str())).collect();
    assert_eq!(
        found,
        [
            (16, 1, "<sequence> has no element <recieve>; did you mean `receive`?"),
            (17, 3, "<throw> needs the attribute `faultName`; add it"),
            (17, 3, "<throw> has no attribute `faultNme`; did you mean `faultName`?"),
            (18, 1, "the variable `plan` is not declared here; did you mean `plain`?"),
        ]
    );
}

#[test]
fn a_long_chain_of_links_is_checked_without_recursion() {
    let count = 5000;
    let links: String = (0..count).map(|n| format!("<link name='l{n}'/>\n")).collect();
    let step = |n| {
        let next = (n + 1) % count;
        format!(
            "<empty><targets><target linkName='l{n}'/></targets><sources><source linkName='l{next}'/></sources></empty>"
        )
    };
    let found =
        after_start(&format!("<flow><links>{links}</links>{}</flow>", (0..count).map(step).collect::<String>()));
    assert_eq!(codes(&found), "SA00072 tooManyDiagnostics");
    assert_eq!(found.len(), 1001);
}
