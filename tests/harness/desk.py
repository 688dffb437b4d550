"""A WS-BPEL process that greets whoever calls it over SOAP, and the requests that call it."""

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


def greet(name: str) -> str:
    return f'<greet xmlns="urn:desk"><name>{name}</name></greet>'


def envelope(name: str, namespace: str = "http://schemas.xmlsoap.org/soap/envelope/") -> str:
    return f'<s:Envelope xmlns:s="{namespace}"><s:Body>{greet(name)}</s:Body></s:Envelope>'
