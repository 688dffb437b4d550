<!-- Aggregator with a closing message: a till's sales are summed as they come, until it sends one of type "close". -->
<process name="aggregate-closing-message" xmlns="urn:baton:process">
  <aggregate queue="closing.in" variable="sale" counter="sales" endedBy="ending" createInstance="yes" timeout="1d">
    <correlation set="till" key=".body.till" initiate="join"/>
    <closedBy queue="closing.in" selector="JMSType = 'close'" variable="closing">
      <correlation set="till" key=".body.till" initiate="join"/>
    </closedBy>
    <assign variable="cents">$cents + $sale.cents</assign>
  </aggregate>
  <send queue="closing.out"><body>{till: ($closing // $sale).till, $sales, cents: ($cents // 0), $ending}</body></send>
</process>
