<scenarios>
  <scenario name="a new route applies to the next order">
    <send queue="dynamic.in">{"product": "tea"}</send>
    <expectMessage queue="dynamic.to.nobody"/>
    <setting name="suppliers">{"tea": "assam"}</setting>
    <send queue="dynamic.in">{"product": "tea"}</send>
    <expectMessage queue="dynamic.to.assam">{"product": "tea"}</expectMessage>
  </scenario>
</scenarios>
