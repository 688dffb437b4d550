<!-- Store and forward: senders never wait, and a slow consumer gets one message at a time, in order. If it stays down
     through all the retries, the incident holds up the line until an operator retries it. -->
<process name="store-and-forward" xmlns="urn:baton:process">
  <receive queue="forward.in" variable="message" oneAtATime="queue" createInstance="yes"/>
  <invoke endpoint="consumer" timeout="2m" retry="500ms 5s 1m 10m 1h">
    <body>$message</body>
  </invoke>
</process>
