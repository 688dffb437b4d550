<!-- A nightly job with parameters. Operators change its time and parameters at /api/v1/schedules/nightly-report. -->
<process name="nightly-report" xmlns="urn:baton:process">
  <receive schedule="30 2 * * *" timezone="Europe/Berlin" overlap="skip" variable="tick" createInstance="yes"
           parameters='{regions: ["north", "south"], days: 1}'/>
  <!-- The period comes from the scheduled time, so a run that is made up for later reports on the same days. -->
  <assign variable="from">($tick.scheduledAt | fromdate | floor) - $tick.parameters.days * 86400 | todate</assign>
  <forEach in="$tick.parameters.regions" variable="region">
    <send queue="reports"><body>{region: $region, from: $from, until: $tick.scheduledAt}</body></send>
  </forEach>
</process>
