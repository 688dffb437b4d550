<scenarios process="trading-hub">
  <deploy path="."/>

  <scenario name="the lowest bid wins">
    <send operation="buy">{"category": "metals.copper", "quantity": 100, "region": "EU", "within": "1h"}</send>
    <advance by="1h"/>
    <expectReply>{"winner": {"seller": "smelter", "price": 700}, "bids": 2}</expectReply>
    <expectMessage queue="hub.awards.smelter" match="part">{"quantity": 100, "price": 700}</expectMessage>
  </scenario>

  <scenario name="nobody bids">
    <send operation="buy">{"category": "food.tea", "quantity": 1, "region": "US", "within": "1h"}</send>
    <advance by="1h"/>
    <expectReply>{"winner": null, "bids": 0}</expectReply>
  </scenario>
</scenarios>
