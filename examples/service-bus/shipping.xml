<!-- A durable subscriber takes the European orders to a carrier's SOAP service, which ships each reference only once.
     When quick retries fail, the original message comes back after each delay, and at last stays in shipping.failed. -->
<process name="order-shipping" xmlns="urn:baton:process">
  <pick createInstance="yes">
    <onMessage topic="orders.placed" selector="region = 'EU'" variable="order" headers="fields"/>
    <onMessage queue="shipping.retry" variable="order" headers="fields"/>
  </pick>
  <invoke wsdl="carrier.wsdl" operation="ship" endpoint="carrier" variable="shipped" timeout="20s" retry="100ms 400ms">
    <body>xquery("to-carrier.xq"; {order: $order, account: "4711"})</body>
    <catch faultName="callFailed"><assign variable="failure">$fault.message</assign></catch>
    <catch faultName="timeout"><assign variable="failure">$fault.message</assign></catch>
  </invoke>
  <if>
    <condition>$failure</condition>
    <assign variable="tier">$fields.properties.tier // 0</assign>
    <assign variable="delay">$fields.properties.tiers // "1m 15m 4h" | split(" ") | .[$tier]</assign>
    <send queue='shipping.{if $delay then "retry" else "failed" end}' headers="fields" delay="{$delay}">
      <property name="tier">$tier + 1</property>
      <property name="failure">$failure</property>
      <body>$order</body>
    </send>
    <else>
      <send queue="shipping.done" correlationId="{$fields.correlationId}"><body>$shipped</body></send>
    </else>
  </if>
</process>
