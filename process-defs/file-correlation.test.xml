<scenarios>
  <scenario name="the reply is appended to the results">
    <send directory="keys"><property name="fileName">"first.txt"</property><body>"A-17\n"</body></send>
    <expectMessage queue="lookups" correlationId="A-17">{"key": "A-17", "file": "first.txt"}</expectMessage>
    <send queue="lookups.replies" correlationId="A-17">{"price": 9}</send>
    <expectCall file="results/lookups.jsonl" match="part">{"outcome": "answered", "reply": {"price": 9}}</expectCall>
    <expectInstance status="completed"/>
  </scenario>

  <scenario name="so is a timeout">
    <send directory="keys">"A-17"</send>
    <advance by="30s"/>
    <expectCall file="results/lookups.jsonl" match="part">{"key": "A-17", "outcome": "timeout"}</expectCall>
  </scenario>
</scenarios>
