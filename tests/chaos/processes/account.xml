<process name="account" xmlns="urn:baton:process">
  <documentation>
    A hot key, which passes from one instance to the next after eight entries or a pause. It numbers its entries, so a
    lost or repeated step shows in its state too.
  </documentation>
  <pick createInstance="yes">
    <onMessage queue="entries" variable="entry">
      <correlation set="account" key=".body.key" initiate="join"/>
      <empty/>
    </onMessage>
    <onMessage operation="enter" variable="entry">
      <correlation set="account" key=".body.key" initiate="join"/>
      <empty/>
    </onMessage>
  </pick>
  <assign variable="key">$entry.key</assign>
  <while>
    <condition>$entry != null</condition>
    <assign variable="count">$count + 1</assign>
    <send queue="results"><body>["entered", $entry.id, $key, $instance, $count]</body></send>
    <if>
      <condition>$entry.slow</condition>
      <wait for="1ms"/>
    </if>
    <assign variable="entry">null</assign>
    <if>
      <condition>$count &lt; 8</condition>
      <pick>
        <onMessage queue="entries" variable="entry"><correlation set="account" key=".body.key"/><empty/></onMessage>
        <onMessage operation="enter" variable="entry"><correlation set="account" key=".body.key"/><empty/></onMessage>
        <onAlarm for="100ms"><empty/></onAlarm>
      </pick>
    </if>
  </while>
  <send queue="results"><body>["closed", null, $key, $instance, $count]</body></send>
</process>
