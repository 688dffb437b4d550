<scenarios>
  <scenario name="the first offer within the budget is taken">
    <send operation="seek">{"id": 1, "budget": 10, "patience": "1d"}</send>
    <send queue="good-enough.in">{"wish": 1, "price": 12}</send>
    <send queue="good-enough.in">{"wish": 1, "price": 9}</send>
    <expectMessage queue="good-enough.out">{"offer": {"wish": 1, "price": 9}, "ending": "goodEnough"}</expectMessage>
  </scenario>

  <scenario name="or else the cheapest, when time is up">
    <send operation="seek">{"id": 1, "budget": 10, "patience": "1d"}</send>
    <send queue="good-enough.in">{"wish": 1, "price": 12}</send>
    <send queue="good-enough.in">{"wish": 1, "price": 15}</send>
    <advance by="1d"/>
    <expectMessage queue="good-enough.out">{"offer": {"wish": 1, "price": 12}, "ending": "timeout"}</expectMessage>
  </scenario>
</scenarios>
