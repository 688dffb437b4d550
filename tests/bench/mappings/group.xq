<totals>{
  for $line in /order/line
  group by $sku := string($line/sku)
  order by $sku
  return <total sku="{$sku}" lines="{count($line)}">{sum($line/(xs:decimal(price) * xs:integer(count)))}</total>
}</totals>
