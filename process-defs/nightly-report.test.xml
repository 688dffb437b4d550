<scenarios>
  <scenario name="each region gets a report on the day before" start="2030-07-01T12:00:00Z">
    <send schedule="nightly-report"/>
    <expectMessage queue="reports" match="part">{"region": "north", "from": "2030-07-01T00:30:00Z"}</expectMessage>
    <expectMessage queue="reports" match="part">{"region": "south"}</expectMessage>
  </scenario>
</scenarios>
