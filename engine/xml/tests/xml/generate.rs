//! Seeded random documents, expressions and templates. They keep clear of where libxml2 departs from the standards:
//! numbers with exponents or many digits, steps that start from an attribute, and the context node after
//! `xsl:apply-imports`.

pub struct Random(pub u64);

impl Random {
    /// SplitMix64.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((z ^ (z >> 31)) % bound as u64) as usize
    }

    /// Expands each `«rule»` in `text` to a random alternative. Past `depth`, that is a rule's first.
    pub fn expand(&mut self, text: &str, depth: usize) -> String {
        let Some((before, rest)) = text.split_once('«') else { return text.to_owned() };
        let (rule, after) = rest.split_once('»').expect("a closed rule");
        let alternatives = alternatives(rule);
        let chosen = if depth == 0 { 0 } else { self.below(alternatives.len()) };
        before.to_owned() + &self.expand(alternatives[chosen], depth.saturating_sub(1)) + &self.expand(after, depth)
    }

    pub fn document(&mut self) -> String {
        self.expand("<r xmlns:p='urn:p' n='0'>«element»«content»«element»«element»</r>", 6)
    }

    /// One with enough children for their lists to be shared and indexed.
    pub fn long_document(&mut self) -> String {
        let lines: String = (0..70).map(|_| self.expand("«line»", 4)).collect();
        format!("<r>{lines}</r>")
    }
}

fn alternatives(rule: &str) -> Vec<&'static str> {
    let find = |grammar: &'static str| grammar.split_once(&format!("\n{rule}:"));
    let (_, body) = find(GRAMMAR).or_else(|| find(crate::mappings::GRAMMAR)).expect("a known rule");
    body.split("\n\n").next().unwrap_or_default().split('¦').map(str::trim).collect()
}

const GRAMMAR: &str = r#"
element: <a n='1'/> ¦ <a «attributes»>«content»«content»</a> ¦ <b «attributes»>«content»«element»«content»</b>
¦ <c «attributes»>«word»</c> ¦ <p:a «attributes»>«element»«element»</p:a> ¦ <b xmlns='urn:d'>«content»</b>

attributes: ¦ n='«digit»' ¦ n='«digit»' k='«word»' ¦ xml:lang='en-GB' p:k='«word»'

content: «word» ¦ «element» ¦ «element»«element» ¦ <!--«word»--> ¦ <?pi «word»?> ¦ &#32; ¦ &lt;«word»

word: 1 ¦ «digit» ¦ x ¦ X y ¦ ü  x ¦ 2.5 ¦ -3

digit: 1 ¦ 2 ¦ 3 ¦ 0 ¦ 7

name: a ¦ b ¦ c ¦ * ¦ *

test: * ¦ «name» ¦ «name» ¦ node() ¦ text() ¦ comment() ¦ processing-instruction('pi')

axis: child ¦ descendant ¦ descendant-or-self ¦ parent ¦ ancestor ¦ ancestor-or-self ¦ following ¦ preceding
¦ following-sibling ¦ preceding-sibling ¦ self

step: * ¦ «test» ¦ «axis»::«test» ¦ «axis»::«test»«predicate» ¦ «name»«predicate»«predicate» ¦ .. ¦ .

predicate: [1] ¦ [«digit»] ¦ [last()] ¦ [position() «comparison» «number»] ¦ [«boolean»] ¦ [@n] ¦ [«step»] ¦ [«number»]

path: //* ¦ «step» ¦ //«step» ¦ //«name»/«step» ¦ /*/«step»//«step» ¦ («path»)«predicate» ¦ (//«name» | //«name»)/«step»

nodes: //@n ¦ «path» ¦ «path» ¦ «path»/@n ¦ «path»/@* ¦ («path» | «path»)

comparison: = ¦ != ¦ &lt; ¦ &lt;= ¦ > ¦ >=

number: 2 ¦ «digit» ¦ count(«nodes») ¦ sum(«path»/@n) ¦ «number» + «number» ¦ «number» - «digit» * «number» ¦ - «number»
¦ («number») div 4 ¦ («number») mod «digit» ¦ round(«number») ¦ floor(«number») ¦ ceiling(«number») ¦ 1.5
¦ string-length(«string») ¦ number(«path»/@n) ¦ floor(«nodes») ¦ («digit» div 0)

string: 'x' ¦ '«word»' ¦ string(«value») ¦ name(«nodes») ¦ local-name(«nodes») ¦ namespace-uri(«nodes»)
¦ concat(«value», «value») ¦ substring(«string», «number») ¦ substring(«nodes», «number», «number»)
¦ substring-before(«string», «string») ¦ substring-after(«nodes», «string») ¦ normalize-space(«nodes»)
¦ translate(«nodes», 'xü1x', 'YZ')

boolean: true() ¦ «value» «comparison» «value» ¦ «nodes» «comparison» «value» ¦ not(«value») ¦ «boolean» and «boolean»
¦ («boolean» or «value») ¦ contains(«nodes», «string») ¦ starts-with(«string», «string») ¦ lang('en')

value: 1 ¦ («number») ¦ «string» ¦ («boolean») ¦ «nodes»

pattern: a ¦ «name» ¦ «name»/«name» ¦ «name»//«name» ¦ /r/«name» ¦ p:* ¦ p:a ¦ text() ¦ comment() ¦ «name»[@n > «digit»]
¦ «name»[«digit»] ¦ «name»[last()] ¦ //«name»[not(*)] ¦ a | b/text() ¦ «name»[@n][2]

attribute: @n ¦ «name»/@* ¦ @p:* ¦ @*[. = 1]

template: <xsl:template match="«pattern»">«body»</xsl:template>
¦ <xsl:template match="«pattern»" priority="«digit»"><t>«body»«recursion»</t></xsl:template>
¦ <xsl:template match="«pattern»" mode="m"><xsl:param name="q" select="0"/><m q="{$q}">«body»</m></xsl:template>
¦ <xsl:template match="«pattern»">«body»<xsl:apply-imports/></xsl:template>
¦ <xsl:template match="«attribute»">[<xsl:value-of select="concat(name(), ., name(..))"/>]</xsl:template>
¦ <xsl:template match="«pattern»"><u>«recursion»«body»</u></xsl:template>

recursion: <xsl:apply-templates/> ¦ <xsl:apply-templates select="@*|node()"/>
¦ <xsl:apply-templates select="*">«sort»</xsl:apply-templates>
¦ <xsl:apply-templates select="*" mode="m"><xsl:with-param name="q" select="name()"/></xsl:apply-templates>

sort: <xsl:sort/> ¦ <xsl:sort select="@n" data-type="number" order="descending"/>
¦ <xsl:sort select="name()"/><xsl:sort select="." data-type="number"/>

body: <e/> ¦ «body»«body» ¦ <xsl:value-of select="«value»"/>
¦ <p:e v="{{{«string»}}}" w="{position()}/{last()}">«body»</p:e>
¦ <v><xsl:copy-of select="«step»"/></v> ¦ <xsl:if test="«boolean»">«body»</xsl:if>
¦ <xsl:choose><xsl:when test="«boolean»">«body»</xsl:when><xsl:otherwise>«word»</xsl:otherwise></xsl:choose>
¦ <xsl:for-each select="«step»">«sort»«body»</xsl:for-each> ¦ <w><xsl:copy>«body»</xsl:copy></w>
¦ <xsl:element name="e{count(*)}" namespace="urn:«digit»">
<xsl:attribute name="p:z">«word»</xsl:attribute>«body»</xsl:element>
¦ <xsl:for-each select="ancestor-or-self::*[1]"><xsl:number level="«level»" count="a|b|r" format="«format»"/>
</xsl:for-each>
¦ <xsl:value-of select="format-number(count(//*) * «digit» * 41.25 - 999.5, '«picture»')"/>
¦ <xsl:value-of select="count(key('k', «nodes»))"/> ¦ <xsl:comment>«word»</xsl:comment>

line: <a n='«digit»'><v>«word»</v></a> ¦ <a n='«digit»'><v>«digit»</v><v>«word»</v></a> ¦ <c n='«word»'/>
¦ <b><a n='«digit»'><v>«digit»</v></a></b> ¦ <a><a n='«digit»'/></a>

list: /r/* ¦ /r/«name»«cut» ¦ //«name»«cut» ¦ («list»)«cut» ¦ /r/*«cut»«cut» ¦ («list»)/«name» ¦ (/r/a | /r/c)«cut»
¦ /r/*[3«digit»]/«axis»::«name»«cut» ¦ /r/*[position() > «digit»]//v ¦ /r/a[position() &lt; 2«digit»]/v«cut»

cut: [«digit»] ¦ [2«digit»] ¦ [last() - «digit»] ¦ [last() div 2] ¦ [position() «comparison» «bound»] ¦ [@n = «digit»]
¦ [«bound» «comparison» position()] ¦ [position() > «digit» and position() &lt;= «bound»] ¦ [position() mod 2 = 1]
¦ [name() = 'a'] ¦ [v and @n > 1] ¦ [/r/c] ¦ [not(@n = preceding-sibling::*/@n)] ¦ [v = /r/c/@n] ¦ [@n or v and 1]

bound: 20 ¦ «digit» ¦ 18.5 ¦ -1 ¦ '17' ¦ 'x' ¦ last() - «digit» ¦ /r/a[1]/@n ¦ /r/c/@n ¦ true() ¦ (1 div 0)

total: count(«list») ¦ sum((«list»)/@n[. >= 0]) ¦ count(«list» | «list») ¦ («list»)/@n = «digit» ¦ («list»)/v = '«word»' ¦ «list» = «list»

each: <xsl:number/> ¦ <xsl:number level="any" count="a|v"/> ¦ <xsl:number level="any" count="a|b" from="c"/>
¦ <xsl:number count="*[@n = 1 or v]"/> ¦ <xsl:value-of select="count(«varying»)"/> ¦ <xsl:value-of select="«varying»"/>
¦ <xsl:value-of select="(«varying»)[last()]/@n"/> ¦ <xsl:value-of select="sum((«varying»)/v[. > 0])"/>

varying: $all[$i] ¦ $all«choice» ¦ //«name»«choice» ¦ «axis»::«name»«choice» ¦ «axis»::«name»«choice»«cut»
¦ key('k', @n)«choice» ¦ $all«cut»«choice» ¦ . | $all«choice»

choice: [$i] ¦ [position() «comparison» $i] ¦ [@n = $n] ¦ [number($n) = v] ¦ [v = current()/v] ¦ [$n] ¦ [@n + 1 = $i]
¦ [v and @n = current()/@n] ¦ [@n != $n]

level: single ¦ multiple ¦ any

format: 1 ¦ 1. ¦ (a) ¦ I-01 ¦ A.i

picture: 0.00 ¦ #,##0.0# ¦ 0000.000;(0000.000) ¦ 0% ¦ $#.## net
"#;
