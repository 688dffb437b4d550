<scenarios>
  <scenario name="old formats leave in the newest">
    <send queue="formats.in" type="customer.v1"><body><customer id="1"><name>Ann Lee</name></customer></body></send>
    <send queue="formats.in" type="customer.v2">{"id": 2, "first": "Bo", "last": "Ek"}</send>
    <expectMessage queue="formats.out" type="customer.v3">{"id": 1, "name": "Ann Lee"}</expectMessage>
    <expectMessage queue="formats.out" type="customer.v3">{"id": 2, "name": "Bo Ek"}</expectMessage>
  </scenario>

  <scenario name="an unknown format is set aside">
    <send queue="formats.in" type="customer.v9">"?"</send>
    <expectMessage queue="formats.unknown" type="customer.v9">"?"</expectMessage>
  </scenario>
</scenarios>
