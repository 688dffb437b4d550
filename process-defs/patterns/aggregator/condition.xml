<!-- Aggregator with a condition: parcels for one depot make a load once they weigh 100 kg. Then a new one starts. -->
<process name="aggregate-condition" xmlns="urn:baton:process">
  <aggregate queue="condition.in" variable="parcel" collect="$parcel.id" into="parcels" endedBy="ending"
             createInstance="yes" timeout="4h">
    <correlation set="depot" key=".body.depot" initiate="join"/>
    <assign variable="kg">$kg + $parcel.kg</assign>
    <condition>$kg >= 100</condition>
  </aggregate>
  <send queue="condition.out"><body>{depot: $parcel.depot, $parcels, $kg, $ending}</body></send>
</process>
