//! Endpoint references, and where a partner link's calls go.
//!
//! Whatever form a reference comes in, it is kept as a `service-ref` around a WS-Addressing `EndpointReference`.

use std::sync::Arc;

use baton_model::{Fault, StandardFault, excerpt, process::VariableId, soap, wsdl::ns};
use baton_xml::{Builder, Document, Node, QName, trim};

use super::{Draft, datum::Datum, fail, unusable};

/// Starts the address of a partner that is bound to a named endpoint, if its WSDL gives none.
pub const NAMED: &str = "urn:baton:endpoint:";

/// The `partnerRole` of a partner link.
pub struct Partner {
    pub name: String,
    /// Holds the reference that the process has assigned, if any.
    pub variable: VariableId,
    /// What the deployment binds it to.
    pub bound: Option<Endpoint>,
    /// The addresses at which processes of the same deployment offer its port type.
    pub peers: Vec<Endpoint>,
}

#[derive(Clone)]
pub struct Endpoint {
    pub address: String,
    /// Set if the call stays inside the engine.
    pub peer: Option<Peer>,
    /// Set if the call goes to this endpoint of the configuration, and this path under it, whatever the address.
    pub named: Option<(Arc<str>, String)>,
}

impl Endpoint {
    pub fn at(address: String) -> Self {
        Self { address, peer: None, named: None }
    }
}

#[derive(Clone)]
pub struct Peer {
    pub process: Arc<str>,
    pub partner_link: String,
    /// Those that it receives there. Other processes at the same address may take the rest.
    pub operations: Arc<[String]>,
}

impl Partner {
    pub fn reference(&self, draft: &Draft) -> Result<Node, Fault> {
        match self.assigned(draft)? {
            Some(reference) => Ok(reference),
            None => Ok(service_ref(&self.bound()?.address, None)?.root_element()),
        }
    }

    /// Where to call, and the reference parameters to send as headers.
    pub fn resolve(&self, draft: &Draft) -> Result<(Endpoint, Vec<Node>), Fault> {
        let Some(reference) = self.assigned(draft)? else { return Ok((self.bound()?.clone(), Vec::new())) };
        let (address, parameters) = read(&reference).unwrap_or_default();
        let mut known = self.bound.iter().chain(&self.peers);
        let endpoint = match known.find(|known| known.address == address) {
            Some(known) => known.clone(),
            None if soap::is_http(&address) => Endpoint::at(address),
            None => return unsupported(&address),
        };
        Ok((endpoint, parameters.iter().flat_map(Node::elements).collect()))
    }

    /// The process at an endpoint that takes an operation.
    pub fn peer_for(&self, endpoint: &Endpoint, operation: &str) -> Option<Peer> {
        let own = endpoint.peer.as_ref()?;
        let beside = self.peers.iter().filter(|it| it.address == endpoint.address).filter_map(|it| it.peer.as_ref());
        let taker = [own].into_iter().chain(beside).find(|peer| peer.operations.iter().any(|it| it == operation));
        Some(taker.unwrap_or(own).clone())
    }

    fn assigned(&self, draft: &Draft) -> Result<Option<Node>, Fault> {
        draft.get(self.variable).map(|value| value.xml().map(Document::root_element).map_err(unusable)).transpose()
    }

    fn bound(&self) -> Result<&Endpoint, Fault> {
        self.bound.as_ref().ok_or_else(|| {
            let message =
                format!("the partner link `{}` has no address; assign one, or bind it in baton.xml", self.name);
            Fault::standard(StandardFault::UninitializedPartnerRole, message)
        })
    }
}

/// The reference that a copy to a partner link means.
pub fn normalise(datum: &Datum) -> Result<Document, Fault> {
    let (address, parameters) = match datum {
        Datum::Text(text) => (trim(text).to_owned(), None),
        Datum::Element(element) => match read(element) {
            Some(found) => found,
            None => return unsupported(&element.elements().next().as_ref().unwrap_or(element).name().to_string()),
        },
    };
    if !soap::is_http(&address) && !address.starts_with(soap::ROUTE) && !address.starts_with(NAMED) {
        return unsupported(&address);
    }
    service_ref(&address, parameters.as_ref())
}

fn unsupported<T>(found: &str) -> Result<T, Fault> {
    let message = format!(
        "expected an http or https URL, alone or in a wsa:EndpointReference or soap:address, found `{}`",
        excerpt(&found)
    );
    fail(StandardFault::UnsupportedReference, message)
}

/// The address in an element, and its `ReferenceParameters`. What wraps them depends on the sender's schema.
fn read(element: &Node) -> Option<(String, Option<Node>)> {
    if element.elements().next().is_none() && element.attribute("location").is_none() {
        return Some((trim(&element.text()).to_owned(), None));
    }
    [element.clone()].into_iter().chain(element.descendants()).find_map(|node| match node.local_name() {
        "Address" if ns::ADDRESSING.contains(&node.namespace()) => {
            Some((trim(&node.text()).to_owned(), node.parent()?.element(node.namespace(), "ReferenceParameters")))
        }
        "address" if [ns::SOAP_11, ns::SOAP_12].contains(&node.namespace()) => {
            Some((trim(node.attribute("location")?).to_owned(), None))
        }
        _ => None,
    })
}

pub fn service_ref(address: &str, parameters: Option<&Node>) -> Result<Document, Fault> {
    let addressing = |local| QName::new(ns::ADDRESSING[0], local);
    let mut builder = Builder::new();
    builder.start_prefixed("sref", &QName::new(ns::SERVICE_REF, "service-ref"));
    builder.start_prefixed("wsa", &addressing("EndpointReference"));
    builder.start_element(&addressing("Address")).text(address).end_element();
    if let Some(parameters) = parameters {
        builder.start_element(&addressing("ReferenceParameters")).copy_content(parameters);
    }
    builder.finish().map_err(unusable)
}
