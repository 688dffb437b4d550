<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:xs="http://www.w3.org/2001/XMLSchema" exclude-result-prefixes="xs">
  <xsl:template match="/order">
    <totals>
      <xsl:for-each-group select="line" group-by="string(sku)">
        <xsl:sort select="current-grouping-key()"/>
        <total sku="{current-grouping-key()}" lines="{count(current-group())}">
          <xsl:value-of select="sum(current-group()/(xs:decimal(price) * xs:integer(count)))"/>
        </total>
      </xsl:for-each-group>
    </totals>
  </xsl:template>
</xsl:stylesheet>
