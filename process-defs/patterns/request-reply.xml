<!-- Request-reply, the asking side: invoke sends the request with a private return address, and waits for the reply.
     return-address.xml answers it, and so can any other consumer of the queue. -->
<process name="request-reply" xmlns="urn:baton:process">
  <receive operation="convert" variable="price" createInstance="yes"/>
  <invoke queue="rates.requests" variable="answer" timeout="10s"><body>{currency: $price.currency}</body></invoke>
  <reply operation="convert"><body>{euros: ($price.amount * $answer.rate)}</body></reply>
</process>
