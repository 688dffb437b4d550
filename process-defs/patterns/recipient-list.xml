<!-- Recipient list: works out which lenders should see an application, and sends each a copy. -->
<process name="recipient-list" xmlns="urn:baton:process">
  <receive queue="recipients.in" variable="application" headers="fields" createInstance="yes"/>
  <assign variable="lenders">
    [{name: "prime", score: 700, most: 500000}, {name: "retail", score: 550, most: 50000},
     {name: "pawn", score: 0, most: 2000}]
    | map(select($application.score >= .score and .most >= $application.amount) | .name)
  </assign>
  <forEach in='if $lenders == [] then ["none"] else $lenders end' variable="lender">
    <send queue="recipients.{$lender}" headers="fields"><body>$application</body></send>
  </forEach>
</process>
