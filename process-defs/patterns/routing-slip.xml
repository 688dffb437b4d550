<!-- Routing slip: the property "slip" lists the steps that a document is to pass through. Each step is a worker on a
     queue, which answers with the document as it is to go on. -->
<process name="routing-slip" xmlns="urn:baton:process">
  <receive queue="slip.in" variable="document" headers="fields" createInstance="yes"/>
  <forEach in='$fields.properties.slip // "" | split(",")' variable="step">
    <invoke queue="slip.step.{$step}" variable="document" timeout="5m"><body>$document</body></invoke>
  </forEach>
  <send queue="slip.out" headers="fields"><body>$document</body></send>
</process>
