<invoice>{
  for $line in /order/line
  return <item number="{$line/@id}"><code>{string($line/sku)}</code><quantity>{string($line/count)}</quantity>{
    $line/price, <text>{string($line/note)}</text>
  }</item>
}</invoice>
