<process name="job" xmlns="urn:baton:process">
  <documentation>A timer, then request and reply with a STOMP worker that uses transactions.</documentation>
  <receive queue="jobs" variable="job" createInstance="yes"/>
  <wait for="{$job.wait}ms"/>
  <invoke queue="tasks" variable="work" timeout="1h"><body>$job</body></invoke>
  <send queue="results"><body>["done", $job.id, $job.key, $instance, null]</body></send>
  <send queue="results"><body>["answered", $work, $job.key, $instance, null]</body></send>
</process>
