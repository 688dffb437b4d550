<!-- Trading hub. Publishes a buyer's request under its category, such as metals.copper, and takes bids at its return
     address until the deadline. The lowest wins, and of equal ones the first. A late bid becomes a dead letter. -->
<process name="trading-hub" xmlns="urn:baton:process">
  <receive operation="buy" variable="request" createInstance="yes"/>
  <send topic="hub.requests.{$request.category}" replyTo="/queue/hub.bids" correlationId="{$instance.id}"
        ttl="{$request.within}">
    <correlation set="request" key=".correlationId" initiate="yes"/>
    <property name="quantity">$request.quantity</property>
    <property name="region">$request.region</property>
    <body>$request</body>
  </send>
  <aggregate queue="hub.bids" variable="bid" schema="offer.schema.json" hold="0s" into="bids"
             timeout="{$request.within}">
    <correlation set="request" key=".correlationId"/>
  </aggregate>
  <assign variable="winner">$bids | sort_by(.price) | .[0]</assign>
  <if>
    <condition>$winner</condition>
    <send queue="hub.awards.{$winner.seller}" correlationId="{$instance.id}"><body>$request + $winner</body></send>
  </if>
  <reply operation="buy"><body>{$winner, bids: ($bids | length)}</body></reply>
</process>
