<scenarios>
  <scenario name="each lender that fits gets a copy">
    <setting name="lenders">
      [{"name": "prime", "score": 700, "most": 500000}, {"name": "easy", "score": 400, "most": 20000}]
    </setting>
    <send queue="recipients.in">{"score": 720, "amount": 10000}</send>
    <expectMessage queue="recipients.prime"/>
    <expectMessage queue="recipients.easy"/>
    <send queue="recipients.in">{"score": 500, "amount": 30000}</send>
    <expectMessage queue="recipients.none">{"score": 500, "amount": 30000}</expectMessage>
  </scenario>
</scenarios>
