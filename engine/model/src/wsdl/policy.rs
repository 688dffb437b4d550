//! What a binding's extensions and WS-Policy assertions demand of those who call it.

use baton_xml::Node;

use super::{Binding, ns};

#[derive(Default)]
pub struct Policy {
    /// The namespace of WS-Addressing.
    pub addressing: Option<&'static str>,
    pub mtom: bool,
    /// It asks for a token, a signature or encryption.
    pub security: bool,
}

impl Binding {
    /// From the policies in the binding, and those of its document that it refers to. What is optional is left out.
    pub fn policy(&self) -> Policy {
        let binding = &self.origin.node;
        let has = |node: &Node, name, value| node.attributes().any(|it| it.local_name() == name && it.value() == value);
        let references = binding.elements().filter(|it| it.local_name() == "PolicyReference");
        let referred = references.filter_map(|reference| {
            let id = reference.token("URI")?.strip_prefix('#')?;
            binding.parent()?.elements().find(|it| {
                it.local_name() == "Policy"
                    && it.attributes().any(|it| it.local_name().eq_ignore_ascii_case("id") && it.value() == id)
            })
        });
        let own = binding.elements().filter(|it| it.namespace() != ns::WSDL);
        let assertions = own.chain(referred).flat_map(|top| [top.clone()].into_iter().chain(top.descendants()));
        let mut policy = Policy::default();
        for assertion in assertions.filter(|it| it.is_element() && !has(it, "Optional", "true")) {
            match assertion.local_name() {
                "UsingAddressing" | "Addressing" => {
                    let older = ns::ADDRESSING.into_iter().find(|it| assertion.namespace().starts_with(it));
                    policy.addressing = older.or(Some(ns::ADDRESSING[0]));
                }
                "OptimizedMimeSerialization" | "MTOM" => policy.mtom = true,
                "UsernameToken" | "SymmetricBinding" | "AsymmetricBinding" => policy.security = true,
                _ => {}
            }
        }
        policy
    }
}
