<!-- The top-level elements and idioms that the random templates leave out. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:exsl="http://exslt.org/common"
    xmlns:data="urn:data" xmlns:alias="urn:alias" xmlns:real="urn:real" xmlns:p="urn:p"
    exclude-result-prefixes="exsl data">
  <xsl:import href="base.xsl"/>
  <xsl:include href="shared.xsl"/>
  <xsl:strip-space elements="*"/>
  <xsl:preserve-space elements="b p:*"/>
  <xsl:namespace-alias stylesheet-prefix="alias" result-prefix="real"/>
  <xsl:decimal-format name="de" decimal-separator="," grouping-separator="." NaN="none"/>
  <xsl:key name="by-n" match="*" use="@n"/>
  <xsl:variable name="title" select="concat('report of ', $size)"/>
  <xsl:param name="size" select="count(//node())"/>
  <xsl:attribute-set name="sized"><xsl:attribute name="size"><xsl:value-of select="$size"/></xsl:attribute></xsl:attribute-set>
  <xsl:attribute-set name="marked" use-attribute-sets="sized"><xsl:attribute name="p:on">1</xsl:attribute></xsl:attribute-set>
  <data:names><name n="1">one</name><name n="2">two</name></data:names>

  <xsl:template match="/">
    <alias:report xsl:use-attribute-sets="marked" from="main">
      <xsl:for-each select="//*[generate-id() = generate-id(key('by-n', @n)[1])]">
        <xsl:sort select="count(key('by-n', @n))" data-type="number" order="descending"/>
        <group name="{document('')/*/data:names/name[@n = current()/@n]}" total="{format-number(@n * 1234.5, '#.##0,00', 'de')}">
          <xsl:number value="position() * 1000" grouping-separator="'" grouping-size="3"/>
          <xsl:text> </xsl:text>
          <xsl:number/>
        </group>
      </xsl:for-each>
      <xsl:variable name="words"><xsl:call-template name="split"/></xsl:variable>
      <xsl:if test="function-available('exsl:node-set') and element-available('xsl:copy')">
        <xsl:copy-of select="exsl:node-set($words)/*[last()]"/>
      </xsl:if>
      <xsl:processing-instruction name="words"><xsl:value-of select="$words"/></xsl:processing-instruction>
      <space xml:space="preserve"> <xsl:value-of select="format-number('x', '0', 'de')"/> </space>
      <xsl:apply-templates/>
    </alias:report>
  </xsl:template>

  <xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy></xsl:template>
  <xsl:template match="c"><main><xsl:apply-imports/></main></xsl:template>
  <xsl:template match="key('by-n', '7')" priority="1"><xsl:element name="seven" use-attribute-sets="sized"/></xsl:template>
</xsl:stylesheet>
