"""Sample messages: each is one that its process takes, with the keys that were asked for."""

import json

from harness import EXAMPLES

XML = {"Content-Type": "application/xml"}

WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:shop" xmlns:s="urn:shop"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype"
    xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop">
  <types><x:schema targetNamespace="urn:shop" elementFormDefault="qualified">
    <x:simpleType name="Currency"><x:restriction base="x:string"><x:enumeration value="EUR"/></x:restriction>
    </x:simpleType>
    <x:complexType name="Paper">
      <x:sequence><x:element name="on" type="x:date"/><x:element name="was" type="s:Paper" minOccurs="0"/></x:sequence>
      <x:attribute name="order" type="x:string"/>
    </x:complexType>
    <x:element name="payment"><x:complexType><x:complexContent><x:extension base="s:Paper"><x:sequence>
      <x:choice><x:element name="card" type="x:long"/><x:element name="cash" type="x:boolean"/></x:choice>
      <x:element name="amount" form="unqualified"><x:complexType><x:simpleContent><x:extension base="x:decimal">
        <x:attribute name="in" type="s:Currency" use="required"/>
      </x:extension></x:simpleContent></x:complexType></x:element>
    </x:sequence></x:extension></x:complexContent></x:complexType></x:element>
  </x:schema></types>
  <message name="Open"><part name="id" type="x:string"/><part name="count" type="x:int"/></message>
  <message name="Pay"><part name="body" element="s:payment"/></message>
  <portType name="Shop">
    <operation name="open"><input message="s:Open"/></operation>
    <operation name="pay"><input message="s:Pay"/></operation>
  </portType>
  <p:partnerLinkType name="Link"><p:role name="shop" portType="s:Shop"/></p:partnerLinkType>
  <v:property name="order" type="x:string"/>
  <v:propertyAlias propertyName="s:order" messageType="s:Open" part="id"/>
  <v:propertyAlias propertyName="s:order" messageType="s:Pay" part="body"><v:query>@order</v:query></v:propertyAlias>
</definitions>"""

BPEL = """<process name="Shop" targetNamespace="urn:shop:process" xmlns:s="urn:shop"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import namespace="urn:shop" location="shop.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks><partnerLink name="guest" partnerLinkType="s:Link" myRole="shop"/></partnerLinks>
  <variables><variable name="open" messageType="s:Open"/><variable name="pay" messageType="s:Pay"/></variables>
  <correlationSets><correlationSet name="order" properties="s:order"/></correlationSets>
  <sequence>
    <receive partnerLink="guest" operation="open" variable="open" createInstance="yes">
      <correlations><correlation set="order" initiate="yes"/></correlations>
    </receive>
    <receive partnerLink="guest" operation="pay" variable="pay">
      <correlations><correlation set="order"/></correlations>
    </receive>
    <validate variables="pay"/>
  </sequence>
</process>"""


def sample(api, process, keys=None, **where):
    keys = [{"set": name, "key": parts} for name, parts in (keys or {}).items()]
    return api.get(f"processes/{process}/versions/1/sample", keys=json.dumps(keys), **where)


def test_a_sample_from_a_wsdl_is_valid_and_finds_its_instance(api):
    api.deploy_zip({"shop.bpel": BPEL, "shop.wsdl": WSDL})
    for operation in ("open", "pay"):
        made = sample(api, "Shop", {"order": ['A&"<1']}, operation=f"guest/{operation}")
        assert (made["hasKeys"], made["contentType"]) == (True, "application/xml"), made
        sent = api.request("POST", f"processes/Shop/operations/{operation}", made["text"], headers=XML).json()
    assert api.instance(sent["instanceId"])["status"] == "completed"


def test_a_sample_from_an_xml_schema_is_taken(api):
    api.deploy_zip(
        {name: (EXAMPLES / "reliable-delivery" / name).read_text() for name in ("intake.xml", "invoice.xsd")}
    )
    text = sample(api, "invoice-intake", operation="submit")["text"]
    assert api.request("POST", "processes/invoice-intake/operations/submit", text, headers=XML).status_code == 202


def test_without_a_schema_a_sample_has_the_fields_that_keys_read(api):
    api.deploy("""<process name="keyed" xmlns="urn:baton:process">
      <receive queue="in" createInstance="yes">
        <correlation set="pair" key="[.body.head.region, .body.number]" initiate="yes"/>
        <correlation set="request" key=".correlationId" initiate="yes"/>
        <correlation set="odd" key='.body.odd + "!"' initiate="yes"/>
      </receive>
    </process>""")
    made = sample(api, "keyed", {"pair": ["EU", "7"], "request": ["r-1"]}, queue="in")
    assert json.loads(made["text"]) == {"head": {"region": "EU"}, "number": "7", "odd": "text"}
    assert (made["correlationId"], made["hasKeys"]) == ("r-1", True)
    assert not sample(api, "keyed", {"odd": ["1!"]}, queue="in")["hasKeys"]
    refusals = [{"queue": "out"}, {}, {"queue": "in", "keys": "7"}]
    assert [api.request("GET", "processes/keyed/versions/1/sample", **q).status_code for q in refusals] == [
        404,
        400,
        400,
    ]
