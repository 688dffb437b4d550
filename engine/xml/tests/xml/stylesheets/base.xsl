<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:variable name="title" select="'base'"/>
  <xsl:attribute-set name="marked"><xsl:attribute name="from">base</xsl:attribute></xsl:attribute-set>
  <xsl:template match="c" priority="9"><base title="{$title}"><xsl:value-of select="."/></base></xsl:template>
</xsl:stylesheet>
