<scenarios>
  <scenario name="only test messages are taken">
    <send queue="purger.payments"><property name="environment">"live"</property></send>
    <expectInstance count="0"/>
    <send queue="purger.payments"><property name="environment">"test"</property></send>
    <expectInstance count="1" status="completed"/>
  </scenario>
</scenarios>
