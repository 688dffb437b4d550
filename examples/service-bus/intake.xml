<!-- The way onto the bus. An order that fails the canonical schema gets a 422, and the others are published. -->
<process name="order-intake" xmlns="urn:baton:process" xmlns:o="urn:example:order">
  <receive operation="submit" variable="order" headers="fields" schema="library:canonical/order.xsd" createInstance="yes"/>
  <send topic="orders.placed" headers="fields" correlationId='{$order | xpath("/o:order/@number")}'>
    <property name="region">$order | xpath("/o:order/o:region")</property>
    <body>$order</body>
  </send>
</process>
