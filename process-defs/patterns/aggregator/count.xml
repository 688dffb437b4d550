<!-- Aggregator that waits for all: each item says how many there are. An order that stays incomplete is set aside. -->
<process name="aggregate-count" xmlns="urn:baton:process">
  <aggregate queue="count.in" variable="item" headers="fields" into="items" endedBy="ending" createInstance="yes"
             count="{$fields.properties.size}" timeout="1h">
    <correlation set="order" key=".correlationId" initiate="join"/>
  </aggregate>
  <send queue='count.{if $ending == "count" then "out" else "incomplete" end}' correlationId="{$fields.correlationId}">
    <body>$items</body>
  </send>
</process>
