<!-- Scatter-gather: asks several suppliers at once, and answers with the quotes that came in time, cheapest first. -->
<process name="scatter-gather" xmlns="urn:baton:process">
  <receive operation="compare" variable="inquiry" createInstance="yes"/>
  <forEach in="$inquiry.suppliers" variable="supplier" parallel="yes" timeout="{$inquiry.within}"
           collect="{$supplier, price: $quote.price}" into="quotes">
    <invoke queue="scatter.{$supplier}" variable="quote" timeout="1d" ttl="{$inquiry.within}">
      <body>{sku: $inquiry.sku}</body>
    </invoke>
  </forEach>
  <reply operation="compare"><body>$quotes | sort_by(.price)</body></reply>
</process>
