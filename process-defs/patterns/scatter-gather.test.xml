<scenarios>
  <scenario name="the quotes that come in time are answered, cheapest first">
    <stub queue="scatter.dear" after="1s">{"price": 9}</stub>
    <stub queue="scatter.cheap" after="2s">{"price": 7}</stub>
    <stub queue="scatter.slow" after="1m">{"price": 1}</stub>
    <send operation="compare">{"sku": "tea", "suppliers": ["dear", "slow", "cheap"], "within": "5s"}</send>
    <advance by="5s"/>
    <expectReply>[{"supplier": "cheap", "price": 7}, {"supplier": "dear", "price": 9}]</expectReply>
  </scenario>
</scenarios>
