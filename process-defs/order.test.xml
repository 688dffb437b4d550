<scenarios>
  <scenario name="an order is paid">
    <send operation="place" outcome="started">{"orderId": "A-17"}</send>
    <advance by="59m"/>
    <send operation="pay" outcome="delivered">{"orderId": "A-17"}</send>
    <expectInstance status="completed"><variable name="outcome">"paid"</variable></expectInstance>
  </scenario>

  <scenario name="a payment that comes first waits for its order">
    <send operation="pay" outcome="held">{"orderId": 42}</send>
    <send operation="place">{"orderId": "42"}</send>
    <expectInstance status="completed"><variable name="outcome">"paid"</variable></expectInstance>
  </scenario>

  <scenario name="an order expires, and its late payment is refused">
    <send operation="place">{"orderId": "A-17"}</send>
    <send operation="place" refused="409">{"orderId": "A-17"}</send>
    <advance by="1h"/>
    <expectInstance status="completed"><variable name="outcome">"expired"</variable></expectInstance>
    <send operation="pay" refused="409">{"orderId": "A-17"}</send>
  </scenario>

  <scenario name="a payment whose order never comes becomes a dead letter">
    <send operation="pay" outcome="held">{"orderId": "A-17"}</send>
    <advance by="1h"/>
    <expectMessage queue="DLQ.order">{"orderId": "A-17"}</expectMessage>
  </scenario>
</scenarios>
