<delivery>{
  for $line in /order/line, $product in /order/product
  where $product/@sku = $line/sku
  return <item number="{$line/@id}" name="{$product/name}">{string($line/count)}</item>
}</delivery>
