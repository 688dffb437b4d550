<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:xs="http://www.w3.org/2001/XMLSchema" exclude-result-prefixes="xs">
  <xsl:key name="product" match="product" use="@sku"/>
  <xsl:template match="/order">
    <delivery>
      <xsl:for-each select="line">
        <item number="{@id}" name="{key('product', sku)/name}"><xsl:value-of select="count"/></item>
      </xsl:for-each>
    </delivery>
  </xsl:template>
</xsl:stylesheet>
