//! A SOAP header that is no part of its message, as a dialect names it.

use baton_model::wsdl::{DataType, Definitions};
use baton_xml::{Document, QName};

#[derive(Clone)]
pub struct HeaderName {
    /// Without a namespace, unless a binding declares the header.
    pub element: QName,
}

impl HeaderName {
    /// `name` is that of a part which a binding takes from another message, or else the local name of an element.
    pub fn new(name: &str, definitions: &Definitions) -> Self {
        let operations = definitions.bindings.values().flat_map(|binding| &binding.operations);
        let headers = operations.flat_map(|it| it.input.iter().chain(&it.output)).flat_map(|message| &message.headers);
        let mut parts =
            headers.filter(|it| it.part == name).filter_map(|it| definitions.messages.get(&it.message)?.part(name));
        let declared = parts.find_map(|part| match &part.content {
            Some(DataType::Element(element)) => Some(element.clone()),
            _ => None,
        });
        Self { element: declared.unwrap_or_else(|| QName::new("", name)) }
    }

    /// Finds it among the XML of a message's headers.
    pub fn find(&self, headers: &[String]) -> Option<Document> {
        let QName { namespace, local } = &self.element;
        let mut documents =
            headers.iter().filter(|xml| xml.contains(&**local)).filter_map(|xml| Document::parse_str(xml).ok());
        documents.find(|document| {
            let root = document.root_element();
            root.local_name() == &**local && (namespace.is_empty() || root.namespace() == &**namespace)
        })
    }
}
