//! BPEL4WS 1.1 has no imports: a process saw every WSDL that was deployed with it.

use baton_xml::Node;

use super::{is_wsdl, loader::Loader};
use crate::bpel::document::ProcessDocument;

impl Loader<'_, '_> {
    /// Reads the files that define what the names of a process lead to, and those with aliases that it may need.
    pub fn supply_without_imports(&mut self, process: &ProcessDocument) {
        let at = process.origin(&process.root);
        let types = process.constructs().iter().filter_map(|node| node.qname("partnerLinkType"));
        let roles = types.filter_map(|name| self.definitions.partner_link_types.get(&name));
        let port_types = Vec::from_iter(roles.flat_map(|roles| roles.values().cloned()));
        port_types.iter().for_each(|name| self.supply(name, at.clone()));

        let found = port_types.iter().filter_map(|name| self.definitions.port_types.get(name));
        let operations = found.flat_map(|port_type| &port_type.operations);
        let messages = operations.flat_map(|it| it.input.iter().chain(&it.output).chain(it.faults.values()));
        Vec::from_iter(messages.cloned()).iter().for_each(|name| self.supply(name, at.clone()));

        let parts = self.definitions.messages.values().flat_map(|message| &message.parts);
        let contents = parts.filter_map(|part| Some(part.content.as_ref()?.name().clone()));
        Vec::from_iter(contents).iter().for_each(|name| self.supply(name, at.clone()));

        for document in self.importer.documents(None).filter(|document| is_wsdl(&document.node)) {
            let is_needed = |alias: Node| {
                let is_known = |attribute| alias.qname(attribute).is_some_and(|name| self.definitions.defines(&name));
                alias.local_name() == "propertyAlias" && is_known("propertyName") && is_known("messageType")
            };
            if document.node.elements().any(is_needed) {
                self.read(&document, "");
                self.follow_all();
            }
        }
    }
}
