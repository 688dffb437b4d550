<!-- Message filter: only readings that are out of range go on. The others are consumed, and stay in history. -->
<process name="filter" xmlns="urn:baton:process">
  <receive queue="filter.in" variable="reading" headers="fields" createInstance="yes"/>
  <if>
    <condition>$reading.celsius &lt; 2 or $reading.celsius > 8</condition>
    <send queue="filter.out" headers="fields"><body>$reading</body></send>
  </if>
</process>
