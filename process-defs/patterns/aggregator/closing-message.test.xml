<scenarios>
  <scenario name="sales are summed until the till closes">
    <send queue="closing.in">{"till": 1, "cents": 250}</send>
    <send queue="closing.in">{"till": 1, "cents": 100}</send>
    <send queue="closing.in" type="close">{"till": 1}</send>
    <expectMessage queue="closing.out">{"till": 1, "sales": 2, "cents": 350, "ending": "closedBy"}</expectMessage>
  </scenario>
</scenarios>
