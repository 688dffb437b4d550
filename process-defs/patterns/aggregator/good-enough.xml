<!-- Aggregator that takes the first offer within the budget, or else the cheapest when time is up. -->
<process name="aggregate-good-enough" xmlns="urn:baton:process">
  <receive operation="seek" variable="wish" createInstance="yes">
    <correlation set="wish" key=".body.id" initiate="yes"/>
  </receive>
  <aggregate queue="good-enough.in" variable="offer" into="offers" endedBy="ending" timeout="{$wish.patience}">
    <correlation set="wish" key=".body.wish"/>
    <goodEnough>$wish.budget >= $offer.price</goodEnough>
  </aggregate>
  <send queue="good-enough.out"><body>{offer: ($offers | min_by(.price)), $ending}</body></send>
</process>
