<scenarios>
  <scenario name="an outage holds up the line until an operator retries">
    <stub endpoint="consumer" status="503"/>
    <send queue="forward.in">"first"</send>
    <send queue="forward.in">"second"</send>
    <advance by="2h"/>
    <expectInstance count="1" status="incident" faultName="callFailed"/>
    <stub endpoint="consumer"/>
    <operate action="retry"/>
    <expectInstance count="2" status="completed"/>
  </scenario>
</scenarios>
