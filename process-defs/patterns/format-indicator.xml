<!-- Format indicator: a message's type says which format its body has. All leave in the newest. -->
<process name="format-indicator" xmlns="urn:baton:process">
  <receive queue="formats.in" variable="customer" headers="fields" createInstance="yes"/>
  <assign variable="current">
    if $fields.type == "customer.v3" then $customer
    elif $fields.type == "customer.v2" then $customer | {id, name: "\(.first) \(.last)"}
    elif $fields.type == "customer.v1" then
      $customer | {id: xpath("number(/customer/@id)"), name: xpath("/customer/name")}
    else null end
  </assign>
  <if>
    <condition>$current</condition>
    <send queue="formats.out" headers="fields" type="customer.v3"><body>$current</body></send>
    <else>
      <send queue="formats.unknown" headers="fields"><body>$customer</body></send>
    </else>
  </if>
</process>
