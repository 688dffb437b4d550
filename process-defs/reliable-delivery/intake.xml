<!-- Reliable delivery, 1 of 3. An invoice that fails the canonical schema gets a 422; the others are published. -->
<process name="invoice-intake" xmlns="urn:baton:process" xmlns:i="urn:example:invoice">
  <receive operation="submit" variable="invoice" headers="fields" schema="invoice.xsd" createInstance="yes"/>
  <send topic="invoices.issued" headers="fields" correlationId='{$invoice | xpath("/i:invoice/@number")}'>
    <property name="region">$invoice | xpath("/i:invoice/i:region")</property>
    <body>$invoice</body>
  </send>
</process>
