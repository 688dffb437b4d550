<!-- Reliable delivery, 3 of 3. Logs an invoice that passed through every tier, and keeps it under its number. -->
<process name="invoice-failure" xmlns="urn:baton:process">
  <receive queue="invoices.failed" variable="invoice" headers="fields" createInstance="yes">
    <correlation set="invoice" key=".correlationId" initiate="yes"/>
  </receive>
  <log level="error">
    "invoice \($fields.correlationId) failed in \($fields.properties.tier) rounds: \($fields.properties.failure)"
  </log>
</process>
