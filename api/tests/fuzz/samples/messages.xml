<process name="messages" xmlns="urn:baton:process">
  <aggregate queue="parts" variable="in" headers="head" into="all" counter="n" count="{$in.n}" timeout="4s" createInstance="yes">
    <correlation set="id" key=".body.id" initiate="join"/>
    <send topic="seen.{$in.id}" headers="head" priority="7" ttl="1m" delay="1s"><property name="n">$n</property></send>
  </aggregate>
  <pick>
    <onMessage topic="prices.*" selector="days > {$in.n} AND region LIKE '{$in.id}%'"><empty/></onMessage>
    <onAlarm until="1970-01-01T00:00:03Z"><invoke process="other" operation="go" timeout="2s"/></onAlarm>
  </pick>
  <resequence operation="next" variable="next" position=".body.n" start="1" gap="2s" buffer="3" idle="2s" rejects="late">
    <correlation set="id" key=".body.id"/>
    <write file="out/{$next.id}.json"><body>$next</body></write>
    <assign variable="last">$next.items</assign>
  </resequence>
</process>
