"""SOAP encoding and attachments, served and called, and whose a SOAP path is."""

import base64

import pytest
import zeep
from lxml import etree

from harness import ApiError, Reply, Request
from harness.calling import START, variables
from harness.depot import (
    ENCODED_WSDL,
    ENCODING,
    WSDL,
    XML,
    client,
    echo,
    envelope,
    package,
    project,
    store,
    text_of,
    unpack,
)
from harness.scenario import process

ECHO = "/soap/Echo/in"
XSI_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
# It has every byte, line ends, and what looks like the start of a boundary.
IMAGE = bytes(range(256)) + b"\r\n--=_cutting\r\n\r"
INCLUDE = '<content><Include xmlns="http://www.w3.org/2004/08/xop/include" href="cid:a%40b"/></content>'


def shared_line(wrapper: str) -> str:
    """As Axis writes an array that has one line twice."""
    return envelope(f"""<d:{wrapper} s:encodingStyle="{ENCODING}"><lines href="#a"/><note>soon</note></d:{wrapper}>
      <multiRef id="a" xmlns:e="{ENCODING}" e:root="0" e:arrayType="d:Line[2]"><i href="#b"/><i href="#b"/></multiRef>
      <multiRef id="b"><item>tea</item><count href="#c"/></multiRef><multiRef id="c">2</multiRef>""")


def check_encoded(xml: bytes, count: int) -> None:
    lines = etree.fromstring(xml).find(".//lines")
    assert lines.getparent().attrib.values() == [ENCODING]
    prefix, size = lines.get(f"{{{ENCODING}}}arrayType").split(":")
    assert (lines.nsmap[prefix], size) == ("urn:depot", f"Line[{count}]")
    types = [[(one.get(XSI_TYPE).split(":")[1], one.text) for one in line] for line in lines]
    assert types == [[("string", "tea"), ("int", "2")]] * count


def test_an_encoded_message_has_its_references_resolved_and_its_types_stated(api, partner):
    url = partner.on("/", Reply(shared_line("orderResponse"), headers=XML))
    api.deploy_zip(project(echo("order", relays=True), f'<invoke partnerLink="out" url="{url}"/>', ENCODED_WSDL))

    check_encoded(api.request("POST", ECHO, shared_line("order"), headers=XML).content, 2)
    check_encoded(partner.requests()[0].body, 2)

    invoke = f'<invoke wsdl="depot.wsdl" operation="order" url="{url}" variable="a"><body>$m</body></invoke>'
    api.deploy_zip({"depot.wsdl": ENCODED_WSDL, "p.xml": process("p", START + invoke)})
    line = {"item": "tea", "count": 2}
    assert variables(api, {"lines": [line] * 3, "note": ""})["a"] == {"lines": [line] * 2, "note": "soon"}
    check_encoded(partner.requests()[1].body, 3)


def test_references_that_lead_nowhere_in_a_circle_or_to_too_much_are_refused(api):
    api.deploy_zip(project(echo("order"), wsdl=ENCODED_WSDL))
    doubling = "".join(f'<v id="{n}"><i href="#{n + 1}"/><i href="#{n + 1}"/></v>' for n in range(40))
    for values, cause in {
        "": "expected a value with the id `0`",
        '<v id="0"><i href="#0"/></v>': "contains itself",
        doubling + f'<v id="40">{"x" * 1000}</v>': "expand to more than 4 MiB",
        "".join(f'<v id="{n}"><i href="#{n + 1}"/></v>' for n in range(5000)) + '<v id="5000"/>': "deep",
    }.items():
        request = envelope(f'<d:order><lines href="#0"/><note/></d:order>{values}')
        assert cause in text_of(api.request("POST", ECHO, request, headers=XML).content, "faultstring")
    assert api.instances() == []


class Mtom(zeep.Transport):
    """zeep reads MTOM by itself, and leaves it to a transport to write it."""

    def post_xml(self, address, message, headers):
        attachments = {}
        for content in message.findall(".//content"):
            attachments["a@b"] = base64.b64decode(content.text)
            content.getparent().replace(content, etree.fromstring(INCLUDE))
        body, own = package(etree.tostring(message), attachments, mtom=True)
        self.answer = self.post(address, body, {"SOAPAction": headers["SOAPAction"]} | own)
        return self.answer


def test_a_soap_client_that_sends_mtom_is_answered_so_with_or_without_an_attachment(node):
    node.api.deploy_zip(project(echo("store")))
    transport = Mtom()
    service = client(node.url + ECHO, transport).service
    # zeep strips line ends from both ends of an attachment.
    for content, attachments in ((IMAGE + b".", [IMAGE + b"."]), (None, [])):
        assert service.store("Zoë", content).content == content
        root, *others = unpack(transport.answer.content, transport.answer.headers["content-type"])
        assert (root[0], [content for _, content in others]) == ("application/xop+xml", attachments)
    assert client(node.url + ECHO).service.store("plain", IMAGE).content == IMAGE


def test_a_partner_is_called_with_mtom_and_may_answer_so(api, partner):
    body, headers = package(envelope(store("back", INCLUDE)), {"a@b": IMAGE[::-1]}, mtom=True)
    url = partner.on("/", Reply(body, headers=headers))
    api.deploy_zip(project(echo("store", relays=True), f'<invoke partnerLink="out" url="{url}" mtom="yes"/>'))

    # Text that could be base64 stays where it is.
    request = envelope(store("text", f"<content>{base64.b64encode(IMAGE).decode()}</content>"))
    assert base64.b64decode(text_of(api.request("POST", ECHO, request, headers=XML).content, "content")) == IMAGE[::-1]
    (sent,) = partner.requests()
    (_, root), (_, attachment) = unpack(sent.body, sent.headers["content-type"])
    assert (text_of(root, "name"), text_of(root, "content"), attachment) == ("text", "", IMAGE)


def test_a_part_that_is_bound_to_an_attachment_travels_as_one(node, partner):
    body, headers = package(envelope("<d:scanResponse><name>back</name></d:scanResponse>"), {"any": IMAGE[::-1]})
    url = partner.on("/", Reply(body, headers=headers))
    node.api.deploy_zip(project(echo("scan", relays=True), f'<invoke partnerLink="out" url="{url}"/>'))

    body, headers = package(envelope("<d:scan><name>a</name></d:scan>"), {"image=1@client": IMAGE})
    answer = node.api.request("POST", ECHO, body, headers=headers)
    (_, root), attachment = unpack(answer.content, answer.headers["content-type"])
    assert (text_of(root, "name"), text_of(root, "image"), attachment) == ("back", None, ("image/png", IMAGE[::-1]))
    (sent,) = partner.requests()
    assert unpack(sent.body, sent.headers["content-type"])[1] == ("image/png", IMAGE)


def test_a_reference_to_an_attachment_is_a_data_url_to_the_process(api):
    api.deploy_zip(project(echo("store")))
    body, headers = package(envelope(store("a", "<link>cid:b</link>")), {"b": IMAGE})
    answer = api.request("POST", ECHO, body, headers=headers)
    (_, root), (_, attachment) = unpack(answer.content, answer.headers["content-type"])
    assert (text_of(root, "link")[:4], attachment) == ("cid:", IMAGE)
    kept = api.wait_for_status(answer.headers["baton-instance-id"])["variables"]["store"]
    assert text_of(kept, "link") == f"data:application/octet-stream;base64,{base64.b64encode(IMAGE).decode()}"


def test_a_compact_call_follows_the_policy_of_its_binding_in_soap_12(api, partner):
    policy = '<Policy xmlns="http://www.w3.org/ns/ws-policy"><OptimizedMimeSerialization/><Addressing/></Policy>'
    wsdl = WSDL.replace("<soap:binding ", policy + "<soap:binding ").replace("/wsdl/soap/", "/wsdl/soap12/")
    api.deploy_zip(project(echo("store"), wsdl=wsdl))

    def forward(request: Request) -> Reply:
        answer = api.request("POST", ECHO, request.body, headers={"content-type": request.headers["content-type"]})
        return Reply(answer.content, answer.status_code, {"content-type": answer.headers["content-type"]})

    url = partner.on("/", forward)
    invoke = f'<invoke wsdl="depot.wsdl" operation="store" url="{url}" variable="a"><body>$m</body></invoke>'
    api.deploy_zip({"depot.wsdl": wsdl, "p.xml": process("p", START + invoke)})
    message = {"name": "a", "content": base64.b64encode(IMAGE).decode()}
    assert variables(api, message)["a"] == message
    (sent,) = partner.requests()
    (_, root), (_, attachment) = unpack(sent.body, sent.headers["content-type"])
    assert (text_of(root, "To"), text_of(root, "Action"), attachment) == (url, "urn:store", IMAGE)
    assert sent.headers.get_param("start-info") == 'application/soap+xml; action="urn:store"'


def test_a_package_whose_attachment_is_missing_or_would_be_lost_is_refused(api):
    api.deploy_zip(project(echo("store")))
    whole, headers = package(envelope(store("a")), {})
    assert text_of(api.request("POST", ECHO, whole, headers=headers).content, "name") == "a"
    for body, cause in {
        package(envelope(store("a", INCLUDE)), {})[0]: "no attachment is `cid:a%40b`",
        package(envelope(store("a")), {"stray": IMAGE})[0]: "refers to the attachment `stray`",
        package(envelope(store("a", INCLUDE * 100)), {"a@b": b"x" * 100_000})[0]: "expand to more than",
        whole[:-12]: "end with `--=_cut--`",
    }.items():
        assert cause in text_of(api.request("POST", ECHO, body, headers=headers).content, "faultstring")
    assert len(api.instances()) == 1


def test_a_soap_path_is_shared_within_a_deployment_and_never_taken_from_another(api):
    ports = "".join(
        f'<port name="{name}" binding="d:{name}"><soap:address location="http://localhost/depot"/></port>'
        for name in ("store", "scan")
    )
    wsdl = {"depot.wsdl": WSDL.replace("<!--more-->", f'<service name="Depot">{ports}</service>')}
    both = wsdl | {"a.bpel": echo("store", name="A"), "b.bpel": echo("scan", name="B")}
    assert api.deploy_zip(both)["warnings"] == []
    assert text_of(api.request("POST", "/depot", envelope(store("a")), headers=XML).content, "name") == "a"

    rival = wsdl | {"c.bpel": echo("store", name="C")}
    with pytest.raises(ApiError, match="the process `A` has the SOAP path `/depot`"):
        api.deploy_zip(rival)
    api.deploy_zip(wsdl | {"a.bpel": echo("store", name="A") + "<!-- changed -->"})
    assert [warning["code"] for warning in api.deploy_zip(both | rival)["warnings"]] == ["sharedPath"]
