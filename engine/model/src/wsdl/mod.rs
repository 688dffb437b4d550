//! A read model of the WSDL 1.1 and XML Schema documents that a process can see.
//!
//! Reading never fails: what is malformed is left out or left empty, and static analysis reports it from the
//! nodes kept here. When a name is defined twice the first definition wins and the clash is recorded.

mod binding;
mod interface;
mod policy;
mod property;
mod schema;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use baton_xml::{Node, QName, SourceNode};

pub use binding::{Binding, BoundMessage, BoundOperation, Header, Port, Service, SoapVersion, Style};
pub use interface::{DataType, Message, Operation, Part, PortType, Roles};
pub use policy::Policy;
pub use property::{Property, PropertyAlias};
pub use schema::{Element, Schema, Schemas, Type};

/// Namespaces of WSDL and of the standards around it.
pub mod ns {
    pub const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";
    pub const SOAP_11: &str = "http://schemas.xmlsoap.org/wsdl/soap/";
    pub const SOAP_12: &str = "http://schemas.xmlsoap.org/wsdl/soap12/";
    pub const XSD: &str = baton_xml::XSD_NAMESPACE;
    pub const SERVICE_REF: &str = "http://docs.oasis-open.org/wsbpel/2.0/serviceref";

    pub const MIME: &str = "http://schemas.xmlsoap.org/wsdl/mime/";
    /// The namespaces of SOAP encoding, in SOAP 1.1 and 1.2.
    pub const ENCODING: [&str; 2] =
        ["http://schemas.xmlsoap.org/soap/encoding/", "http://www.w3.org/2003/05/soap-encoding"];

    /// The namespaces of WS-Addressing, the final one first.
    pub const ADDRESSING: [&str; 4] = [
        "http://www.w3.org/2005/08/addressing",
        "http://schemas.xmlsoap.org/ws/2004/08/addressing",
        "http://schemas.xmlsoap.org/ws/2004/03/addressing",
        "http://schemas.xmlsoap.org/ws/2003/03/addressing",
    ];

    pub(super) const PARTNER_LINK_TYPES: [&str; 3] = [
        "http://docs.oasis-open.org/wsbpel/2.0/plnktype",
        "http://schemas.xmlsoap.org/ws/2004/03/partner-link/",
        "http://schemas.xmlsoap.org/ws/2003/05/partner-link/",
    ];
    pub(super) const PROPERTIES: [&str; 3] = [
        "http://docs.oasis-open.org/wsbpel/2.0/varprop",
        "http://schemas.xmlsoap.org/ws/2004/03/business-process/",
        "http://schemas.xmlsoap.org/ws/2003/03/business-process/",
    ];

    /// Whether names in this namespace may be used without a file that defines them.
    pub fn is_well_known(namespace: &str) -> bool {
        [
            XSD,
            WSDL,
            SERVICE_REF,
            baton_xml::XML_NAMESPACE,
            baton_xml::XSI_NAMESPACE,
            ENCODING[0],
            "http://schemas.xmlsoap.org/soap/envelope/",
            ENCODING[1],
            "http://www.w3.org/2003/05/soap-envelope",
            "http://docs.oasis-open.org/wsbpel/2.0/process/executable",
            "http://schemas.xmlsoap.org/ws/2004/03/business-process/",
        ]
        .contains(&namespace)
            || ADDRESSING.contains(&namespace)
    }
}

/// The qualified name that an element's `name` attribute defines.
fn defined_name(element: &Node, namespace: &str) -> Option<QName> {
    Some(QName::new(namespace, element.token("name")?))
}

/// Where each name is first defined, by its symbol space.
#[derive(Default)]
pub struct Symbols {
    first: BTreeMap<(&'static str, QName), SourceNode>,
    pub conflicts: Vec<Conflict>,
}

impl Symbols {
    /// Says whether this is the first definition.
    fn define(&mut self, space: &'static str, name: &QName, origin: &SourceNode) -> bool {
        let Some(first) = self.first.get(&(space, name.clone())) else {
            self.first.insert((space, name.clone()), origin.clone());
            return true;
        };
        self.conflicts.push(Conflict { name: name.clone(), first: first.clone(), second: origin.clone() });
        false
    }
}

/// A name defined twice.
pub struct Conflict {
    pub name: QName,
    pub first: SourceNode,
    pub second: SourceNode,
}

/// An `import`, `include` or `redefine` element, and the file that it turned out to mean.
pub struct Reference {
    pub origin: SourceNode,
    pub target: Arc<str>,
}

/// Everything defined by a set of WSDL and XML Schema documents.
#[derive(Default)]
pub struct Definitions {
    /// The root of each WSDL document, in the order found.
    pub documents: Vec<SourceNode>,
    pub references: Vec<Reference>,
    pub messages: BTreeMap<QName, Message>,
    pub port_types: BTreeMap<QName, PortType>,
    pub bindings: BTreeMap<QName, Binding>,
    pub services: BTreeMap<QName, Service>,
    pub partner_link_types: BTreeMap<QName, Roles>,
    pub properties: BTreeMap<QName, Property>,
    /// Every alias as written, malformed and repeated ones too. [`Self::alias`] finds the one that applies.
    pub aliases: Vec<PropertyAlias>,
    pub schemas: Schemas,
    /// Those of WSDL. Schemas have their own.
    pub symbols: Symbols,
    alias_index: BTreeMap<(QName, DataType), usize>,
}

impl Definitions {
    /// Adds one WSDL document's own definitions. The caller follows its imports and adds its schemas.
    pub fn add_wsdl(&mut self, document: &SourceNode) {
        self.documents.push(document.clone());
        let namespace = document.node.target_namespace();
        for node in document.node.elements() {
            let origin = document.at(&node);
            let is_property = ns::PROPERTIES.contains(&node.namespace());
            if is_property && node.local_name() == "propertyAlias" {
                self.add_alias(PropertyAlias::read(origin));
                continue;
            }
            let Some(name) = defined_name(&node, namespace) else { continue };
            let space = match (node.namespace(), node.local_name()) {
                (ns::WSDL, local) => {
                    ["message", "portType", "binding", "service"].into_iter().find(|space| *space == local)
                }
                (other, "partnerLinkType") if ns::PARTNER_LINK_TYPES.contains(&other) => Some("partnerLinkType"),
                (_, local) => (is_property && local == "property").then_some("property"),
            };
            match space.filter(|space| self.symbols.define(space, &name, &origin)) {
                Some("message") => _ = self.messages.insert(name.clone(), Message::read(name, &origin)),
                Some("portType") => _ = self.port_types.insert(name.clone(), PortType::read(name, origin)),
                Some("binding") => _ = self.bindings.insert(name.clone(), Binding::read(name, origin)),
                Some("service") => _ = self.services.insert(name.clone(), Service::read(name, &origin)),
                Some("partnerLinkType") => _ = self.partner_link_types.insert(name, interface::roles(&node)),
                Some(_) => _ = self.properties.insert(name, Property { content: DataType::read(&node), origin }),
                None => {}
            }
        }
    }

    pub fn add_alias(&mut self, alias: PropertyAlias) {
        if let (Some(property), Some(subject)) = (&alias.property, &alias.subject) {
            self.alias_index.entry((property.clone(), subject.clone())).or_insert(self.aliases.len());
        }
        self.aliases.push(alias);
    }

    /// The paths of the files that these definitions were read from.
    pub fn files(&self) -> BTreeSet<&str> {
        let origins = self.documents.iter().chain(self.schemas.roots.iter().map(|schema| &schema.origin));
        let targets = self.references.iter().map(|reference| &*reference.target);
        origins.map(|origin| &*origin.file).chain(targets).collect()
    }

    /// Whether anything that a process can refer to has this name.
    pub fn defines(&self, name: &QName) -> bool {
        self.messages.contains_key(name)
            || self.port_types.contains_key(name)
            || self.partner_link_types.contains_key(name)
            || self.properties.contains_key(name)
            || self.schemas.elements.contains_key(name)
            || self.schemas.has_type(name)
    }

    /// The alias that finds `property` in data of the given type.
    pub fn alias(&self, property: &QName, subject: &DataType) -> Option<&PropertyAlias> {
        self.aliases.get(*self.alias_index.get(&(property.clone(), subject.clone()))?)
    }

    /// The SOAP bindings of a port type.
    pub fn bindings_of<'a>(&'a self, port_type: &'a QName) -> impl Iterator<Item = &'a Binding> {
        self.bindings.values().filter(move |b| b.soap.is_some() && b.port_type.as_ref() == Some(port_type))
    }

    /// The ports that offer a port type over SOAP, each with its service and binding.
    pub fn ports_of<'a>(&'a self, port_type: &'a QName) -> impl Iterator<Item = (&'a Service, &'a Port, &'a Binding)> {
        let ports = self.services.values().flat_map(|service| service.ports.iter().map(move |port| (service, port)));
        ports.filter_map(move |(service, port)| {
            let binding = self.bindings.get(port.binding.as_ref()?)?;
            (binding.soap.is_some() && binding.port_type.as_ref() == Some(port_type))
                .then_some((service, port, binding))
        })
    }
}
