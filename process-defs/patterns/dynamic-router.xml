<!-- Dynamic router: a supplier registers {product, queue} to get that product's orders. A later registration replaces
     it, and one without a queue withdraws it. Each route is an instance. An order without one waits ten minutes. -->
<process name="dynamic-router" xmlns="urn:baton:process">
  <receive operation="register" variable="route" createInstance="yes">
    <correlation set="product" key=".body.product" initiate="yes"/>
  </receive>
  <while>
    <condition>$route.queue</condition>
    <pick>
      <onMessage queue="dynamic.in" variable="order" headers="fields" hold="10m">
        <correlation set="product" key=".body.product"/>
        <send queue="dynamic.to.{$route.queue}" headers="fields"><body>$order</body></send>
      </onMessage>
      <onMessage operation="register" variable="route">
        <correlation set="product" key=".body.product"/>
      </onMessage>
    </pick>
  </while>
</process>
