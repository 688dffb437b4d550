<!-- Recipient list: sends a copy of an application to each lender that it fits. The setting "lenders" lists them, as
     in [{"name": "prime", "score": 700, "most": 500000}]. -->
<process name="recipient-list" xmlns="urn:baton:process">
  <receive queue="recipients.in" variable="application" headers="fields" createInstance="yes"/>
  <assign variable="lenders">
    $settings.lenders // [] | map(select($application.score >= .score and .most >= $application.amount) | .name)
  </assign>
  <forEach in='if $lenders == [] then ["none"] else $lenders end' variable="lender">
    <send queue="recipients.{$lender}" headers="fields"><body>$application</body></send>
  </forEach>
</process>
