<scenarios>
  <scenario name="two seconds of quiet end a digest">
    <send queue="timeout.in">{"host": "db", "text": "slow"}</send>
    <advance by="1999ms"/>
    <send queue="timeout.in">{"host": "db", "text": "down"}</send>
    <advance by="2s"/>
    <expectMessage queue="timeout.out">{"host": "db", "alerts": ["slow", "down"], "ending": "idle"}</expectMessage>
  </scenario>
</scenarios>
