"""A WS-BPEL process that calls a bank over SOAP. A test fills in the `address`, and an `assign` before the call."""

WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t" xmlns:t="urn:t"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:t">
    <element name="note" type="string"/></schema></types>
  <message name="Note"><part name="body" element="t:note"/></message>
  <portType name="Own"><operation name="go"><input message="t:Note"/></operation></portType>
  <portType name="Bank"><operation name="pay"><input message="t:Note"/></operation></portType>
  <p:partnerLinkType name="Link"><p:role name="own" portType="t:Own"/><p:role name="bank" portType="t:Bank"/>
  </p:partnerLinkType>
  <binding name="Soap" type="t:Bank">
    <soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
    <operation name="pay"><soap:operation soapAction="pay"/><input><soap:body use="literal"/></input></operation>
  </binding>
  <service name="Service"><port name="Port" binding="t:Soap"><soap:address location="{address}"/></port></service>
</definitions>"""

BPEL = """<process name="p" targetNamespace="urn:p" xmlns:t="urn:t"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import namespace="urn:t" location="t.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks><partnerLink name="bank" partnerLinkType="t:Link" myRole="own" partnerRole="bank"/></partnerLinks>
  <variables><variable name="in" messageType="t:Note"/></variables>
  <sequence>
    <receive partnerLink="bank" operation="go" variable="in" createInstance="yes"/>
    {assign}
    <invoke partnerLink="bank" operation="pay" inputVariable="in"/>
  </sequence>
</process>"""
