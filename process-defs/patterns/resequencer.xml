<!-- Resequencer: each account's updates go on in the order of their numbers. One that is missing is given up after
     five seconds. The position is remembered after the instance has ended. -->
<process name="resequencer" xmlns="urn:baton:process">
  <resequence queue="resequencer.in" variable="update" headers="fields" createInstance="yes"
              position=".body.number" start="1" gap="5s" buffer="100" rejects="resequencer.rejected">
    <correlation set="account" key=".body.account" initiate="join"/>
    <send queue="resequencer.out" headers="fields"><body>$update</body></send>
  </resequence>
</process>
