<!-- Reliable delivery, 2 of 3. A durable subscriber takes the European invoices to a SOAP service, which is the
     endpoint "ledger". When quick retries fail, the original message comes back through a queue after each delay in
     "tiers", and at last goes to invoices.failed. -->
<process name="invoice-delivery" xmlns="urn:baton:process">
  <pick createInstance="yes">
    <onMessage topic="invoices.issued" selector="region = 'EU'" variable="invoice" headers="fields"/>
    <onMessage queue="invoices.retry" variable="invoice" headers="fields"/>
  </pick>
  <invoke endpoint="ledger" contentType="text/xml; charset=utf-8" timeout="20s" retry="100ms 400ms">
    <header name="SOAPAction">"\"urn:example:ledger:post\""</header>
    <body>$invoice | xslt("to-ledger.xsl")</body>
    <catch faultName="callFailed"><assign variable="failure">$fault.message</assign></catch>
    <catch faultName="timeout"><assign variable="failure">$fault.message</assign></catch>
  </invoke>
  <if>
    <condition>$failure</condition>
    <assign variable="tier">$fields.properties.tier // 0</assign>
    <assign variable="delay">$fields.properties.tiers // "1m 15m 4h" | split(" ") | .[$tier]</assign>
    <send queue='invoices.{if $delay then "retry" else "failed" end}' headers="fields" delay="{$delay}">
      <property name="tier">$tier + 1</property>
      <property name="failure">$failure</property>
      <body>$invoice</body>
    </send>
  </if>
</process>
