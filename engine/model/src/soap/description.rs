//! The WSDL that a service serves: its authors' documents, with every import and address pointing back at Baton.
//!
//! Only documents that the service's WSDL leads to are served. Ports of other services are left out, so that a client
//! which takes the first one takes the right one.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use baton_xml::{Builder, Document, Node, QName, SourceNode, escape_attribute};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::wire::default_style;
use crate::{
    bundle::Bundle,
    wsdl::{Binding, Definitions, Port, PortType, Style, ns},
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'/');

/// Some documents, and all that they import.
#[derive(Default)]
pub struct Documents {
    roots: BTreeMap<Arc<str>, Node>,
    /// The file that each `import`, `include` and `redefine` means.
    imports: HashMap<Node, Arc<str>>,
}

impl Documents {
    pub fn reached_from<'a>(
        starts: impl Iterator<Item = &'a SourceNode>,
        definitions: &Definitions,
        bundle: &Bundle,
    ) -> Self {
        let mut found = Self::default();
        let mut pending: Vec<_> = starts.map(|origin| Arc::clone(&origin.file)).collect();
        while let Some(file) = pending.pop() {
            let Some(read) = as_read(&file, definitions, bundle).filter(|_| !found.roots.contains_key(&file)) else {
                continue;
            };
            found.roots.insert(file, read.node.document().root_element());
            for reference in definitions.references.iter().filter(|reference| reference.origin.file == read.file) {
                found.imports.entry(reference.origin.node.clone()).or_insert_with(|| Arc::clone(&reference.target));
                pending.push(Arc::clone(&reference.target));
            }
        }
        found
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.roots.keys().map(|file| &**file)
    }

    /// The attribute that locates an import, and the file to name in it. A schema inside a WSDL has no location.
    fn import(&self, element: &Node) -> Option<(&'static str, &str)> {
        let file = self.imports.get(element)?;
        match element.namespace() {
            ns::XSD => self.roots.get(file)?.is(ns::XSD, "schema").then_some(("schemaLocation", &**file)),
            _ => Some(("location", file)),
        }
    }
}

/// Of several files with the same content only one was read, and it stands for the others.
fn as_read<'d>(file: &str, definitions: &'d Definitions, bundle: &Bundle) -> Option<&'d SourceNode> {
    let read = || definitions.documents.iter().chain(definitions.schemas.roots.iter().map(|schema| &schema.origin));
    read().find(|origin| &*origin.file == file).or_else(|| read().find(|it| bundle.get(&it.file) == bundle.get(file)))
}

pub struct Description {
    main: Arc<str>,
    documents: Documents,
    /// The `port` elements that this service answers for.
    ports: Vec<Node>,
    /// What the main document lacks: a service, and perhaps its binding.
    generated: Vec<Node>,
}

impl Description {
    /// Serves the WSDL of the first port. Without one it adds a port to the binding's, or both to the port type's.
    pub fn new(
        (port_type, binding, ports): (&PortType, Option<&Binding>, &[&Port]),
        definitions: &Definitions,
        bundle: &Bundle,
    ) -> Self {
        let main = ports.first().map(|port| &port.origin).or(binding.map(|it| &it.origin)).unwrap_or(&port_type.origin);
        let documents = Documents::reached_from([main].into_iter(), definitions, bundle);
        let generated = match ports {
            [] => Document::parse_str(&generate(port_type, binding, definitions)).ok(),
            _ => None,
        };
        let generated: Vec<_> = generated.iter().flat_map(|document| document.root_element().elements()).collect();
        let added = generated.iter().flat_map(|service| service.members_named("port"));
        let ports = ports.iter().map(|port| port.origin.node.clone()).chain(added).collect();
        Self { main: Arc::clone(&main.file), documents, ports, generated }
    }

    pub(super) fn render(&self, url: &str, file: Option<&str>) -> Option<String> {
        let file = file.unwrap_or(&self.main);
        let root = self.documents.roots.get(file)?;
        let mut builder = Builder::new();
        self.open(&mut builder, root, url);
        for element in self.generated.iter().filter(|_| file == &*self.main) {
            self.open(&mut builder, element, url);
            builder.end_element();
        }
        Some(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", builder.finish().ok()?.to_xml()))
    }

    /// Copies an element and leaves it open. The parser has bounded its depth.
    fn open(&self, builder: &mut Builder, element: &Node, url: &str) {
        builder.reopen(element);
        element.attributes().for_each(|attribute| _ = builder.copy(&attribute));
        if let Some((attribute, file)) = self.documents.import(element) {
            let location = format!("{url}?wsdl={}", utf8_percent_encode(file, ESCAPED));
            builder.attribute(&QName::new("", attribute), &location);
        } else if element.local_name() == "address" && element.parent().is_some_and(|it| self.ports.contains(&it)) {
            builder.attribute(&QName::new("", "location"), url);
        }
        for child in element.children().filter(|child| !self.is_foreign(child)) {
            if child.is_element() {
                self.open(builder, &child, url);
                builder.end_element();
            } else {
                builder.copy(&child);
            }
        }
    }

    fn is_foreign(&self, node: &Node) -> bool {
        (node.is(ns::WSDL, "port") && !self.ports.contains(node))
            || (node.is(ns::WSDL, "service") && !node.elements().any(|port| self.ports.contains(&port)))
    }
}

/// A `definitions` with a service, and with a binding unless one is given.
fn generate(port_type: &PortType, binding: Option<&Binding>, definitions: &Definitions) -> String {
    let name = escape_attribute(&port_type.name.local);
    let (namespace, binding_name, generated) = match binding {
        Some(binding) => (&binding.name.namespace, escape_attribute(&binding.name.local), String::new()),
        None => {
            (&port_type.name.namespace, format!("{name}SoapBinding").into(), generate_binding(port_type, definitions))
        }
    };
    let is_12 = binding.is_some_and(|binding| binding.soap == Some(super::SoapVersion::V12));
    format!(
        "<wsdl:definitions xmlns:wsdl=\"{}\" xmlns:soap=\"{}\" xmlns=\"{}\">{generated}\
         <wsdl:service name=\"{name}SoapService\"><wsdl:port name=\"{name}SoapPort\" binding=\"{binding_name}\">\
         <soap:address location=\"\"/></wsdl:port></wsdl:service></wsdl:definitions>",
        ns::WSDL,
        if is_12 { ns::SOAP_12 } else { ns::SOAP_11 },
        escape_attribute(namespace)
    )
}

fn generate_binding(port_type: &PortType, definitions: &Definitions) -> String {
    let name = escape_attribute(&port_type.name.local);
    let mut text = format!(
        "<wsdl:binding name=\"{name}SoapBinding\" type=\"{name}\">\
         <soap:binding style=\"document\" transport=\"http://schemas.xmlsoap.org/soap/http\"/>"
    );
    for operation in &port_type.operations {
        let (style, namespace) = match default_style(operation, definitions) {
            Style::Document => ("document", String::new()),
            Style::Rpc => ("rpc", format!(" namespace=\"{}\"", escape_attribute(&port_type.name.namespace))),
        };
        let name = escape_attribute(&operation.name);
        text += &format!("<wsdl:operation name=\"{name}\"><soap:operation soapAction=\"{name}\" style=\"{style}\"/>");
        for direction in ["input"].into_iter().chain(operation.output.as_ref().map(|_| "output")) {
            text += &format!("<wsdl:{direction}><soap:body use=\"literal\"{namespace}/></wsdl:{direction}>");
        }
        for fault in operation.faults.keys().map(|fault| escape_attribute(fault)) {
            text +=
                &format!("<wsdl:fault name=\"{fault}\"><soap:fault name=\"{fault}\" use=\"literal\"/></wsdl:fault>");
        }
        text += "</wsdl:operation>";
    }
    text + "</wsdl:binding>"
}
