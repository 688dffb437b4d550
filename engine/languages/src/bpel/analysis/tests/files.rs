//! How imports are found, and what is read from them.

use baton_model::wsdl::{SoapVersion, Style};
use baton_xml::QName;

use super::{MORE, PROCESS, WSDL, analyse, codes, diagnose};

fn schema(content: &str) -> String {
    format!(
        "<schema xmlns='http://www.w3.org/2001/XMLSchema' targetNamespace='urn:t' xmlns:t='urn:t'>{content}</schema>"
    )
}

fn shop_with_schema(content: &str) -> String {
    WSDL.replace("</types>", &format!("{}</types>", schema(content)))
}

#[test]
fn a_file_is_found_without_a_usable_location() {
    let import = PROCESS.lines().find(|line| line.contains("<import")).unwrap();
    for process in [
        PROCESS.replace("location=\"shop.wsdl\"", ""),
        PROCESS.replace("shop.wsdl", "http://shop.example/service?wsdl"),
        PROCESS.replace("shop.wsdl", "../../shop.wsdl"),
        PROCESS.replace(import, ""),
    ] {
        let (definitions, found) = analyse(&[("shop.bpel", &process), ("wsdl/a.wsdl", WSDL), ("b.xsd", &schema(""))]);
        assert_eq!(codes(&found), "(import)");
        assert_eq!(Vec::from_iter(definitions.files()), ["wsdl/a.wsdl"]);
    }
}

#[test]
fn port_types_that_are_both_used_may_share_the_name_of_an_operation() {
    let bank = "<definitions targetNamespace='urn:shop' xmlns='http://schemas.xmlsoap.org/wsdl/' xmlns:s='urn:shop'
        xmlns:l='http://docs.oasis-open.org/wsbpel/2.0/plnktype'>
      <portType name='Bank'><operation name='pay'><input message='s:Receipt'/></operation></portType>
      <l:partnerLinkType name='Loan'><l:role name='bank' portType='s:Bank'/></l:partnerLinkType></definitions>";
    let import = PROCESS.lines().find(|line| line.contains("<import")).unwrap();
    let idle = PROCESS.replace(import, &format!("{import}{}", import.replace("shop.wsdl", "bank.wsdl")));
    let link = "<partnerLink name='bank' partnerLinkType='s:Loan' partnerRole='bank'/></partnerLinks>";
    let found = |process: &str| codes(&analyse(&[("shop.bpel", process), ("shop.wsdl", WSDL), ("bank.wsdl", bank)]).1);
    assert_eq!(found(&idle), "SA00014");
    assert_eq!(found(&idle.replace("</partnerLinks>", link)), "");
}

#[test]
fn a_missing_or_malformed_import_is_an_error() {
    assert_eq!(codes(&analyse(&[("shop.bpel", PROCESS)]).1), "SA00010 import");
    assert_eq!(codes(&diagnose(PROCESS, "<definitions>")), "SA00010 malformedXml");
}

#[test]
fn schemas_that_include_each_other_are_read_once() {
    let wsdl = shop_with_schema("<include schemaLocation='a.xsd'/>");
    let a = schema("<include schemaLocation='b.xsd'/><element name='age' type='t:Age'/>");
    let b = schema("<include schemaLocation='a.xsd'/><simpleType name='Age'><restriction base='int'/></simpleType>");
    let (definitions, found) = analyse(&[("shop.bpel", PROCESS), ("shop.wsdl", &wsdl), ("a.xsd", &a), ("b.xsd", &b)]);
    assert_eq!(found, []);
    assert_eq!(Vec::from_iter(definitions.files()), ["a.xsd", "b.xsd", "shop.wsdl"]);
    assert_eq!(definitions.schemas.built_in_base_of_element(&QName::new("urn:t", "age")), Some("int"));
}

#[test]
fn a_repeated_schema_is_tolerated_only_if_it_is_the_same() {
    let wsdl = shop_with_schema("<include schemaLocation='a.xsd'/><element name='age' type='int'/>");
    for (content, expected) in [
        ("<element type='int' name='age'/>", "(SA00014)"),
        ("<element name='age' type='string'/>", "SA00014"),
        ("<redefine schemaLocation='a.xsd'><group name='g'/></redefine>", "SA00014"),
    ] {
        let found = analyse(&[("shop.bpel", PROCESS), ("shop.wsdl", &wsdl), ("a.xsd", &schema(content))]).1;
        assert_eq!(codes(&found), expected, "{content}");
    }
}

#[test]
fn a_soap_binding_is_read_with_its_address() {
    let service = "<binding name='B' type='s:Shop' xmlns:p='http://schemas.xmlsoap.org/wsdl/soap12/'>
        <p:binding style='rpc'/><operation name='pay'><p:operation soapAction='urn:pay'/>
          <output><p:body parts='net' namespace='urn:rpc'/><p:header message='s:Receipt' part='tax'/></output>
        </operation></binding>
      <service name='S'><port name='P' binding='s:B'>
        <address xmlns='http://schemas.xmlsoap.org/wsdl/soap12/' location='http://localhost/shop'/></port></service>";
    let (definitions, _) = analyse(&[("shop.bpel", PROCESS), ("shop.wsdl", &WSDL.replace(MORE, service))]);
    let port_type = QName::new("urn:shop", "Shop");
    let (_, port, binding) = definitions.ports_of(&port_type).next().unwrap();
    assert_eq!((port.address.as_deref(), binding.soap), (Some("http://localhost/shop"), Some(SoapVersion::V12)));
    let pay = binding.operation("pay").unwrap();
    assert_eq!((pay.style, pay.soap_action.as_deref()), (Style::Rpc, Some("urn:pay")));
    let output = pay.output.as_ref().unwrap();
    assert_eq!((output.parts.clone(), output.namespace.as_deref()), (Some(vec!["net".into()]), Some("urn:rpc")));
    assert_eq!(output.headers[0].part, "tax");
}

#[test]
fn the_draft_runs_and_other_dialects_are_named() {
    let written_in = |namespace| PROCESS.replace("http://docs.oasis-open.org/wsbpel/2.0/process/executable", namespace);
    let draft = "http://schemas.xmlsoap.org/ws/2004/03/business-process/";
    let wsdl = WSDL.replace("http://docs.oasis-open.org/wsbpel/2.0/varprop", draft).replace(
        "http://docs.oasis-open.org/wsbpel/2.0/plnktype",
        "http://schemas.xmlsoap.org/ws/2004/03/partner-link/",
    );
    let process = written_in(draft).replace(MORE, "<if><condition>$n</condition><then><exit/></then></if>");
    assert_eq!(diagnose(&process, &wsdl), []);
    for (namespace, name) in [
        ("http://schemas.xmlsoap.org/ws/2002/07/business-process/", "BPEL4WS 1.0"),
        ("http://docs.oasis-open.org/wsbpel/2.0/process/abstract", "abstract process"),
    ] {
        let found = diagnose(&written_in(namespace), WSDL);
        assert!(matches!(found.as_slice(), [only] if only.message.contains(name)), "{found:?}");
    }
}
