//! A read model of the WSDL 1.1 and XML Schema documents that a process can see.
//!
//! Reading never fails: what is malformed is left out or left empty, and static analysis reports it from the
//! nodes kept here. When a name is defined twice the first definition wins and the clash is recorded.

mod binding;
mod interface;
mod node;
mod property;
mod schema;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_xml::{Node, QName};

pub use binding::{Binding, BoundMessage, BoundOperation, Header, Port, Service, SoapVersion, Style, Use};
pub use interface::{DataType, Message, Operation, Part, PartnerLinkType, PortType};
pub use node::Members;
pub use property::{Property, PropertyAlias};
pub use schema::{Element, Schema, Schemas, Type};

/// Namespaces of WSDL and of the standards around it.
pub mod ns {
    pub const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";
    pub const SOAP_11: &str = "http://schemas.xmlsoap.org/wsdl/soap/";
    pub const SOAP_12: &str = "http://schemas.xmlsoap.org/wsdl/soap12/";
    pub const XSD: &str = baton_xml::XSD_NAMESPACE;
    pub const SERVICE_REF: &str = "http://docs.oasis-open.org/wsbpel/2.0/serviceref";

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
            "http://schemas.xmlsoap.org/soap/encoding/",
            "http://schemas.xmlsoap.org/soap/envelope/",
            "http://www.w3.org/2003/05/soap-encoding",
            "http://www.w3.org/2003/05/soap-envelope",
            "http://docs.oasis-open.org/wsbpel/2.0/process/executable",
            "http://schemas.xmlsoap.org/ws/2004/03/business-process/",
        ]
        .contains(&namespace)
            || ADDRESSING.contains(&namespace)
    }
}

/// Where something is written: an element, and the path of its file in the deployment.
#[derive(Clone, Debug)]
pub struct Origin {
    pub file: Arc<str>,
    pub node: Node,
}

impl Origin {
    /// Another element of the same file.
    pub fn at(&self, node: &Node) -> Self {
        Self { file: Arc::clone(&self.file), node: node.clone() }
    }

    /// The qualified name that this element's `name` attribute defines.
    fn defined_name(&self, namespace: &str) -> Option<QName> {
        Some(QName::new(namespace, self.node.token("name")?))
    }
}

/// A name defined twice.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub name: QName,
    pub first: Origin,
    pub second: Origin,
}

/// An `import`, `include` or `redefine` element, and the file that it turned out to mean.
#[derive(Clone, Debug)]
pub struct Reference {
    pub origin: Origin,
    pub target: Arc<str>,
}

/// Everything defined by a set of WSDL and XML Schema documents.
#[derive(Debug, Default)]
pub struct Definitions {
    /// The root of each WSDL document, in the order found.
    pub documents: Vec<Origin>,
    pub references: Vec<Reference>,
    pub messages: BTreeMap<QName, Message>,
    pub port_types: BTreeMap<QName, PortType>,
    pub bindings: BTreeMap<QName, Binding>,
    pub services: BTreeMap<QName, Service>,
    pub partner_link_types: BTreeMap<QName, PartnerLinkType>,
    pub properties: BTreeMap<QName, Property>,
    /// Every alias as written, malformed and repeated ones too. [`Self::alias`] finds the one that applies.
    pub aliases: Vec<PropertyAlias>,
    pub schemas: Schemas,
    /// Clashes among WSDL definitions. Those among schemas are in [`Schemas::conflicts`].
    pub conflicts: Vec<Conflict>,
    alias_index: BTreeMap<(QName, DataType), usize>,
}

impl Definitions {
    /// Adds one WSDL document's own definitions. The caller follows its imports and adds its schemas.
    pub fn add_wsdl(&mut self, document: &Origin) {
        self.documents.push(document.clone());
        let namespace = document.node.target_namespace();
        for node in document.node.elements() {
            let origin = document.at(&node);
            let is_property = ns::PROPERTIES.contains(&node.namespace());
            if is_property && node.local_name() == "propertyAlias" {
                self.add_alias(PropertyAlias::read(origin));
                continue;
            }
            let Some(name) = origin.defined_name(namespace) else { continue };
            let clashes = &mut self.conflicts;
            match (node.namespace(), node.local_name()) {
                (ns::WSDL, "message") => define(&mut self.messages, clashes, name, origin, Message::read),
                (ns::WSDL, "portType") => define(&mut self.port_types, clashes, name, origin, PortType::read),
                (ns::WSDL, "binding") => define(&mut self.bindings, clashes, name, origin, Binding::read),
                (ns::WSDL, "service") => define(&mut self.services, clashes, name, origin, Service::read),
                (namespace, "partnerLinkType") if ns::PARTNER_LINK_TYPES.contains(&namespace) => {
                    define(&mut self.partner_link_types, clashes, name, origin, PartnerLinkType::read);
                }
                (_, "property") if is_property => define(&mut self.properties, clashes, name, origin, Property::read),
                _ => {}
            }
        }
    }

    fn add_alias(&mut self, alias: PropertyAlias) {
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

/// A named definition that knows where it is written.
trait Defined {
    fn origin(&self) -> &Origin;
}

macro_rules! defined {
    ($($kind:ty),*) => {$(
        impl Defined for $kind {
            fn origin(&self) -> &Origin {
                &self.origin
            }
        }
    )*};
}

defined!(Message, PortType, Binding, Service, PartnerLinkType, Property);

fn define<T: Defined>(
    table: &mut BTreeMap<QName, T>,
    conflicts: &mut Vec<Conflict>,
    name: QName,
    origin: Origin,
    read: fn(QName, Origin) -> T,
) {
    match table.entry(name.clone()) {
        Entry::Occupied(first) => {
            conflicts.push(Conflict { name, first: first.get().origin().clone(), second: origin })
        }
        Entry::Vacant(place) => {
            place.insert(read(name, origin));
        }
    }
}
