<!-- Composed message processor: splits an order, has the right warehouse check each item, and joins the answers. -->
<process name="composed-processor" xmlns="urn:baton:process">
  <receive queue="composed.in" variable="order" createInstance="yes"/>
  <forEach in="$order.items" variable="item" maxParallel="10" collect="$item + $stock" into="items">
    <invoke queue='composed.{if $item.frozen then "freezer" else "shelf" end}' variable="stock" timeout="5m">
      <body>$item</body>
    </invoke>
  </forEach>
  <send queue="composed.out">
    <body>{id: $order.id, $items, complete: ($items | all(.available))}</body>
  </send>
</process>
