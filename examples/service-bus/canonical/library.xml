<library xmlns="urn:baton:library" name="canonical"/>
