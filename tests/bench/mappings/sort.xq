<sorted>{
  for $line in /order/line
  stable order by xs:decimal($line/price) descending, string($line/sku)
  return $line
}</sorted>
