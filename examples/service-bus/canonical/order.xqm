(: What every mapping of an order needs. :)
module namespace o = "urn:example:order";

declare function o:value($lines as element(o:line)*) as xs:decimal {
  sum($lines/(xs:decimal(@price) * xs:integer(@count)))
};
