<!-- Channel purger: takes leftover test messages off a queue, and leaves the others for its consumers. -->
<process name="channel-purger" xmlns="urn:baton:process">
  <receive queue="purger.payments" selector="environment = 'test'" headers="fields" createInstance="yes"/>
  <log>"purged \($fields.id)"</log>
</process>
