<scenarios>
  <scenario name="each order goes where its content calls for">
    <send queue="router.in" correlationId="1">{"total": 10000, "country": "DE"}</send>
    <send queue="router.in" correlationId="2">{"total": 5, "country": "DE"}</send>
    <send queue="router.in" correlationId="3">{"total": 5, "country": "JP"}</send>
    <expectMessage queue="router.approval" correlationId="1"/>
    <expectMessage queue="router.europe" correlationId="2"/>
    <expectMessage queue="router.export" correlationId="3">{"total": 5, "country": "JP"}</expectMessage>
  </scenario>
</scenarios>
