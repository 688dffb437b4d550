<!-- Auction: each bidder hears at once whether they lead. It closes at its deadline or its buy-now price. -->
<process name="auction" xmlns="urn:baton:process">
  <receive operation="open" variable="lot" createInstance="yes">
    <correlation set="lot" key=".body.lot" initiate="yes"/>
  </receive>
  <aggregate operation="bid" variable="bid" schema="bid.schema.json" hold="0s" counter="bids" endedBy="ending"
             timeout="{$lot.duration}">
    <correlation set="lot" key=".body.lot"/>
    <assign variable="leads">$bid.amount > ($best.amount // 0)</assign>
    <assign variable="best">if $leads then $bid else $best end</assign>
    <reply operation="bid"><body>{$leads, highest: $best.amount}</body></reply>
    <goodEnough>$lot.buyNow and $bid.amount >= $lot.buyNow</goodEnough>
  </aggregate>
  <send queue="auction.results">
    <body>{lot: $lot.lot, winner: $best.bidder, amount: $best.amount, $bids, $ending}</body>
  </send>
</process>
