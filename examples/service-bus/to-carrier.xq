(: From the canonical order to the carrier's shipment, which has one parcel for each article. :)
import module namespace o = "urn:example:order" at "library:canonical/order.xqm";
declare default element namespace "urn:example:carrier";

declare variable $order as element(o:order) external;
declare variable $account as xs:string external;

<ship>
  <account>{$account}</account>
  <reference>{string($order/@number)}</reference>
  <recipient>{upper-case($order/o:customer)}</recipient>
  {
    for $line in $order/o:line
    group by $sku := string($line/@sku)
    return <parcel article="{$sku}" pieces="{sum($line/xs:integer(@count))}" value="{o:value($line)}"/>
  }
</ship>
