<scenarios>
  <scenario name="a small cart pays for shipping">
    <send operation="quote">{"customer": "Ada", "items": [{"price": 20, "quantity": 3}]}</send>
    <expectReply>{"customer": "Ada", "total": 65}</expectReply>
  </scenario>

  <scenario name="an empty cart costs only its shipping">
    <send operation="quote">{"customer": "Ada", "items": []}</send>
    <expectReply match="part">{"total": 5}</expectReply>
  </scenario>

  <scenario name="shipping is free from 100">
    <send operation="quote">{"customer": "Ada", "items": [{"price": 50, "quantity": 2}]}</send>
    <expectReply match="part">{"total": 100}</expectReply>
  </scenario>
</scenarios>
