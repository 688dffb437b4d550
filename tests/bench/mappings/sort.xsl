<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:xs="http://www.w3.org/2001/XMLSchema" exclude-result-prefixes="xs">
  <xsl:template match="/order">
    <sorted>
      <xsl:for-each select="line">
        <xsl:sort select="xs:decimal(price)" order="descending"/>
        <xsl:sort select="string(sku)"/>
        <xsl:copy-of select="."/>
      </xsl:for-each>
    </sorted>
  </xsl:template>
</xsl:stylesheet>
