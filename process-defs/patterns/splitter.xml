<!-- Splitter: a message for each item of an order, marked so that an aggregator or resequencer can follow. -->
<process name="splitter" xmlns="urn:baton:process">
  <receive queue="splitter.in" variable="order" createInstance="yes"/>
  <forEach in="$order.items" variable="item" index="index">
    <send queue="splitter.out" correlationId="{$order.id}">
      <property name="position">$index + 1</property>
      <property name="size">$order.items | length</property>
      <body>$item + {customer: $order.customer}</body>
    </send>
  </forEach>
</process>
