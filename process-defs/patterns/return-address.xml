<!-- Return address, the answering side: the reply goes wherever the request says, with the request's correlation id,
     or else the id by which its sender knows it. -->
<process name="return-address" xmlns="urn:baton:process">
  <receive queue="rates.requests" variable="request" headers="fields" createInstance="yes"/>
  <send to='{$fields.replyTo // "/queue/rates.unaddressed"}'
        correlationId="{$fields.correlationId // $fields.producerId // $fields.id}">
    <body>{rate: ({USD: 0.75, GBP: 1.25} | .[$request.currency])}</body>
  </send>
</process>
