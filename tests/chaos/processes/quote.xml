<process name="quote" xmlns="urn:baton:process">
  <documentation>Request and reply over HTTP, with a call to another process in between.</documentation>
  <receive operation="quote" variable="request" createInstance="yes"/>
  <invoke process="pricing" operation="price" variable="price" timeout="1h"><body>$request</body></invoke>
  <send queue="results"><body>["quoted", $request.id, $request.key, $instance, $price]</body></send>
  <reply operation="quote"><body>{instanceId: $instance.id, price: $price}</body></reply>
</process>
