<scenarios>
  <scenario name="the answer goes to the return address">
    <send queue="replier.in" correlationId="q1" replyTo="/queue/mine">"hello"</send>
    <expectMessage queue="mine" correlationId="q1">"HELLO"</expectMessage>
  </scenario>
</scenarios>
