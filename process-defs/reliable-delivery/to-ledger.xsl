<!-- From the canonical invoice to the ledger's SOAP request. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:i="urn:example:invoice"
                exclude-result-prefixes="i">
  <xsl:template match="/i:invoice">
    <soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">
      <soap:Body>
        <post xmlns="urn:example:ledger">
          <reference><xsl:value-of select="@number"/></reference>
          <debtor><xsl:value-of select="i:customer"/></debtor>
          <debit><xsl:value-of select="i:amount"/></debit>
        </post>
      </soap:Body>
    </soap:Envelope>
  </xsl:template>
</xsl:stylesheet>
