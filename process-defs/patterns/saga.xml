<!-- Saga: books a flight and a hotel, and then charges for them. If a step fails, those before it are undone, newest
     first. The endpoint "agency" has the booking services. -->
<process name="saga" xmlns="urn:baton:process">
  <receive operation="book" variable="trip" createInstance="yes"/>
  <invoke name="flight" endpoint="agency" path="/flights" variable="flight" retry="1s 5s">
    <body>{to: $trip.city}</body>
    <compensationHandler>
      <invoke endpoint="agency" path="/flights/cancel" retry="1s 1m 1h"><body>$flight</body></invoke>
    </compensationHandler>
  </invoke>
  <invoke name="hotel" endpoint="agency" path="/hotels" variable="hotel" retry="1s 5s">
    <body>{in: $trip.city}</body>
    <compensationHandler>
      <invoke endpoint="agency" path="/hotels/cancel" retry="1s 1m 1h"><body>$hotel</body></invoke>
    </compensationHandler>
  </invoke>
  <invoke name="charge" endpoint="agency" path="/charges" retry="1s 5s">
    <body>{amount: ($flight.price + $hotel.price)}</body>
  </invoke>
  <reply operation="book"><body>{flight: $flight.id, hotel: $hotel.id}</body></reply>
  <faultHandlers>
    <catch faultName="callFailed">
      <compensate/>
      <reply operation="book" faultName="notBooked"><body>{failed: $fault.activity}</body></reply>
    </catch>
  </faultHandlers>
</process>
