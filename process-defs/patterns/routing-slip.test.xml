<scenarios>
  <scenario name="a document passes through its steps in order">
    <stub queue="slip.step.scan">"scanned"</stub>
    <stub queue="slip.step.sign">"signed"</stub>
    <send queue="slip.in"><property name="slip">"scan,sign"</property><body>"draft"</body></send>
    <expectCall queue="slip.step.scan">"draft"</expectCall>
    <expectCall queue="slip.step.sign">"scanned"</expectCall>
    <expectMessage queue="slip.out">"signed"</expectMessage>
  </scenario>
</scenarios>
