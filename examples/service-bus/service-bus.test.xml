<scenarios process="order-intake">
  <deploy path="."/>

  <scenario name="a European order is shipped">
    <stub endpoint="carrier">{"tracking": "T-1"}</stub>
    <send operation="submit">
      <body>
        <order xmlns="urn:example:order" number="A-1">
          <region>EU</region><customer>Acme</customer><line sku="pen" count="3" price="0.10"/>
        </order>
      </body>
    </send>
    <expectMessage queue="shipping.done" correlationId="A-1">{"tracking": "T-1"}</expectMessage>
  </scenario>

  <scenario name="an order that fails every tier is kept">
    <stub endpoint="carrier" status="503"/>
    <send operation="submit">
      <body>
        <order xmlns="urn:example:order" number="A-1">
          <region>EU</region><customer>Acme</customer><line sku="pen" count="3" price="0.10"/>
        </order>
      </body>
    </send>
    <advance by="5h"/>
    <expectMessage queue="shipping.retry" delay="1m"/>
    <expectMessage queue="shipping.retry" delay="15m"/>
    <expectMessage queue="shipping.retry" delay="4h"/>
    <expectMessage queue="shipping.failed" correlationId="A-1"/>
  </scenario>
</scenarios>
