<process name="pricing" xmlns="urn:baton:process">
  <receive operation="price" variable="request" createInstance="yes"/>
  <send queue="results"><body>["priced", $request.id, $request.key, $instance, null]</body></send>
  <reply operation="price"><body>$request.id * 3</body></reply>
</process>
