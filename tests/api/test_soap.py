"""A standard process behind its SOAP routes, and read from files by the command line."""

import httpx
import pytest
import zeep

from harness import run_baton
from harness.desk import FILES, SOAP_11, SOAP_12, envelope, greet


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
