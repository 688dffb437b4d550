<scenarios>
  <scenario name="only readings out of range go on">
    <send queue="filter.in">{"celsius": 5}</send>
    <send queue="filter.in">{"celsius": 9}</send>
    <expectMessage queue="filter.out">{"celsius": 9}</expectMessage>
    <expectMessage queue="filter.out" none="yes"/>
  </scenario>
</scenarios>
