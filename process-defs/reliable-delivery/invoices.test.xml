<scenarios process="invoice-intake">
  <deploy path="."/>

  <scenario name="a European invoice reaches the ledger">
    <stub endpoint="ledger"/>
    <send operation="submit">
      <body>
        <invoice xmlns="urn:example:invoice" number="R-1">
          <region>EU</region><customer>Acme</customer><amount>10.10</amount>
        </invoice>
      </body>
    </send>
    <expectMessage topic="invoices.issued" correlationId="R-1"/>
    <expectCall endpoint="ledger">
      <body>
        <post xmlns="urn:example:ledger"><reference>R-1</reference><debtor>Acme</debtor><debit>10.10</debit></post>
      </body>
    </expectCall>
  </scenario>

  <scenario name="an invoice that fails the schema is refused">
    <send operation="submit" refused="422"><body><invoice xmlns="urn:example:invoice"/></body></send>
  </scenario>

  <scenario name="after every tier it is logged as failed">
    <stub endpoint="ledger" fail="timeout" times="3"/>
    <stub endpoint="ledger" status="500"/>
    <send operation="submit">
      <body>
        <invoice xmlns="urn:example:invoice" number="R-1">
          <region>EU</region><customer>Acme</customer><amount>10.10</amount>
        </invoice>
      </body>
    </send>
    <advance by="5h"/>
    <expectMessage queue="invoices.retry" delay="1m"/>
    <expectMessage queue="invoices.retry" delay="15m"/>
    <expectMessage queue="invoices.retry" delay="4h"/>
    <expectInstance process="invoice-failure" key="R-1" status="completed"/>
  </scenario>
</scenarios>
