<scenarios>
  <scenario name="the highest bid wins at the deadline">
    <send operation="open">{"lot": "vase", "duration": "7d"}</send>
    <send operation="bid">{"lot": "vase", "bidder": "ann", "amount": 20}</send>
    <expectReply>{"leads": true, "highest": 20}</expectReply>
    <send operation="bid">{"lot": "vase", "bidder": "bob", "amount": 15}</send>
    <expectReply>{"leads": false, "highest": 20}</expectReply>
    <advance by="7d"/>
    <expectMessage queue="auction.results">
      {"lot": "vase", "winner": "ann", "amount": 20, "bids": 2, "ending": "timeout"}
    </expectMessage>
  </scenario>

  <scenario name="the buy-now price ends it, and bad or late bids are refused">
    <send operation="open">{"lot": "vase", "duration": "7d", "buyNow": 50}</send>
    <send operation="bid" refused="422">{"lot": "vase", "bidder": "ann", "amount": 0}</send>
    <send operation="bid">{"lot": "vase", "bidder": "bob", "amount": 50}</send>
    <expectMessage queue="auction.results" match="part">{"winner": "bob", "ending": "goodEnough"}</expectMessage>
    <send operation="bid" refused="404">{"lot": "vase", "bidder": "ann", "amount": 60}</send>
  </scenario>
</scenarios>
