"""A library of a shop's contracts, and processes in both languages that import from it."""

from pathlib import Path

from .client import Files
from .scenario import process

XSD = 'xmlns="http://www.w3.org/2001/XMLSchema" elementFormDefault="qualified"'
XSL = 'version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:s="urn:shop"'
XML = {"content-type": "application/xml"}

CONTRACT = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:desk" xmlns:d="urn:desk"
    xmlns:s="urn:shop" xmlns:plnk="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><schema xmlns="http://www.w3.org/2001/XMLSchema">
    <import namespace="urn:shop" schemaLocation="../types/note.xsd"/></schema></types>
  <message name="Note"><part name="note" element="s:note"/></message>
  <portType name="Desk"><operation name="ask"><input message="d:Note"/><output message="d:Note"/></operation></portType>
  <plnk:partnerLinkType name="DeskLink"><plnk:role name="desk" portType="d:Desk"/></plnk:partnerLinkType>
</definitions>"""
NOTE = f"""<schema {XSD} targetNamespace="urn:shop" xmlns:s="urn:shop">
  <include schemaLocation="word.xsd"/>
  <element name="note"><complexType><sequence><element name="word" type="s:Word"/></sequence></complexType></element>
</schema>"""
GREET = f"""<xsl:stylesheet {XSL}><xsl:import href="greeting.xsl"/>
  <xsl:template match="/"><s:note><s:word><xsl:value-of select="concat($greeting, ' ', s:note/s:word)"/></s:word>
  </s:note></xsl:template></xsl:stylesheet>"""


def shop(greeting: str = "Hello", longest: int = 10) -> dict[str, str]:
    word = (
        f'<simpleType name="Word"><restriction base="string"><maxLength value="{longest}"/></restriction></simpleType>'
    )
    return {
        "contracts/desk.wsdl": CONTRACT,
        "types/note.xsd": NOTE,
        "types/word.xsd": f'<schema {XSD} targetNamespace="urn:shop">\n{word}</schema>',
        "maps/greet.xsl": GREET,
        "maps/greeting.xsl": f'<xsl:stylesheet {XSL}><xsl:variable name="greeting">{greeting}</xsl:variable>'
        "</xsl:stylesheet>",
    }


def manifest(name: str) -> dict[str, str]:
    return {"library.xml": f'<library xmlns="urn:baton:library" name="{name}"/>'}


def catalog(entries: str) -> str:
    return f'<catalog xmlns="urn:oasis:names:tc:entity:xmlns:xml:catalog" prefer="system">{entries}</catalog>'


def note(word: str) -> str:
    return f'<note xmlns="urn:shop"><word>{word}</word></note>'


def greeter(name: str = "greeter", top: str = "library:shop/", then: str = "") -> str:
    """A compact process that replies with a greeting, and then does as it is told."""
    return process(
        name,
        f"""<receive operation="ask" variable="note" schema="{top}types/note.xsd" createInstance="yes"/>
        <reply operation="ask"><body>$note | xslt("{top}maps/greet.xsl")</body></reply>{then}""",
    )


def desk(top: str = "library:shop/", location: str | None = None) -> str:
    """The same in WS-BPEL. `location` replaces that whole attribute of its import."""
    location = f'location="{top}contracts/desk.wsdl"' if location is None else location
    return f"""<process name="Desk" targetNamespace="urn:p" xmlns:d="urn:desk"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable"
    xmlns:bpel="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import namespace="urn:desk" {location} importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks><partnerLink name="caller" partnerLinkType="d:DeskLink" myRole="desk"/></partnerLinks>
  <variables><variable name="in" messageType="d:Note"/><variable name="out" messageType="d:Note"/></variables>
  <sequence>
    <receive partnerLink="caller" operation="ask" variable="in" createInstance="yes"/>
    <validate variables="in"/>
    <assign><copy><from>bpel:doXslTransform("{top}maps/greet.xsl", $in.note)</from><to>$out.note</to></copy></assign>
    <reply partnerLink="caller" operation="ask" variable="out"/>
  </sequence>
</process>"""


def write(folder: Path, files: Files) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def under(folder: str, files: Files) -> dict[str, str | bytes]:
    return {f"{folder}/{name}": content for name, content in files.items()}
