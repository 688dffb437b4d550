<?xml-model href="baton.xsd"?>
<!-- An order waits 30 days for its payment. Then it is shipped, or it expires. -->
<process name="NAME" xmlns="urn:baton:process">
  <receive operation="place" variable="order" createInstance="yes">
    <correlation set="order" key=".body.id" initiate="yes"/>
  </receive>
  <pick name="payment">
    <onMessage operation="pay" variable="payment">
      <correlation set="order" key=".body.id"/>
      <send queue="shipping"><body>{id: $order.id, item: $order.item}</body></send>
    </onMessage>
    <onAlarm for="30d">
      <log level="warn">"order \($order.id) expired"</log>
    </onAlarm>
  </pick>
</process>
