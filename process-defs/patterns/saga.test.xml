<scenarios>
  <scenario name="a trip is booked, through one outage">
    <stub endpoint="agency" path="/flights">{"id": "F1", "price": 300}</stub>
    <stub endpoint="agency" path="/hotels">{"id": "H1", "price": 200}</stub>
    <stub endpoint="agency" path="/charges"/>
    <stub endpoint="agency" path="/charges" fail="unreachable" times="1"/>
    <send operation="book">{"city": "Oslo"}</send>
    <expectReply none="yes"/>
    <advance by="1s"/>
    <expectCall path="/charges">{"amount": 500}</expectCall>
    <expectReply>{"flight": "F1", "hotel": "H1"}</expectReply>
  </scenario>

  <scenario name="a refused charge undoes the hotel, and then the flight">
    <stub endpoint="agency" path="/flights">{"id": "F1", "price": 300}</stub>
    <stub endpoint="agency" path="/hotels">{"id": "H1", "price": 200}</stub>
    <stub endpoint="agency" path="/charges" status="402"/>
    <stub endpoint="agency" path="*/cancel"/>
    <send operation="book">{"city": "Oslo"}</send>
    <expectCall path="/hotels/cancel" match="part">{"id": "H1"}</expectCall>
    <expectCall path="/flights/cancel" match="part">{"id": "F1"}</expectCall>
    <expectReply faultName="notBooked">{"failed": "charge"}</expectReply>
  </scenario>
</scenarios>
