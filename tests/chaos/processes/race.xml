<process name="race" xmlns="urn:baton:process">
  <documentation>A request or a queued message, sent at about the time at which an alarm is due.</documentation>
  <receive operation="open" variable="race" createInstance="yes">
    <correlation set="race" key=".body.key" initiate="yes"/>
  </receive>
  <assign variable="opened">now</assign>
  <send queue="results"><body>["opened", $race.id, $race.key, $instance, $race.patience]</body></send>
  <pick>
    <onMessage operation="finish" variable="finish" hold="0s">
      <correlation set="race" key=".body.key"/>
      <send queue="results"><body>["won", $finish.id, $race.key, $instance, null]</body></send>
    </onMessage>
    <onMessage queue="finishes" variable="finish" hold="0s">
      <correlation set="race" key=".body.key"/>
      <send queue="results"><body>["won", $finish.id, $race.key, $instance, null]</body></send>
    </onMessage>
    <onAlarm for="{$race.patience}ms">
      <send queue="results"><body>["rang", null, $race.key, $instance, ((now - $opened) * 1000 | round)]</body></send>
    </onAlarm>
  </pick>
</process>
