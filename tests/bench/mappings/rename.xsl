<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:xs="http://www.w3.org/2001/XMLSchema" exclude-result-prefixes="xs">
  <xsl:template match="/order"><invoice><xsl:apply-templates select="line"/></invoice></xsl:template>
  <xsl:template match="line">
    <item number="{@id}">
      <code><xsl:value-of select="sku"/></code>
      <quantity><xsl:value-of select="count"/></quantity>
      <xsl:copy-of select="price"/>
      <text><xsl:value-of select="note"/></text>
    </item>
  </xsl:template>
</xsl:stylesheet>
