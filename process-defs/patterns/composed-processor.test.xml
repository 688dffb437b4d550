<scenarios>
  <scenario name="the answers are joined in the order of the items">
    <stub queue="composed.freezer" after="1m">{"available": false}</stub>
    <stub queue="composed.shelf">{"available": true}</stub>
    <send queue="composed.in">{"id": 7, "items": [{"sku": "ice", "frozen": true}, {"sku": "tea"}]}</send>
    <expectMessage queue="composed.out" none="yes"/>
    <advance by="1m"/>
    <expectMessage queue="composed.out" match="part">
      {"items": [{"sku": "ice", "available": false}, {"sku": "tea", "available": true}], "complete": false}
    </expectMessage>
  </scenario>
</scenarios>
