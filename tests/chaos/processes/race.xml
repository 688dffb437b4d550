<process name="race" xmlns="urn:baton:process">
  <documentation>
    A message that is sent at about the time at which an alarm is due: as a request, to a topic, or through one of two
    queues, of which one is slow. It reports when the alarm is due and when the race ends, in milliseconds since 1970.
  </documentation>
  <receive operation="open" variable="race" createInstance="yes">
    <correlation set="race" key=".body.key" initiate="yes"/>
  </receive>
  <send queue="results"><body>["opened", $race.id, $race.key, $instance, (now * 1000 | round) + $race.patience]</body></send>
  <pick>
    <onMessage operation="finish" variable="finish" hold="0s"><correlation set="race" key=".body.key"/><empty/></onMessage>
    <onMessage topic="finishes" variable="finish" hold="0s"><correlation set="race" key=".body.key"/><empty/></onMessage>
    <onMessage queue="finishes" variable="finish" hold="0s"><correlation set="race" key=".body.key"/><empty/></onMessage>
    <onMessage queue="slow" variable="finish" hold="0s"><correlation set="race" key=".body.key"/><empty/></onMessage>
    <onAlarm for="{$race.patience}ms"><empty/></onAlarm>
  </pick>
  <send queue="results">
    <body>[if $finish then "won" else "rang" end, $finish.id, $race.key, $instance, (now * 1000 | round)]</body>
  </send>
</process>
