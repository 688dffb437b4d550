<scenarios>
  <scenario name="interleaved parts are collected by batch">
    <send queue="parts">{"batch": "a", "n": 2, "of": 2}</send>
    <send queue="parts">{"batch": "b", "n": 1, "of": 2}</send>
    <expectMessage queue="batches" none="yes"/>
    <send queue="parts">{"batch": "a", "n": 1, "of": 2}</send>
    <send queue="parts">{"batch": "b", "n": 2, "of": 2}</send>
    <expectMessage queue="batches">{"batch": "a", "numbers": [2, 1]}</expectMessage>
    <expectMessage queue="batches">{"batch": "b", "numbers": [1, 2]}</expectMessage>
  </scenario>
</scenarios>
