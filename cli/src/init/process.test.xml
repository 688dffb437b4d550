<!-- Scenarios for NAME.xml. `baton test` runs them in virtual time, with no server. -->
<scenarios>
  <scenario name="a paid order is shipped">
    <send operation="place">{"id": "A-17", "item": "tea"}</send>
    <expectInstance waitingAt="payment"/>
    <send operation="pay">{"id": "A-17"}</send>
    <expectMessage queue="shipping">{"id": "A-17", "item": "tea"}</expectMessage>
    <expectInstance status="completed"/>
  </scenario>

  <scenario name="an unpaid order expires">
    <send operation="place">{"id": "A-17", "item": "tea"}</send>
    <advance by="30d"/>
    <expectMessage queue="shipping" none="yes"/>
    <expectInstance status="completed"/>
  </scenario>
</scenarios>
