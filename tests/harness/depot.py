"""A WSDL with a port type for each kind of SOAP, and WS-BPEL processes that serve and call them."""

import email.parser
import email.policy
from typing import Any

import zeep
from lxml import etree

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
ENCODING = "http://schemas.xmlsoap.org/soap/encoding/"
WSA = "http://www.w3.org/2005/08/addressing"
XML = {"content-type": "text/xml"}

LITERAL = '<soap:body use="literal" namespace="urn:depot"/>'
ENCODED = f'<soap:body use="encoded" namespace="urn:depot" encodingStyle="{ENCODING}"/>'
ATTACHED = f"""<mime:multipartRelated><mime:part>{LITERAL}</mime:part>
  <mime:part><mime:content part="image" type="image/png"/></mime:part></mime:multipartRelated>"""


def _port_type(name: str, style: str, body: str, *, replies: bool = True) -> str:
    """It has one operation, named like itself, whose output is like its input."""
    directions = ["input", "output"] if replies else ["input"]
    messages = "".join(f'<{one} message="d:{name}"/>' for one in directions)
    bodies = "".join(f"<{one}>{body}</{one}>" for one in directions)
    return f"""<portType name="{name}"><operation name="{name}">{messages}</operation></portType>
    <p:partnerLinkType name="{name}"><p:role name="{name}" portType="d:{name}"/></p:partnerLinkType>
    <binding name="{name}" type="d:{name}">
      <soap:binding style="{style}" transport="http://schemas.xmlsoap.org/soap/http"/>
      <operation name="{name}"><soap:operation soapAction="urn:{name}"/>{bodies}</operation>
    </binding>"""


WSDL = f"""<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:depot" xmlns:d="urn:depot"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype"
    xmlns:mime="http://schemas.xmlsoap.org/wsdl/mime/" xmlns:x="http://www.w3.org/2001/XMLSchema"
    xmlns:enc="{ENCODING}" xmlns:w="http://schemas.xmlsoap.org/wsdl/">
  <types><x:schema targetNamespace="urn:depot">
    <x:element name="store"><x:complexType><x:sequence>
      <x:element name="name" type="x:string"/><x:element name="content" type="x:base64Binary" minOccurs="0"/>
      <x:element name="link" type="d:swaRef" minOccurs="0"/>
    </x:sequence></x:complexType></x:element>
    <x:element name="ask" type="x:string"/><x:element name="offer" type="x:string"/>
    <x:complexType name="Line"><x:sequence>
      <x:element name="item" type="x:string"/><x:element name="count" type="x:int"/>
    </x:sequence></x:complexType>
    <x:simpleType name="swaRef"><x:restriction base="x:anyURI"/></x:simpleType>
    <!--arrays-->
  </x:schema></types>
  <message name="store"><part name="body" element="d:store"/></message>
  <message name="scan"><part name="name" type="x:string"/><part name="image" type="x:base64Binary"/></message>
  <message name="ask"><part name="body" element="d:ask"/></message>
  <message name="offer"><part name="body" element="d:offer"/></message>
  {_port_type("store", "document", LITERAL)}
  {_port_type("scan", "rpc", ATTACHED)}
  {_port_type("ask", "document", LITERAL, replies=False)}
  {_port_type("offer", "document", LITERAL, replies=False)}
  <p:partnerLinkType name="quote">
    <p:role name="ask" portType="d:ask"/><p:role name="offer" portType="d:offer"/>
  </p:partnerLinkType>
  <!--more-->
</definitions>"""

ENCODED_WSDL = WSDL.replace(
    "<!--arrays-->",
    """<x:complexType name="Lines"><x:complexContent><x:restriction base="enc:Array">
      <x:attribute ref="enc:arrayType" w:arrayType="d:Line[]"/>
    </x:restriction></x:complexContent></x:complexType>""",
).replace(
    "<!--more-->",
    f"""<message name="order"><part name="lines" type="d:Lines"/><part name="note" type="x:string"/></message>
    {_port_type("order", "rpc", ENCODED)}""",
)


def bpel(name: str, links: str, messages: list[str], activities: str) -> str:
    """It has a variable named after each message."""
    variables = "".join(f'<variable name="{message}" messageType="d:{message}"/>' for message in messages)
    return f"""<process name="{name}" targetNamespace="urn:depot:process" xmlns:d="urn:depot"
        xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
      <import namespace="urn:depot" location="depot.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
      <partnerLinks>{links}</partnerLinks><variables>{variables}</variables><sequence>{activities}</sequence>
    </process>"""


def echo(operation: str, *, relays: bool = False, name: str = "Echo") -> str:
    """Replies with the request, or with what the partner `out` makes of it. It faults on the name `bad`."""
    links = f'<partnerLink name="in" partnerLinkType="d:{operation}" myRole="{operation}"/>'
    on = f'partnerLink="in" operation="{operation}" variable="{operation}"'
    between = ""
    if operation == "store":
        between = """<if><condition>$store.body/name = 'bad'</condition><throw faultName="d:refused"/></if>"""
    if relays:
        links += f'<partnerLink name="out" partnerLinkType="d:{operation}" partnerRole="{operation}"/>'
        variables = f'inputVariable="{operation}" outputVariable="{operation}"'
        between += f'<invoke partnerLink="out" operation="{operation}" {variables}/>'
    return bpel(name, links, [operation], f'<receive {on} createInstance="yes"/>{between}<reply {on}/>')


def descriptor(**processes: str) -> str:
    entries = "".join(f'<process name="{name}">{inside}</process>' for name, inside in processes.items())
    return f'<deployment xmlns="urn:baton:deployment">{entries}</deployment>'


def project(process: str, settings: str = "", wsdl: str = WSDL) -> dict[str, str]:
    """The files of a process named Echo."""
    return {"echo.bpel": process, "depot.wsdl": wsdl, "baton.xml": descriptor(Echo=settings)}


def envelope(body: str, header: str = "") -> str:
    namespaces = f'xmlns:s="{SOAP}" xmlns:d="urn:depot"'
    return f"<s:Envelope {namespaces}><s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>"


def store(name: str, content: str = "") -> str:
    return f"<d:store><name>{name}</name>{content}</d:store>"


def text_of(xml: bytes | str, name: str) -> str | None:
    """Of the first element with that local name."""
    found = etree.fromstring(xml).find(f".//{{*}}{name}")
    return None if found is None else "".join(found.itertext())


def client(url: str, transport: zeep.Transport | None = None, **options: Any) -> zeep.Client:
    transport = transport or zeep.Transport()
    transport.session.trust_env = False
    return zeep.Client(f"{url}?wsdl", transport=transport, **options)


def package(root: bytes | str, attachments: dict[str, bytes], *, mtom: bool = False) -> tuple[bytes, dict[str, str]]:
    """A MIME package with its headers. The envelope comes last, so only `start` says which it is."""
    kind = "application/xop+xml" if mtom else "text/xml"
    parts = [(name, "application/octet-stream", content) for name, content in attachments.items()]
    parts.append(("root", f"{kind}; charset=utf-8", root.encode() if isinstance(root, str) else root))
    body = b"".join(
        f"--=_cut\r\nContent-Type: {of}\r\nContent-ID: <{name}>\r\n\r\n".encode() + content + b"\r\n"
        for name, of, content in parts
    )
    return body + b"--=_cut--\r\n", {
        "content-type": f'multipart/related; type="{kind}"; start="<root>"; boundary="=_cut"'
    }


def unpack(body: bytes, content_type: str) -> list[tuple[str, bytes]]:
    """The content type and the content of each part."""
    message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + body
    )
    return [(part.get_content_type(), part.get_payload(decode=True)) for part in message.iter_parts()]
