<!-- A seller on the trading hub that bids for any metal, but only in bulk. -->
<process name="seller-smelter" xmlns="urn:baton:process">
  <receive topic="hub.requests.metals.>" selector="quantity >= 100" variable="request" headers="fields"
           createInstance="yes"/>
  <send inReplyTo="fields">
    <body>{seller: "smelter", price: ($request.quantity * 7)}</body>
  </send>
</process>
