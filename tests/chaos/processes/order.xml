<process name="order" xmlns="urn:baton:process">
  <documentation>A payment that may be early, a call to the outside, and a topic.</documentation>
  <receive operation="place" variable="order" createInstance="yes">
    <correlation set="order" key=".body.key" initiate="yes"/>
  </receive>
  <send queue="results"><body>["placed", $order.id, $order.key, $instance, null]</body></send>
  <receive queue="payments" variable="payment">
    <correlation set="order" key=".body.key"/>
  </receive>
  <send queue="results"><body>["paid", $payment.id, $order.key, $instance, null]</body></send>
  <invoke url="{$order.bank}" variable="charge" timeout="10m" retry="20ms 1s 1s 1s 5s">
    <body>$order</body>
  </invoke>
  <send queue="results"><body>["charged", $order.id, $order.key, $instance, $charge]</body></send>
  <send topic="orders.charged"><body>$order</body></send>
</process>
