//! The process as a SOAP service, and the same operations without an envelope.

use baton_model::soap::{Answer, Request, SoapVersion};

use super::*;

const SOAP_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";
const URL: &str = "http://baton.invalid/soap/Shop/in";

/// A process that takes every operation.
fn service(files: &[(&str, &str)]) -> Process {
    let branch = |operation, variable| {
        format!(r#"<onMessage partnerLink="in" operation="{operation}" variable="{variable}"><empty/></onMessage>"#)
    };
    let branches = branch("place", "order") + &branch("amend", "order") + &branch("add", "sum");
    deploy(&format!(r#"<pick createInstance="yes">{branches}</pick>"#), files)
}

fn decode(process: &Process, text: &str, action: Option<&str>) -> Result<Request, Answer> {
    process.services[0].decode(text.as_bytes(), Some("text/xml"), action)
}

/// The answer to [`ORDER`] from a process with these activities after its start.
fn exchange(activities: &str, namespace: &str) -> Answer {
    let process = deploy(&format!("{START}{activities}"), &[PORTS]);
    let request = decode(&process, &envelope("", ORDER).replace(SOAP_11, namespace), None).unwrap();
    let run = World::new(process).start(delivery(&request.operation, request.body.clone()));
    request.encode(&run.effects.replies[0].1)
}

#[test]
fn a_reply_comes_in_the_version_of_its_request() {
    for (namespace, content_type) in [(SOAP_11, "text/xml"), (SOAP_12, "application/soap+xml")] {
        let answer = exchange(&(say("'a &lt; b'") + REPLY), namespace);
        let body = r#"<soap:Body><answer xmlns="urn:shop">a &lt; b</answer></soap:Body>"#;
        assert_eq!(answer.body, format!(r#"<soap:Envelope xmlns:soap="{namespace}">{body}</soap:Envelope>"#));
        assert!(answer.status == 200 && answer.content_type.starts_with(content_type));
    }
}

#[test]
fn a_fault_carries_its_name_and_data() {
    let why = assign("'late'", "$refusal.why");
    let replied = r#"<reply partnerLink="in" operation="place" faultName="s:refused" variable="refusal"/>"#;
    for ending in [replied, r#"<throw faultName="s:refused" faultVariable="refusal"/>"#] {
        for (namespace, detail) in [(SOAP_11, "detail"), (SOAP_12, "soap:Detail")] {
            let Answer { status, body, .. } = exchange(&format!("{why}{ending}"), namespace);
            assert!(
                status == 500 && xml(&body).xml().is_ok() && body.contains(r#"xmlns:f="urn:shop">f:refused<"#),
                "{body}"
            );
            assert!(
                body.contains(&format!(r#"<{detail}><refusal xmlns="urn:shop">late</refusal></{detail}>"#)),
                "{body}"
            );
        }
    }
    assert!(exchange("<exit/>", SOAP_11).body.contains("<faultcode>soap:Server</faultcode><faultstring>exit: "));
    assert_eq!([400, 503].map(|status| SoapVersion::V11.refusal(status, "no").status), [500, 503]);
}

#[test]
fn the_action_chooses_between_operations_that_take_the_same_element() {
    let (process, text) = (service(&[PORTS]), envelope("", ORDER));
    assert_eq!(&*decode(&process, &text, Some("\"urn:amend\"")).unwrap().operation, "in/amend");
    let content_type = Some("application/soap+xml; action=\"urn:place\"");
    let request = process.services[0].decode(text.replace(SOAP_11, SOAP_12).as_bytes(), content_type, None);
    assert_eq!(&*request.unwrap().operation, "in/place");
    assert!(decode(&process, &text, None).err().unwrap().body.contains("\"urn:place\" for in/place"));
}

#[test]
fn rpc_parts_and_a_header_make_one_message() {
    let process = service(&[PORTS]);
    let (header, call) = (r#"<token xmlns="urn:shop" e:mustUnderstand="1">t</token>"#, "<add><b>2</b><a>1</a></add>");
    for (header, expected) in [(header, "12t"), ("", "12")] {
        let request = decode(&process, &envelope(header, call), None).unwrap();
        let admitted = process.operations[2].admit.as_ref().unwrap()(&request.body).unwrap();
        assert_eq!((&*request.operation, &*admitted.xml().unwrap().root_element().text()), ("in/add", expected));
    }
}

#[test]
fn a_bad_request_gets_the_fault_that_says_why() {
    let process = service(&[PORTS]);
    let call = "<add><a>1</a><b>2</b></add>";
    for (text, code, reason) in [
        ("<a".to_owned(), "Client", "expected XML"),
        (ORDER.to_owned(), "Client", "Envelope"),
        (envelope("", call).replace(SOAP_11, "urn:soap:3"), "VersionMismatch", "urn:soap:3"),
        (envelope(r#"<secret e:mustUnderstand="1"/>"#, call), "MustUnderstand", "secret"),
        (envelope("", "<other/>"), "Client", "{urn:shop}order"),
        (envelope("", "<add><a>1</a></add>"), "Client", "the part `b`"),
        (envelope("", "").replace(SOAP_11, SOAP_12), "Sender", "found nothing"),
    ] {
        let Answer { status, body, .. } = decode(&process, &text, None).err().unwrap();
        assert!(body.contains(&format!(">soap:{code}<")) && body.contains(reason), "{body}");
        assert_eq!(status, if code == "Sender" { 400 } else { 500 });
    }
    let elsewhere = r#"<secret e:mustUnderstand="1" e:actor="urn:gateway"/>"#;
    assert!(decode(&process, &envelope(elsewhere, call), None).is_ok());
}

#[test]
fn the_encoding_of_a_request_makes_no_difference() {
    let (process, text) = (service(&[PORTS]), envelope("", &ORDER.replace("tea", "thé")));
    let latin: Vec<_> = text.chars().map(|c| c as u8).collect();
    let utf16: Vec<_> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = decode(&process, &text, Some("urn:place")).unwrap().body;
    for (bytes, content_type) in [(latin, "text/xml; charset=ISO-8859-1"), (utf16, "text/xml")] {
        assert_eq!(process.services[0].decode(&bytes, Some(content_type), Some("urn:place")).unwrap().body, expected);
    }
}

#[test]
fn an_operation_takes_its_part_with_or_without_an_envelope() {
    let process = service(&[]);
    let place = &process.operations[0];
    assert_eq!((&*place.name, place.alias.as_deref(), place.request_reply), ("in/place", Some("place"), true));
    let admit =
        |body: Value| place.admit.as_ref().unwrap()(&body).map(|value| value.xml().unwrap().root_element().text());
    for body in [xml(ORDER), Value::string(ORDER), xml(&envelope("", ORDER))] {
        assert_eq!(admit(body).unwrap(), "007teajam");
    }
    assert_eq!(admit(xml("<order/>")).unwrap_err().0, "expected the element `{urn:shop}order`, found `order`");
    assert!(admit(Value::string("tea")).is_err());
}

#[test]
fn the_served_wsdl_leads_only_to_baton() {
    let provide =
        r#"<process name="Shop"><provide partnerLink="in"><service name="p:Front" port="f"/></provide></process>"#;
    let process = service(&[PORTS, ("deploy.xml", &odes(provide))]);
    let served = |file| process.services[0].describe(URL, file).map(|answer| answer.body);
    assert_eq!(process.services[0].paths, ["/a/front"]);
    let main = served(None).unwrap();
    assert!(
        main.contains(&format!(r#"location="{URL}?wsdl=shop.wsdl""#))
            && main.contains(&format!(r#"location="{URL}"/>"#))
    );
    assert!(!main.contains("Back") && !main.contains("front.invalid"), "{main}");
    assert!(served(Some("shop.wsdl")).unwrap().contains(&format!(r#"schemaLocation="{URL}?wsdl=types/shop.xsd""#)));
    assert!(served(Some("types/shop.xsd")).unwrap().contains("Percent"));
    assert_eq!([served(Some("a.bpel")), served(Some("deploy.xml"))], [None, None]);
}

#[test]
fn a_wsdl_without_a_binding_is_served_with_one_that_matches_the_service() {
    let process = service(&[]);
    let served = process.services[0].describe(URL, None).unwrap().body;
    for expected in [r#"soapAction="amend" style="document""#, r#"soapAction="add" style="rpc""#, &format!("\"{URL}\"")]
    {
        assert!(served.contains(expected), "{served}");
    }
    assert_eq!(&*decode(&process, &envelope("", ORDER), Some("amend")).unwrap().operation, "in/amend");
}
