<!-- Aggregator with a timeout: a host's alerts make one digest, after two seconds of quiet or at most a minute. -->
<process name="aggregate-timeout" xmlns="urn:baton:process">
  <aggregate queue="timeout.in" variable="alert" collect="$alert.text" into="alerts" endedBy="ending"
             createInstance="yes" idle="2s" timeout="1m">
    <correlation set="host" key=".body.host" initiate="join"/>
  </aggregate>
  <send queue="timeout.out"><body>{host: $alert.host, $alerts, $ending}</body></send>
</process>
