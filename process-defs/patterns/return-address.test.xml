<scenarios>
  <scenario name="the reply goes where the request says">
    <send queue="rates.requests" replyTo="/queue/mine" correlationId="7">{"currency": "GBP"}</send>
    <expectMessage queue="mine" correlationId="7">{"rate": 1.25}</expectMessage>
    <send queue="rates.requests">{"currency": "USD"}</send>
    <expectMessage queue="rates.unaddressed">{"rate": 0.75}</expectMessage>
  </scenario>
</scenarios>
