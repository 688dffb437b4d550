//! The grammar of random orders, queries and stylesheets of version 2.0. `$l` is always a line, and `$root` its order.
//!
//! Nothing here raises an error, since a processor may or may not evaluate what it does not need. It also keeps clear of
//! what the standards leave open: the digits of a division, and the order of distinct values. And Saxon 9.9
//! loses items of a `for` that is grouped, and misplaces separators in a fraction.

pub const GRAMMAR: &str = r##"
row: <line sku='A' qty='1'><price>1</price><due>2024-01-31</due><note/></line>
¦ <line sku='«sku»' qty='«digit»'><price>«price»</price><due>«day»</due><note>«phrase»</note></line>
¦ <line sku='«sku»' qty='«digit»' p:tag='«word»'><price>«price»</price><due>«day»</due>
<note>«phrase»<b>«word»</b><!--«word»--></note></line>
¦ <line xmlns:q='urn:q' sku='«sku»' qty='1«digit»'><price>«price»</price><due>«day»</due><note>«word»</note><q:x/></line>

products: <product sku='A'>Ale</product><product sku='B'>Bun</product><product sku='B'>Brie</product>

sku: A ¦ B ¦ C ¦ a ¦ AB

price: 1 ¦ 0.10 ¦ 19.99 ¦ 1«digit».«digit»5 ¦ 1234567.891 ¦ -«digit».5 ¦ «digit»00

day: 2024-01-31 ¦ 2024-02-29 ¦ 2023-12-0«place» ¦ 2025-0«place»-15+02:00 ¦ 1999-1«bit»-30Z

place: 1 ¦ 2 ¦ 3 ¦ 4

bit: 0 ¦ 1

phrase: x ¦ «word» «word» ¦ a-1, b-22,c ¦ Größe «digit» ¦ &amp;«word» ¦ 12 34.5

lines: $root/line ¦ $root/line[«about»] ¦ $root/line[@sku = $l/@sku] ¦ $l/following-sibling::line[position() le «place»]
¦ reverse(«lines») ¦ subsequence(«lines», «place», «digit») ¦ ($root/line except $l) ¦ («lines» intersect «lines»)
¦ («lines» | $l) ¦ ($l, «lines») ¦ («lines»)[last()] ¦ $root/line[xs:integer(@qty) eq «int»]
¦ (for $p in $root/product return $root/line[@sku = $p/@sku])

span: $root/line ¦ $root/line[«about»] ¦ reverse(«span») ¦ («lines» | $l)

about: @qty > 1 ¦ @sku = ('A', 'C') ¦ price ge '2' ¦ xs:decimal(price) gt «decimal» ¦ note/b ¦ matches(note, '«regex»')
¦ xs:date(due) lt «date» ¦ position() mod 2 eq «bit» ¦ not(@sku = preceding-sibling::line/@sku) ¦ . >> $l

int: 2 ¦ «digit» ¦ count(«lines») ¦ xs:integer($l/@qty) ¦ («int» + «int») ¦ («int» * «int» - 5) ¦ («int» idiv «place»)
¦ («int» mod «place») ¦ string-length(«text») ¦ f:sum(«digit») ¦ year-from-date(«date») ¦ xs:integer(«decimal»)
¦ days-from-duration(«date» - «date») ¦ count(distinct-values(«lines»/@sku)) ¦ (if («holds») then «int» else 9)

decimal: 1.5 ¦ «int» ¦ f:net($l) ¦ xs:decimal($l/price) ¦ («decimal» + «decimal») ¦ («decimal» * 1.19) ¦ («int» div 4)
¦ sum(for $x in «lines» return f:net($x)) ¦ round(«decimal») ¦ round-half-to-even(«decimal», 1) ¦ abs(«decimal»)
¦ floor(«decimal») ¦ max((0, «lines»/xs:decimal(price)))

double: 1e0 ¦ ($l/price * $l/@qty) ¦ sum(«lines»/@qty) ¦ number($l/note) ¦ («double» div «digit») ¦ («int» * 2.5e5)
¦ min((1e2, «lines»/price)) ¦ ceiling(«double»)

date: xs:date('2024-02-01') ¦ xs:date($l/due) ¦ («date» + xs:yearMonthDuration('P«digit»M'))
¦ («date» - xs:dayTimeDuration('P«digit»0D')) ¦ max(($l, «lines»)/xs:date(due))

regex: \d+ ¦ [a-c]-(\d+) ¦ (\p{L})(\p{Ll}*) ¦ ,\s* ¦ ^. ¦ (x|y)+? ¦ [\w-[\d]]

text: 'x' ¦ string($l/note) ¦ concat(«text», '-', «atom») ¦ upper-case(«text») ¦ normalize-space(«text»)
¦ string-join(«lines»/@sku, '/') ¦ replace(«text», '«regex»', '[$0]') ¦ substring(«text», «place», «digit»)
¦ string-join(tokenize(«text», '«regex»'), '|') ¦ translate(«text», 'xA', 'Y') ¦ encode-for-uri(«text») ¦ string(«atom»)
¦ format-date(«date», '«calendar»')

calendar: [Y0001]-[M01]-[D01] ¦ [D] [MNn] [Y] ¦ [FNn,3-3] [D1o] ¦ [d] [Y01] [MI]

holds: true() ¦ «decimal» gt «decimal» ¦ «lines»/@qty = «int» ¦ «text» le «text» ¦ exists(«lines») ¦ «date» eq «date»
¦ (some $x in «lines» satisfies f:net($x) gt «decimal») ¦ (every $x in «lines» satisfies $x/@qty > «digit»)
¦ $l/note castable as xs:decimal ¦ («atom») instance of xs:decimal ¦ deep-equal($l/note, «lines»/note) ¦ not(«holds»)

atom: 1 ¦ «int» ¦ «decimal» ¦ «double» ¦ «text» ¦ «date» ¦ («holds») ¦ («date» - «date»)

things: 1 ¦ «atom» ¦ («things», «things») ¦ «lines»/note ¦ «lines»/note/text() ¦ («lines»)[1] ¦ data(«lines»/@sku)
¦ («place» to «digit») ¦ () ¦ '' ¦ index-of(«lines»/@sku, 'B') ¦ $l/note/node()

query: «atom» ¦ «things» ¦ («query», «query») ¦ <e a="{«things»}-{«atom»}">{«query»} x {«query»}{«query»}</e>
¦ <p:e xmlns="urn:d">{1}<in/></p:e> ¦ element {concat('e', «digit»)} {$l/@*, attribute n {«things»}, «query»}
¦ (for $l at $i in «lines» where «holds» stable order by «order» return <r i="{$i}">{«query»}</r>)
¦ (for $l in «lines» stable order by «order», «order» return string($l/@sku))
¦ (for $s in distinct-values(«lines»/@sku) let $all := $root/line[@sku = $s] order by $s
return <g sku="{$s}">{sum($all/f:net(.))}</g>)
¦ (for $l in «lines», $p in $root/product where $p/@sku = $l/@sku return <j>{$p/text(), «atom»}</j>)
¦ (for $x in «lines» group by $k := string($x/@sku) order by $k return <g k="{$k}">{count($x)}</g>)
¦ (let $v := <v>{«query»}</v> return (count($v/node()), count($v/..), $v))
¦ (typeswitch («things») case xs:integer return 'i' case $s as xs:string+ return $s case element()* return 'e'
default $d return count($d))
¦ (switch (string($l/@sku)) case 'A' case 'B' return «atom» default return «text» || «atom»)
¦ (if («holds») then «query» else «query») ¦ text {«things»} ¦ comment {«int»} ¦ document {«query»}
¦ (try {xs:decimal($l/note) + 1} catch * {'no'})

order: f:net($l) ¦ $l/@sku «direction» ¦ xs:date($l/due) «direction» ¦ $l/note/b «direction» empty greatest
¦ number($l/note) empty least

does: <e/> ¦ «does»«does» ¦ <xsl:value-of select="«things»"/> ¦ <xsl:sequence select="«things»"/>
¦ <xsl:value-of select="«things»" separator="{«int»};"/> ¦ <xsl:value-of separator=",">«does»«does»</xsl:value-of>
¦ <p:e a="{«things»}"><xsl:attribute name="b" select="«things»"/><xsl:attribute name="c">«does»</xsl:attribute>«does»</p:e>
¦ <xsl:copy-of select="«things»" copy-namespaces="«yes»"/> ¦ <xsl:if test="«holds»">«does»</xsl:if>
¦ <xsl:for-each select="«lines»">«sorts»<xsl:variable name="l" select="."/><r i="{position()}">«does»</r></xsl:for-each>
¦ <xsl:for-each select="«things»"><xsl:copy/></xsl:for-each>
¦ <xsl:for-each-group «criterion»>«ranks»<xsl:variable name="l" select="."/>
<g at="{position()}/{last()}" skus="{current-group()/@sku}">«does»</g></xsl:for-each-group>
¦ <xsl:for-each-group select="«span»" group-by="«grouped»"><xsl:sort select="string(current-grouping-key())"/>
<g k="{current-grouping-key()}" n="{sum(current-group()[@qty > 1]/f:net(.))}"/></xsl:for-each-group>
¦ <xsl:variable name="v" as="item()*">«does»«does»</xsl:variable><v n="{count($v)}"><xsl:sequence select="reverse($v)"/></v>
¦ <xsl:variable name="v">«does»<xsl:text/></xsl:variable><v n="{count($v/node())}" s="{$v}"><xsl:copy-of select="$v"/></v>
¦ <xsl:variable name="v" as="xs:string*"><xsl:value-of select="«things»"/><e>«does»</e></xsl:variable><xsl:sequence select="$v"/>
¦ <xsl:analyze-string select="«text»" regex="{'«regex»'}" flags="«flags»">
<xsl:matching-substring><m at="{position()}/{last()}" g="{regex-group(1)}"><xsl:value-of select="."/></m></xsl:matching-substring>
<xsl:non-matching-substring><xsl:sequence select="."/></xsl:non-matching-substring></xsl:analyze-string>
¦ <xsl:perform-sort select="«lines»/@qty/xs:integer(.)"><xsl:sort order="«direction»"/></xsl:perform-sort>
¦ <xsl:apply-templates select="«lines»" mode="«mode»"><xsl:with-param name="t" select="«atom»" tunnel="«yes»"/></xsl:apply-templates>
¦ <xsl:apply-templates select="$l" mode="«mode»"/>
¦ <xsl:call-template name="t"><xsl:with-param name="n" select="$l/@qty"/><xsl:with-param name="t" tunnel="yes">«does»</xsl:with-param></xsl:call-template>
¦ <xsl:value-of select="key('sku', «lines»/@sku, $root)/@qty, count(key('qty', «decimal», $root))"/>
¦ <xsl:value-of select="format-number(«decimal», '«format2»')"/>
¦ <xsl:number value="count(«lines») + 1, «place»" format="«numeral»"/> ¦ <xsl:number select="$l" format="«numeral»"/>
¦ <xsl:element name="n"><xsl:namespace name="z" select="'urn:z'"/><xsl:comment select="«int», «int»"/></xsl:element>
¦ <xsl:document>«does»</xsl:document> ¦ <xsl:text>«word»</xsl:text> ¦ <e xsl:use-when="«bit» = 1"/>
¦ <old xsl:version="1.0" a="{$root/line/@qty}"><xsl:value-of select="$root/line/price + '1' > '10'"/></old>

yes: yes ¦ no

flags: ¦ i

direction: ascending ¦ descending

mode: #default ¦ m ¦ n

modes: #default ¦ m ¦ m n ¦ #all ¦ #default n

sorts: ¦ <xsl:sort select="f:net(.)" order="«direction»"/> ¦ <xsl:sort select="@sku"/><xsl:sort select="xs:date(due)" order="«direction»"/>
¦ <xsl:sort select="note/b" order="«direction»"/> ¦ <xsl:sort select="note" data-type="number"/> ¦ <xsl:sort><xsl:value-of select="price"/></xsl:sort>

ranks: ¦ «sorts» ¦ <xsl:sort select="count(current-group())" order="«direction»"/>

grouped: @sku ¦ @qty mod 2 ¦ xs:decimal(price) ¦ tokenize(note, ' ') ¦ note/b ¦ @sku, 'A'

criterion: select="«span»" group-by="«grouped»" ¦ select="«span»" group-adjacent="@qty > 1"
¦ select="«span»" group-adjacent="@sku" ¦ select="«span»" group-starting-with="line[«plain»]"
¦ select="«span»" group-ending-with="*[«plain»]"

plain: @qty > 1 ¦ @sku = 'A' ¦ note/b ¦ position() mod 3 = 0

match: line ¦ line[«plain»] ¦ element(line) ¦ * ¦ *:note ¦ order/line | b ¦ text() ¦ key('sku', 'B') ¦ line[«plain»]//node()
¦ element() ¦ note[. > 1]

format2: 0.00 ¦ #,##0.0# ¦ #.00 ¦ 0000;(0000) ¦ #0% ¦ #,##,##0.000 ¦ EUR 0

numeral: 1 ¦ (a) ¦ I.01 ¦ Ww ¦ w

rule: <xsl:template match="«match»" mode="«modes»"><hit><xsl:next-match/></hit></xsl:template>
¦ <xsl:template match="«match»" mode="«modes»" priority="«digit»"><xsl:param name="t" tunnel="«yes»" select="'none'"/>
<t v="{$t}"><xsl:apply-templates mode="#current"/></t></xsl:template>
¦ <xsl:template match="«match»" mode="«modes»"><xsl:copy copy-namespaces="«yes»"><xsl:copy-of select="@*"/>
<xsl:next-match><xsl:with-param name="t" select="name()" tunnel="«yes»"/></xsl:next-match></xsl:copy></xsl:template>
¦ <xsl:template match="«match»" mode="«modes»" as="xs:string+"><xsl:sequence select="name(), string(position())"/></xsl:template>
"##;
