//! Reading habits shared by WSDL, XML Schema and WS-BPEL: each nests elements of its own namespace, allows
//! documentation and foreign elements anywhere, and ignores white space around attribute values.

use crate::{Node, QName};

impl Node {
    /// The child elements in this element's namespace, less `documentation`.
    pub fn members(&self) -> impl Iterator<Item = Node> + use<> {
        let parent = self.clone();
        self.elements()
            .filter(move |child| child.namespace() == parent.namespace() && child.local_name() != "documentation")
    }

    pub fn members_named<'a>(&self, name: &'a str) -> impl Iterator<Item = Node> + use<'a> {
        self.members().filter(move |member| member.local_name() == name)
    }

    pub fn member(&self, name: &str) -> Option<Node> {
        self.members_named(name).next()
    }

    /// The items of a wrapper: `listed("variables")` gives each `variable`.
    pub fn listed<'a>(&self, wrapper: &'a str) -> impl Iterator<Item = Node> + use<'a> {
        let item = wrapper.strip_suffix('s').unwrap_or(wrapper);
        self.members_named(wrapper).flat_map(move |list| list.members_named(item))
    }

    /// An attribute without the white space around it.
    pub fn token(&self, attribute: &str) -> Option<&str> {
        self.attribute(attribute).map(str::trim)
    }

    /// An attribute that holds a qualified name; `None` if it is absent or its prefix is not declared.
    pub fn qname(&self, attribute: &str) -> Option<QName> {
        self.resolve_qname(self.token(attribute)?).ok()
    }

    /// An attribute that holds a list of qualified names, less those that cannot be resolved.
    pub fn qnames(&self, attribute: &str) -> Vec<QName> {
        let names = self.attribute(attribute).unwrap_or_default().split_whitespace();
        names.filter_map(|name| self.resolve_qname(name).ok()).collect()
    }

    /// The `targetNamespace` attribute, empty if there is none.
    pub fn target_namespace(&self) -> &str {
        self.token("targetNamespace").unwrap_or_default()
    }
}
