<!-- Content-based router: each order goes on, unchanged, to the queue that its content calls for. -->
<process name="content-router" xmlns="urn:baton:process">
  <receive queue="router.in" variable="order" headers="fields" createInstance="yes"/>
  <if>
    <condition>$order.total >= 10000</condition>
    <send queue="router.approval" headers="fields"><body>$order</body></send>
    <elseif>
      <condition>$order.country | IN("DE", "FR", "NL")</condition>
      <send queue="router.europe" headers="fields"><body>$order</body></send>
    </elseif>
    <else>
      <send queue="router.export" headers="fields"><body>$order</body></send>
    </else>
  </if>
</process>
