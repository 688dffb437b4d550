"""A standard process behind its SOAP routes, and read from files by the command line."""

import httpx
import pytest
import zeep

from harness import run_baton

XSD = """<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:desk" elementFormDefault="qualified">
  <element name="greet"><complexType><sequence><element name="name" type="string"/></sequence></complexType></element>
  <element name="greeting" type="string"/>
</schema>"""

WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:desk" xmlns:d="urn:desk"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><schema xmlns="http://www.w3.org/2001/XMLSchema">
    <import namespace="urn:desk" schemaLocation="desk%20types.xsd"/>
  </schema></types>
  <message name="In"><part name="body" element="d:greet"/></message>
  <message name="Out"><part name="body" element="d:greeting"/></message>
  <portType name="Desk"><operation name="greet"><input message="d:In"/><output message="d:Out"/></operation></portType>
  <p:partnerLinkType name="Link"><p:role name="desk" portType="d:Desk"/></p:partnerLinkType>
  <binding name="Soap" type="d:Desk">
    <soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
    <operation name="greet">
      <soap:operation soapAction="greet"/>
      <input><soap:body use="literal"/></input><output><soap:body use="literal"/></output>
    </operation>
  </binding>
  <service name="Service"><port name="Port" binding="d:Soap">
    <soap:address location="http://localhost/legacy/front%20desk"/>
  </port></service>
</definitions>"""

BPEL = """<process name="Desk" targetNamespace="urn:desk:process" xmlns:d="urn:desk"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import namespace="urn:desk" location="../wsdl/desk.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks><partnerLink name="guest" partnerLinkType="d:Link" myRole="desk"/></partnerLinks>
  <variables><variable name="in" messageType="d:In"/><variable name="out" messageType="d:Out"/></variables>
  <sequence>
    <receive partnerLink="guest" operation="greet" variable="in" createInstance="yes"/>
    <if>
      <condition>$in.body/d:name = 'nobody'</condition><throw faultName="d:unwelcome"/>
      <elseif><condition>$in.body/d:name = 'slow'</condition><wait><for>'PT1H'</for></wait></elseif>
    </if>
    <assign><copy><from>concat('Hello ', $in.body/d:name)</from><to variable="out" part="body"/></copy></assign>
    <reply partnerLink="guest" operation="greet" variable="out"/>
  </sequence>
</process>"""

FILES = {"bpel/desk.bpel": BPEL, "wsdl/desk.wsdl": WSDL, "wsdl/desk types.xsd": XSD}
SOAP_11 = {"content-type": "text/xml"}
SOAP_12 = {"content-type": "application/soap+xml"}


def greet(name):
    return f'<greet xmlns="urn:desk"><name>{name}</name></greet>'


def envelope(name, namespace="http://schemas.xmlsoap.org/soap/envelope/"):
    return f'<s:Envelope xmlns:s="{namespace}"><s:Body>{greet(name)}</s:Body></s:Envelope>'


def test_a_soap_client_calls_through_the_wsdl_at_either_address_of_any_node(start_node):
    node, other = start_node("--allow-anonymous"), start_node()
    other.api.deploy_zip(FILES)
    transport = zeep.Transport()
    transport.session.trust_env = False

    for path in ("/soap/Desk/guest", "/legacy/front%20desk"):
        service = zeep.Client(f"{node.url}{path}?WSDL", transport=transport).service
        assert service.greet(name="Zoë <&>") == "Hello Zoë <&>"
        with pytest.raises(zeep.exceptions.Fault, match="unwelcome"):
            service.greet(name="nobody")

    proxied = {"x-forwarded-proto": "https", "x-forwarded-host": 'front"door'}
    wsdl = node.api.request("GET", "/soap/Desk/guest?wsdl", headers=proxied).text
    assert 'location="https://front&quot;door/soap/Desk/guest"' in wsdl


def test_every_failure_of_a_soap_request_is_a_soap_fault(start_node):
    api = start_node("--max-body", "8KiB").api
    api.deploy_zip(FILES)
    cases = [
        ("/soap/Desk/gest", envelope("a"), SOAP_11, 404, 'did you mean "guest"?'),
        ("/soap/Desk/guest", "<cut", SOAP_11, 500, "expected XML"),
        ("/soap/Desk/guest", "<cut", SOAP_12, 400, "soap:Sender"),
        ("/soap/Desk/guest", envelope("a" * 9000), SOAP_11, 413, "limit of 8192 bytes"),
    ]
    for path, body, headers, status, words in cases:
        response = api.request("POST", path, body, headers=headers)
        assert (response.status_code, "<soap:Fault>" in response.text, words in response.text) == (status, True, True)
    assert api.instances() == []

    late = api.request("POST", "/soap/Desk/guest", envelope("slow"), headers=SOAP_11, wait="10ms")
    assert late.status_code == 500
    assert "no reply within 10ms; it will be at /api/v1/replies/" in late.text
    assert api.request("GET", "/soap/Desk/guest", wsdl="bpel/desk.bpel").status_code == 404


def test_an_operation_is_reachable_without_an_envelope_by_each_of_its_names(api):
    api.deploy_files(FILES)
    for name in ("greet", "guest/greet", "guest%2Fgreet"):
        reply = api.post(f"processes/Desk/operations/{name}", greet("Ann"), headers=SOAP_11)
        assert ">Hello Ann<" in reply


def test_a_lone_process_file_brings_what_it_imports_and_nothing_else(tmp_path, start_node):
    for name, content in (FILES | {"bpel/other.bpel": "<broken"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)

    assert run_baton("check", "desk.bpel", cwd=tmp_path / "bpel").stdout == "desk.bpel: ok (Desk)\n"
    node = start_node("--deploy", tmp_path / "bpel/desk.bpel")
    body = envelope("Bo", "http://www.w3.org/2003/05/soap-envelope")
    reply = httpx.post(f"{node.url}/soap/Desk/guest", content=body, headers=SOAP_12, trust_env=False)
    assert (reply.headers["content-type"], "Hello Bo" in reply.text) == ("application/soap+xml; charset=utf-8", True)
