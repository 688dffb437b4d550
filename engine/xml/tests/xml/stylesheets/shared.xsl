<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template name="split">
    <xsl:param name="text" select="normalize-space()"/>
    <word xmlns="urn:words"><xsl:value-of select="substring-before(concat($text, ' '), ' ')"/></word>
    <xsl:if test="contains($text, ' ')">
      <xsl:call-template name="split">
        <xsl:with-param name="text"><xsl:value-of select="substring-after($text, ' ')"/></xsl:with-param>
      </xsl:call-template>
    </xsl:if>
  </xsl:template>
</xsl:stylesheet>
