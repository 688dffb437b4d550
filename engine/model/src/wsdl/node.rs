//! Reading habits shared by WSDL, XML Schema and WS-BPEL: each nests elements of its own namespace, allows
//! documentation and foreign elements anywhere, and ignores white space around attribute values.

use baton_xml::{Node, QName};

/// An element, read as a construct of its own vocabulary.
pub trait Members {
    /// The child elements in this element's namespace, less `documentation`.
    fn members(&self) -> impl Iterator<Item = Node> + use<Self>;

    /// An attribute without the white space around it.
    fn token(&self, attribute: &str) -> Option<&str>;

    /// An attribute that holds a qualified name; `None` if it is absent or its prefix is not declared.
    fn qname(&self, attribute: &str) -> Option<QName>;

    /// An attribute that holds a list of qualified names, less those that cannot be resolved.
    fn qnames(&self, attribute: &str) -> Vec<QName>;

    fn members_named<'a>(&self, name: &'a str) -> impl Iterator<Item = Node> + use<'a, Self> {
        self.members().filter(move |member| member.local_name() == name)
    }

    fn member(&self, name: &str) -> Option<Node> {
        self.members_named(name).next()
    }

    /// The items of a wrapper: `listed("variables")` gives each `variable`.
    fn listed<'a>(&self, wrapper: &'a str) -> impl Iterator<Item = Node> + use<'a, Self> {
        let item = wrapper.strip_suffix('s').unwrap_or(wrapper);
        self.members_named(wrapper).flat_map(move |list| list.members_named(item))
    }

    /// The `targetNamespace` attribute, empty if there is none.
    fn target_namespace(&self) -> &str {
        self.token("targetNamespace").unwrap_or_default()
    }
}

impl Members for Node {
    fn members(&self) -> impl Iterator<Item = Node> + use<> {
        let parent = self.clone();
        self.elements()
            .filter(move |child| child.namespace() == parent.namespace() && child.local_name() != "documentation")
    }

    fn token(&self, attribute: &str) -> Option<&str> {
        self.attribute(attribute).map(str::trim)
    }

    fn qname(&self, attribute: &str) -> Option<QName> {
        self.resolve_qname(self.token(attribute)?).ok()
    }

    fn qnames(&self, attribute: &str) -> Vec<QName> {
        let names = self.attribute(attribute).unwrap_or_default().split_whitespace();
        names.filter_map(|name| self.resolve_qname(name).ok()).collect()
    }
}
