<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:o="urn:o"
    xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xsl:output method="html" indent="yes" encoding="US-ASCII" use-character-maps="m"/>
  <xsl:character-map name="m"><xsl:output-character character="p" string="&amp;p;"/></xsl:character-map>
  <xsl:function name="o:net" as="xs:decimal">
    <xsl:param name="item" as="element()"/>
    <xsl:sequence select="xs:decimal($item/@price) * xs:integer($item/@n)"/>
  </xsl:function>
  <xsl:template match="/*">
    <html><head/><a href="é {@due}">
      <xsl:namespace name="p" select="'urn:p'"/>
      <xsl:for-each-group select="item" group-by="@price > 9">
        <xsl:sort select="current-grouping-key()"/>
        <xsl:value-of select="current-group()/format-number(o:net(.), '#,##0.00')" separator=", "/>
      </xsl:for-each-group>
      <xsl:for-each-group select="*" group-starting-with="item">
        <xsl:apply-templates select="."><xsl:with-param name="t" select="1 to 3" tunnel="yes"/></xsl:apply-templates>
      </xsl:for-each-group>
      <xsl:value-of select="format-date(@due, '[FNn] [D1o] [MN,*-3] [Y0001]')" disable-output-escaping="yes"/>
    </a></html>
  </xsl:template>
  <xsl:template match="item" mode="#all">
    <xsl:param name="t" tunnel="yes" as="xs:integer*"/>
    <xsl:analyze-string select="." regex="(\w)(\w)" flags="i">
      <xsl:matching-substring><xsl:sequence select="regex-group(2), $t"/></xsl:matching-substring>
      <xsl:non-matching-substring><xsl:number value="position()" format="w"/></xsl:non-matching-substring>
    </xsl:analyze-string>
    <xsl:next-match/>
  </xsl:template>
</xsl:stylesheet>
