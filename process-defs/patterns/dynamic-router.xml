<!-- Dynamic router: the setting "suppliers" says who gets each product's orders, as in {"tea": "assam"}. A change
     applies to the next order, with no redeployment. An order without a route goes to dynamic.to.nobody. -->
<process name="dynamic-router" xmlns="urn:baton:process">
  <receive queue="dynamic.in" variable="order" headers="fields" createInstance="yes"/>
  <send queue='dynamic.to.{$settings.suppliers[$order.product] // "nobody"}' headers="fields"><body>$order</body></send>
</process>
