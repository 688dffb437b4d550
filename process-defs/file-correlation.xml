<!-- File-triggered correlation: a file's text is the key of a request, whose reply races a timeout.
     Try it with `echo A-17 > baton-files/keys/first.txt`, and answer the message in the queue `lookups`. -->
<process name="file-correlation" xmlns="urn:baton:process">
  <receive directory="keys" pattern="*.txt" variable="text" headers="file" createInstance="yes">
    <correlation set="lookup" key=".body | trim" initiate="yes"/>
  </receive>
  <assign variable="result">{key: $text | trim, file: $file.properties.fileName}</assign>
  <send queue="lookups" correlationId="{$result.key}" replyTo="/queue/lookups.replies"><body>$result</body></send>
  <pick>
    <onMessage queue="lookups.replies" variable="reply">
      <correlation set="lookup" key=".correlationId"/>
      <assign variable="result">$result + {outcome: "answered", reply: $reply}</assign>
    </onMessage>
    <onAlarm for="30s">
      <assign variable="result">$result + {outcome: "timeout"}</assign>
    </onAlarm>
  </pick>
  <write file="results/lookups.jsonl" mode="append"><body>$result</body></write>
</process>
