<scenarios>
  <scenario name="a load leaves at 100 kg, and what is left after four hours">
    <send queue="condition.in">{"depot": "north", "id": 1, "kg": 60}</send>
    <send queue="condition.in">{"depot": "north", "id": 2, "kg": 40}</send>
    <send queue="condition.in">{"depot": "north", "id": 3, "kg": 5}</send>
    <expectMessage queue="condition.out" match="part">{"parcels": [1, 2], "ending": "condition"}</expectMessage>
    <advance by="4h"/>
    <expectMessage queue="condition.out" match="part">{"parcels": [3], "ending": "timeout"}</expectMessage>
  </scenario>
</scenarios>
