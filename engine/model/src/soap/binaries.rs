//! Which elements of a WSDL's schemas hold binary data.

use std::collections::HashSet;

use baton_xml::QName;

use crate::wsdl::{Schemas, ns};

pub(super) const XMIME: [&str; 2] = ["http://www.w3.org/2005/05/xmlmime", "http://www.w3.org/2004/11/xmlmime"];

/// The local names of the elements that may travel as attachments.
#[derive(Default)]
pub struct Binaries {
    /// Those that are `base64Binary` wherever they are declared.
    pub(super) base64: HashSet<String>,
    /// Those that are a `swaRef`.
    pub(super) references: HashSet<String>,
}

impl Binaries {
    pub(super) fn new(schemas: &Schemas) -> Self {
        let (mut found, mut others) = (Self::default(), HashSet::new());
        for schema in &schemas.roots {
            for element in schema.origin.node.descendants().filter(|node| node.is(ns::XSD, "element")) {
                let Some(name) = element.token("name") else { continue };
                let inline = || {
                    let content = element.member("complexType").and_then(|it| it.member("simpleContent"));
                    content.or(element.member("simpleType"))?.members().find_map(|it| schema.reference(&it, "base"))
                };
                let is_base64 = |name: &QName| {
                    schemas.built_in_base(name) == Some("base64Binary")
                        || XMIME.iter().any(|it| name.is(it, "base64Binary"))
                };
                match schema.reference(&element, "type").or_else(inline) {
                    Some(of) if is_base64(&of) => found.base64.insert(name.to_owned()),
                    Some(of) if &*of.local == "swaRef" => found.references.insert(name.to_owned()),
                    _ => others.insert(name.to_owned()),
                };
            }
        }
        found.base64.retain(|name| !others.contains(name));
        found
    }
}
