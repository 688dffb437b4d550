<scenarios>
  <scenario name="a whole order goes on, and an incomplete one is set aside">
    <send queue="count.in" correlationId="a"><property name="size">2</property><body>"ice"</body></send>
    <send queue="count.in" correlationId="b"><property name="size">2</property><body>"jam"</body></send>
    <send queue="count.in" correlationId="a"><property name="size">2</property><body>"tea"</body></send>
    <expectMessage queue="count.out" correlationId="a">["ice", "tea"]</expectMessage>
    <advance by="1h"/>
    <expectMessage queue="count.incomplete" correlationId="b">["jam"]</expectMessage>
  </scenario>
</scenarios>
