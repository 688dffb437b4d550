<scenarios>
  <scenario name="an answer comes in time">
    <send queue="questions" correlationId="q1">{"text": "anyone there?", "patience": 60}</send>
    <expectMessage queue="replier.in" correlationId="q1" replyTo="/queue/answers">"anyone there?"</expectMessage>
    <send queue="answers" correlationId="q1">"yes"</send>
    <expectMessage queue="results" correlationId="q1">
      <property name="outcome">"answered"</property>
      <body>{"answer": "yes"}</body>
    </expectMessage>
  </scenario>

  <scenario name="patience runs out">
    <send queue="questions" correlationId="q1">{"text": "anyone there?", "patience": 60}</send>
    <advance by="60s"/>
    <expectMessage queue="results"><property name="outcome">"timeout"</property></expectMessage>
  </scenario>
</scenarios>
