<process name="control" xmlns="urn:baton:process">
  <faultHandlers><catch faultName="oops" faultVariable="why"><compensateScope target="paid"/></catch></faultHandlers>
  <receive operation="place" variable="in" createInstance="yes" hold="1h" method="GET">
    <correlation set="id" key=".body.id" initiate="yes"/>
  </receive>
  <scope name="paid" isolated="yes" interruptible="no">
    <variable name="count">$in.n</variable>
    <compensationHandler><log level="warn">$count</log></compensationHandler>
    <terminationHandler><compensate/></terminationHandler>
    <eventHandlers><onAlarm for="1s" repeatEvery="2s"><empty/></onAlarm></eventHandlers>
    <forEach in="$in.items" variable="item" index="at" maxParallel="2" collect="$item" into="all" timeout="5s">
      <invoke url="http://partner.invalid/{$item}?n={$at}" retry="1s 2s" variable="got">
        <header name="x-id">$in.id</header><body contentType="application/json">$item</body>
        <catchAll><rethrow/></catchAll>
      </invoke>
    </forEach>
  </scope>
  <reply operation="place" status="201"><body>$all</body></reply>
  <flow suppressJoinFailure="yes">
    <links><link name="a"/></links>
    <wait for="{$in.n}s"><sources><source linkName="a"><transitionCondition>$in.n</transitionCondition></source></sources></wait>
    <repeatUntil><targets><joinCondition>$a</joinCondition><target linkName="a"/></targets><empty/><condition>$in</condition></repeatUntil>
  </flow>
  <if><condition>$in.no</condition><exit/><else><throw faultName="oops" message="no {$in.id}"><body>$in</body></throw></else></if>
</process>
