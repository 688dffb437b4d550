<scenarios>
  <deploy path="request-reply.xml"/>
  <deploy path="return-address.xml"/>

  <scenario name="the answering side gives the rate">
    <send operation="convert">{"amount": 100, "currency": "USD"}</send>
    <expectReply>{"euros": 75}</expectReply>
  </scenario>
</scenarios>
