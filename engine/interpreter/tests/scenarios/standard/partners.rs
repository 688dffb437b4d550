//! `invoke`: what is sent, where it goes, and what an answer means.

use baton_interpreter::Status;
use baton_model::{HttpRequest, Target};

use super::*;

const ANSWER: &str = r#"<answer xmlns="urn:shop">yes</answer>"#;

fn sent(run: &Run) -> &HttpRequest {
    let Target::Http(request) = &run.effects.calls[0].call.target else { panic!("{:?}", run.effects.calls) };
    request
}

fn fault(detail: &str) -> String {
    envelope("", &format!("<e:Fault><faultcode>e:Server</faultcode><faultstring>no</faultstring>{detail}</e:Fault>"))
}

#[test]
fn a_document_goes_to_the_address_in_the_wsdl() {
    let mut run = run(INVOKE, &[PORTS]);
    let request = sent(&run);
    assert_eq!((&*request.url, &*request.headers[0].1), ("http://back.invalid/back", "\"urn:place\""));
    assert!(string(request.body.as_ref().unwrap()).contains(&format!("<soap:Body>{ORDER}</soap:Body>")));
    assert_eq!(run.answer_last(200, &envelope("", ANSWER)).outcome(), "yes");
}

#[test]
fn parts_go_into_an_rpc_wrapper_and_a_header() {
    let invoke = r#"<invoke partnerLink="out" operation="add">
        <toParts><toPart part="b" fromVariable="m"/><toPart part="a" fromVariable="n"/>
          <toPart part="token" fromVariable="token"/></toParts>
        <fromParts><fromPart part="total" toVariable="n"/></fromParts></invoke>"#;
    let ports = PORTS.1.replace("wsdl/soap/", "wsdl/soap12/");
    let mut run =
        run(&[&assign("1", "$n"), &assign("'t'", "$token"), invoke, &say("$n")].concat(), &[(PORTS.0, &ports)]);
    assert_eq!(
        sent(&run).body.as_ref().unwrap().stored(),
        Value::from_body(
            "application/soap+xml; charset=utf-8",
            "<soap:Envelope xmlns:soap=\"http://www.w3.org/2003/05/soap-envelope\">\
             <soap:Header><token xmlns=\"urn:shop\">t</token></soap:Header>\
             <soap:Body><rpc:add xmlns:rpc=\"urn:sums\"><a>1</a><b>42</b></rpc:add></soap:Body></soap:Envelope>"
        )
        .stored()
    );
    assert_eq!(run.answer_last(200, &envelope("", "<addResponse><return>43</return></addResponse>")).outcome(), "43");
}

#[test]
fn a_soap_fault_is_a_declared_one_or_is_named_after_its_detail_or_code() {
    let catches = format!(
        r#"><catch faultName="s:refused" faultVariable="f" faultMessageType="s:Refusal">{}</catch>
           <catch faultName="s:token" faultVariable="f" faultElement="s:token">{}</catch></invoke>"#,
        say("concat('declared ', $f.why)"),
        say("concat('undeclared ', $f)")
    );
    for (detail, expected) in [
        (r#"<detail><trace/><refusal xmlns="urn:shop">a</refusal></detail>"#, "declared a"),
        (r#"<detail><token xmlns="urn:shop">b</token></detail>"#, "undeclared b"),
        ("", "!Server"),
    ] {
        assert_eq!(run(&INVOKE.replace("/>", &catches), &[PORTS]).answer_last(500, &fault(detail)).outcome(), expected);
    }
}

#[test]
fn a_partner_that_is_down_is_retried_and_then_an_incident_that_catch_all_leaves_alone() {
    let mut run = run(&INVOKE.replace("/>", "><catchAll><empty/></catchAll></invoke>"), &[PORTS]);
    for delay in ["1s", "4s", "15s"] {
        run.answer_last(503, "<html/>").pass(delay);
    }
    assert_eq!((run.effects.calls.len(), run.state.status()), (4, Status::Running));
    assert_eq!(run.answer_last(503, "").state.status(), Status::Incident);
}

#[test]
fn an_answer_that_is_not_the_output_is_the_engines_fault_which_can_be_caught_by_name() {
    let invoke =
        INVOKE.replace("/>", &format!(r#"><catch faultName="baton:callFailed">{}</catch></invoke>"#, say("'odd'")));
    for body in ["", "<html/>", &envelope("", ""), &envelope("", ORDER)] {
        assert_eq!(run(&invoke, &[PORTS]).answer_last(200, body).outcome(), "odd", "{body}");
    }
}

#[test]
fn an_endpoint_reference_may_come_in_several_forms() {
    let redirected = |literal: &str| {
        let copy = format!(
            r#"<assign><copy><from><literal>{literal}</literal></from><to partnerLink="out"/></copy></assign>"#
        );
        run(&(copy + INVOKE), &[])
    };
    let wrapped = |it: &str| {
        format!(r#"<service-ref xmlns="http://docs.oasis-open.org/wsbpel/2.0/serviceref">{it}</service-ref>"#)
    };
    let addressing = r#"<EndpointReference xmlns="http://www.w3.org/2005/08/addressing"><Address>http://x.invalid/</Address>
        <ReferenceParameters><s:token>t</s:token></ReferenceParameters></EndpointReference>"#;
    let address = r#"<address xmlns="http://schemas.xmlsoap.org/wsdl/soap/" location="http://x.invalid/"/>"#;
    for literal in [" http://x.invalid/ ", addressing, &wrapped(addressing), &wrapped(address)] {
        assert_eq!(sent(&redirected(literal)).url, "http://x.invalid/", "{literal}");
    }
    assert!(string(sent(&redirected(addressing)).body.as_ref().unwrap()).contains("t</s:token></soap:Header>"));
    for literal in ["mailto:shop", "/soap/Other/in", &wrapped("<s:token/>")] {
        assert_eq!(redirected(literal).outcome(), "!unsupportedReference", "{literal}");
    }
    assert_eq!(run(INVOKE, &[]).outcome(), "!uninitializedPartnerRole");
}

#[test]
fn the_reference_of_my_role_has_the_address_from_the_descriptor() {
    let copy =
        r#"<assign><copy><from partnerLink="in" endpointReference="myRole"/><to>$answer.body</to></copy></assign>"#;
    let descriptor = ours(r#"<provide partnerLink="in" url="https://shop.invalid/in"/>"#);
    assert_eq!(run(copy, &[PORTS, ("baton.xml", &descriptor)]).outcome(), "https://shop.invalid/in");
}
