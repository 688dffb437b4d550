<scenarios>
  <scenario name="updates go on in order, and a gap is given up">
    <send queue="resequencer.in">{"account": "a", "number": 2}</send>
    <send queue="resequencer.in">{"account": "a", "number": 1}</send>
    <send queue="resequencer.in">{"account": "a", "number": 4}</send>
    <expectMessage queue="resequencer.out" match="part">{"number": 1}</expectMessage>
    <expectMessage queue="resequencer.out" match="part">{"number": 2}</expectMessage>
    <expectMessage queue="resequencer.out" none="yes"/>
    <advance by="5s"/>
    <expectMessage queue="resequencer.out" match="part">{"number": 4}</expectMessage>
  </scenario>

  <scenario name="the position outlives the instance">
    <send queue="resequencer.in">{"account": "a", "number": 1}</send>
    <advance by="30d"/>
    <expectInstance status="completed"/>
    <send queue="resequencer.in">{"account": "a", "number": 1}</send>
    <expectMessage queue="resequencer.rejected"><property name="rejectReason">"duplicate"</property></expectMessage>
  </scenario>
</scenarios>
