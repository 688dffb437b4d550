//! The rules of the standard that the engine did not enforce, where the meaning of the process is still plain.

use baton_model::{
    diagnostic::Severity,
    wsdl::{Definitions, ns},
};
use baton_xml::{Node, QName};

use super::names::property_named;

const UNENFORCED: [&str; 27] = [
    // Of files: unused operations, imports that misdescribe their file, and repeats, of which the first counts.
    "SA00001", "SA00002", "SA00011", "SA00012", "SA00013", "SA00014", "SA00022", "SA00018", "SA00023", "SA00044",
    // Of declarations and attributes that have no effect.
    "SA00005", "SA00016", "SA00017", "SA00019", "SA00045", "SA00046", "SA00078", "SA00079", "SA00080", "SA00083",
    "SA00092", "SA00093",
    // Of messages: no variable, or one of another type, whose parts the compiler compares.
    "SA00047", "SA00048", "SA00058", "SA00087",
    // Start activities that share no correlation set each start an instance.
    "SA00057",
];

pub fn amend(definitions: &mut Definitions) {
    // A role's port type may lack its prefix.
    for (link_type, roles) in &mut definitions.partner_link_types {
        for port_type in roles.values_mut().filter(|name| matches!(&*name.namespace, "" | ns::WSDL)) {
            let own = QName::new(link_type.namespace.clone(), port_type.local.clone());
            if !definitions.port_types.contains_key(port_type) && definitions.port_types.contains_key(&own) {
                *port_type = own;
            }
        }
    }
    // An rpc wrapper for which the binding names no namespace has none.
    for operation in definitions.bindings.values_mut().flat_map(|binding| &mut binding.operations) {
        for message in operation.input.iter_mut().chain(&mut operation.output) {
            message.namespace.get_or_insert_default();
        }
    }
}

pub fn severity(code: &str, at: &Node) -> Option<Severity> {
    match code {
        "SA00020" if property_named(at).is_some() => None,
        _ if UNENFORCED.contains(&code) => Some(Severity::Warning),
        _ => Some(Severity::Error),
    }
}
