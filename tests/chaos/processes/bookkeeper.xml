<process name="bookkeeper" xmlns="urn:baton:process">
  <documentation>One of the topic's two subscribers. The other is a STOMP client.</documentation>
  <receive topic="orders.*" variable="order" createInstance="yes"/>
  <send queue="results"><body>["booked", $order.id, $order.key, $instance, null]</body></send>
</process>
