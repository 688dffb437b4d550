<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:o="urn:o" xmlns:alias="urn:alias"
    xmlns:exsl="http://exslt.org/common" exclude-result-prefixes="exsl">
  <xsl:import href="other.xsl"/>
  <xsl:output method="xml"/>
  <xsl:strip-space elements="*"/>
  <xsl:preserve-space elements="o:*"/>
  <xsl:namespace-alias stylesheet-prefix="alias" result-prefix="o"/>
  <xsl:decimal-format name="de" decimal-separator="," grouping-separator="." zero-digit="0"/>
  <xsl:key name="k" match="item|*[@n]" use="@n"/>
  <xsl:param name="size" select="count(//node())"/>
  <xsl:variable name="title"><t><xsl:value-of select="$size"/></t></xsl:variable>
  <xsl:attribute-set name="a"><xsl:attribute name="size"><xsl:value-of select="$size"/></xsl:attribute></xsl:attribute-set>
  <xsl:attribute-set name="b" use-attribute-sets="a"/>
  <xsl:template match="/">
    <alias:report xsl:use-attribute-sets="b" total="{format-number(sum(//@price) * 1000, '#.##0,00', 'de')}">
      <xsl:for-each select="//*[generate-id() = generate-id(key('k', @n)[1])]">
        <xsl:sort select="@n" data-type="number" order="descending"/>
        <xsl:sort select="." case-order="upper-first"/>
        <xsl:number level="multiple" count="*" from="o:order" format="1.a.I"/>
        <xsl:number value="position() * 1000" format="01" grouping-separator="," grouping-size="3"/>
        <xsl:number value="3999" format="i"/>
        <xsl:number level="any" format="(A)"/>
      </xsl:for-each>
      <xsl:call-template name="down"><xsl:with-param name="n" select="3"/></xsl:call-template>
      <xsl:element name="o:{local-name(*)}" namespace="urn:e">
        <xsl:attribute name="o:at" namespace="urn:a">x</xsl:attribute>
        <xsl:copy-of select="exsl:node-set($title)/t | document('')/*/xsl:key"/>
      </xsl:element>
      <xsl:processing-instruction name="p"><xsl:text>x</xsl:text></xsl:processing-instruction>
      <xsl:comment><xsl:value-of select="system-property('xsl:version')"/></xsl:comment>
      <xsl:apply-templates mode="m"/>
    </alias:report>
  </xsl:template>
  <xsl:template name="down">
    <xsl:param name="n"/>
    <xsl:choose>
      <xsl:when test="$n = 0"><xsl:message terminate="no">done</xsl:message></xsl:when>
      <xsl:otherwise><xsl:call-template name="down"><xsl:with-param name="n" select="$n - 1"/></xsl:call-template></xsl:otherwise>
    </xsl:choose>
  </xsl:template>
  <xsl:template match="@*|node()" mode="m"><xsl:copy><xsl:apply-templates select="@*|node()" mode="m"/></xsl:copy></xsl:template>
  <xsl:template match="o:order//item[1]|id('i')|key('k', '7')" mode="m" priority="2">
    <xsl:if test="current()/@n"><xsl:apply-imports/></xsl:if>
  </xsl:template>
</xsl:stylesheet>
