"""A small WS-BPEL project, a counter that may call a depot, from which the tests of dialects start."""

from pathlib import Path
from xml.etree import ElementTree

import httpx

from .node import Node, run_baton

EXECUTABLE = "http://docs.oasis-open.org/wsbpel/2.0/process/executable"
NOWHERE = "http://127.0.0.1:9"


def service(name: str, address: str) -> str:
    body = '<soap:body use="literal" namespace="urn:t"/>'
    return f"""<portType name="{name}">
        <operation name="ask"><input message="t:Slip"/><output message="t:Slip"/>
          <fault name="refused" message="t:Refusal"/></operation>
        <operation name="tell"><input message="t:Slip"/></operation></portType>
      <binding name="{name}" type="t:{name}"><soap:binding style="rpc"/>
        <operation name="ask"><input>{body}</input><output>{body}</output></operation>
        <operation name="tell"><input>{body}</input></operation></binding>
      <service name="{name}"><port name="p" binding="t:{name}"><soap:address location="{address}"/></port></service>
      <plnk:partnerLinkType name="{name}">
        <plnk:role name="r"><plnk:portType name="t:{name}"/></plnk:role></plnk:partnerLinkType>"""


def wsdl(depot: str = f"{NOWHERE}/depot", more: str = "") -> str:
    """A slip has the parts `word`, a string, and `list`, which holds a `title` and any number of `line`."""
    return f"""<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t" xmlns:t="urn:t"
        xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:x="http://www.w3.org/2001/XMLSchema"
        xmlns:http="http://schemas.xmlsoap.org/wsdl/http/" xmlns:mime="http://schemas.xmlsoap.org/wsdl/mime/"
        xmlns:odex="http://www.apache.org/ode/type/extension/http"
        xmlns:plnk="http://schemas.xmlsoap.org/ws/2003/05/partner-link/"
        xmlns:bpws="http://schemas.xmlsoap.org/ws/2003/03/business-process/">
      <types><x:schema targetNamespace="urn:t">
        <x:complexType name="List"><x:sequence>
          <x:element name="title" type="x:string" minOccurs="0"/>
          <x:element name="line" type="x:string" minOccurs="0" maxOccurs="unbounded"/>
        </x:sequence></x:complexType>
        <x:element name="reason" type="x:string"/>
      </x:schema></types>
      <message name="Slip"><part name="word" type="x:string"/><part name="list" type="t:List"/></message>
      <message name="Refusal"><part name="p" element="t:reason"/></message>
      {service("Counter", f"{NOWHERE}/counter")}{service("Depot", depot)}{more}
    </definitions>"""


def envelope(content: str, header: str = "") -> str:
    return f"""<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" xmlns:t="urn:t">
        <e:Header>{header}</e:Header><e:Body>{content}</e:Body></e:Envelope>"""


def fault(detail: str) -> str:
    return envelope(f"<e:Fault><faultcode>e:Server</faultcode><faultstring/><detail>{detail}</detail></e:Fault>")


def post(
    node: Node, word: str = "tea", lines: str = "", *, operation: str = "ask", header: str = "", path: str = "/counter"
) -> httpx.Response:
    body = envelope(f"<t:{operation}><word>{word}</word><list>{lines}</list></t:{operation}>", header)
    return httpx.post(f"{node.url}{path}?wait=20s", content=body, headers={"content-type": "text/xml"}, timeout=30)


def part(response: httpx.Response, name: str) -> ElementTree.Element:
    assert response.status_code == 200, response.text
    return ElementTree.fromstring(response.content).find(f"{{*}}Body/*/{name}")


def word(response: httpx.Response) -> str:
    return part(response, "word").text or ""


def check(folder: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return run_baton("check", folder).stdout
