<!-- A seller on the trading hub that bids for anything, but only in Europe. -->
<process name="seller-wholesaler" xmlns="urn:baton:process">
  <receive topic="hub.requests.>" selector="region = 'EU'" variable="request" headers="fields" createInstance="yes"/>
  <send inReplyTo="fields">
    <body>{seller: "wholesaler", price: ($request.quantity * 9)}</body>
  </send>
</process>
