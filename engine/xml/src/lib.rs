//! XML for Baton: a tree, XPath, XSLT and schema validation.
