<scenarios>
  <scenario name="each item is marked with its place">
    <send queue="splitter.in">{"id": 7, "customer": "ann", "items": [{"sku": "ice"}, {"sku": "tea"}]}</send>
    <expectMessage queue="splitter.out" correlationId="7">{"sku": "ice", "customer": "ann"}</expectMessage>
    <expectMessage queue="splitter.out">
      <property name="position">2</property>
      <property name="size">2</property>
    </expectMessage>
  </scenario>
</scenarios>
