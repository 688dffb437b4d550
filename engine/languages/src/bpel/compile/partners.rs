//! Binds partner links: to the WSDL ports that a descriptor names or their port type implies, to a URL, or to another
//! process of the deployment.
//!
//! Every file that takes part in a decision joins the process's sources, so that they alone lead to the same one.

use std::{collections::HashSet, ptr, sync::Arc};

use baton_model::{
    process::NodeId,
    soap::{self, description::Documents, wire::Wire},
    wsdl::{Binding, Definitions, Port},
};
use baton_xml::{Node, QName, trim};

use super::{Compiler, Member};
use crate::bpel::{
    data::endpoint::{Endpoint, NAMED, Partner, Peer},
    descriptor::{Setting, report},
    dialect::{Dialect, Standard},
    document::{Interaction, Kind},
};

/// The SOAP ports of one role of a partner link.
pub struct Ports<'a> {
    /// The process's own, unless only a file that it does not import has such a port.
    pub definitions: &'a Definitions,
    pub ports: Vec<&'a Port>,
    /// Those of the ports, or without ports any of the port type.
    pub bindings: Vec<&'a Binding>,
    /// The service of each port.
    services: Vec<&'a QName>,
    /// No descriptor names them, and they belong to several services, which need not be the same partner.
    is_doubtful: bool,
}

/// The services and ports that descriptors name for a role.
fn named<'a>(member: &'a Member, link: &Node, role: &str) -> Vec<&'a (QName, Option<String>)> {
    let settings = member.settings.of(link.token("name").unwrap_or_default(), role);
    settings.filter_map(|setting| setting.port.as_ref()).collect()
}

fn route(member: &Member, link: &str) -> String {
    format!("{}{}/{link}", soap::ROUTE, member.source.name())
}

impl<'a> Compiler<'a> {
    pub fn ports(&mut self, member: &'a Member, link: &Node, role: &str) -> Option<Ports<'a>> {
        let port_type = &member.source.port_type(link, role, &member.definitions)?.name;
        let named = named(member, link, role);
        let search = |definitions: &'a Definitions| {
            let found = definitions.ports_of(port_type).filter(|(service, port, _)| {
                let fits = |(name, only): &&(QName, Option<String>)| {
                    *name == service.name && only.as_ref().is_none_or(|only| *only == port.name)
                };
                named.is_empty() || named.iter().any(fits)
            });
            Some((definitions, found.collect::<Vec<_>>())).filter(|(_, found)| !found.is_empty())
        };
        let (definitions, found) = search(&member.definitions)
            .or_else(|| search(self.unit.everything()))
            .unwrap_or((&member.definitions, Vec::new()));
        let origins = found.iter().flat_map(|(_, port, binding)| [&port.origin, &binding.origin]);
        self.files.extend(Documents::reached_from(origins, definitions, self.unit.bundle).files().map(Arc::from));
        let services: Vec<_> = found.iter().map(|(service, ..)| &service.name).collect();
        let bindings = match found.is_empty() {
            true => definitions.bindings_of(port_type).take(1).collect(),
            false => found.iter().map(|(.., binding)| *binding).collect(),
        };
        let is_doubtful = named.is_empty() && services.iter().any(|service| *service != services[0]);
        Some(Ports {
            definitions,
            ports: found.iter().map(|(_, port, _)| *port).collect(),
            bindings,
            services,
            is_doubtful,
        })
    }

    pub fn note_headers(&mut self) {
        for link in self.member.partner_links() {
            for role in ["myRole", "partnerRole"] {
                let bindings = self.ports(self.member, link, role).into_iter().flat_map(|ports| ports.bindings);
                bindings.for_each(|binding| self.shapes.note_headers(binding));
            }
        }
    }

    /// The URLs at which a process offers a partner link, the one that it hands out first.
    pub fn addresses(&self, member: &Member, link: &str, ports: &Ports) -> Vec<String> {
        let own = member.settings.of(link, "myRole").filter_map(|setting| setting.url.clone());
        own.chain(ports.ports.iter().filter_map(|port| port.address.clone())).filter(|it| soap::is_http(it)).collect()
    }

    /// The address in the endpoint reference of `myRole`.
    pub fn own_address(&mut self, at: &Node, link: &Node) -> Option<String> {
        let (name, ports) = (link.token("name")?, self.ports(self.member, link, "myRole")?);
        let address = self.addresses(self.member, name, &ports).into_iter().next();
        if address.is_none() {
            let message = format!(
                "`{name}` has no URL, so only processes of this deployment can call the reference; give it one with \
                 <provide url> in baton.xml"
            );
            self.warning(at, "unboundPartnerLink", message);
        }
        Some(address.unwrap_or_else(|| route(self.member, name)))
    }

    pub fn declare_partner_link(&mut self, link: &Node, owner: NodeId) -> Option<()> {
        let name = link.token("name")?;
        for role in ["myRole", "partnerRole"].into_iter().filter(|role| link.attribute(role).is_some()) {
            self.check_ports(link, role)?;
        }
        if link.attribute("partnerRole").is_none() {
            return Some(());
        }
        let (ports, wanted) = (self.ports(self.member, link, "partnerRole")?, named(self.member, link, "partnerRole"));
        let (mut peers, mut by_service, mut by_type) = (Vec::new(), None, Vec::new());
        let wire = self.settings.of(name, "partnerRole").find_map(|setting| setting.peer.as_ref());
        let port_type = self.source.port_type(link, "partnerRole", self.definitions)?;
        for (member, theirs) in self.unit.providers(&port_type.name) {
            self.files.extend(member.files());
            let (their_name, offered) = (theirs.token("name")?, named(member, theirs, "myRole"));
            let (their_ports, is_self) = (self.ports(member, theirs, "myRole")?, ptr::eq(member, self.member));
            // A process that offers what it also calls is usually a proxy, and the WSDL's address is not its own.
            let is_guess = offered.is_empty() && (is_self || their_ports.is_doubtful);
            let trusted = Ports { ports: if is_guess { Vec::new() } else { their_ports.ports }, ..their_ports };
            let receives = member.source.constructs().iter().filter(|it| {
                matches!(it.local_name(), "receive" | "onMessage" | "onEvent")
                    && it.token("partnerLink") == Some(their_name)
            });
            let operations = receives.filter_map(|it| it.token("operation").map(str::to_owned)).collect();
            let peer =
                Some(Peer { process: member.source.name().into(), partner_link: their_name.to_owned(), operations });
            let addresses = self.addresses(member, their_name, &trusted).into_iter().chain([route(member, their_name)]);
            let endpoints: Vec<_> =
                addresses.map(|address| Endpoint { peer: peer.clone(), ..Endpoint::at(address) }).collect();
            let shares_port = ports.ports.first().zip(ports.services.first()).is_some_and(|(port, service)| {
                trusted.ports.iter().zip(&trusted.services).any(|(it, of)| it.name == port.name && of == service)
            });
            if wire.is_some_and(|(file, link)| *file == member.source.file && link == their_name) {
                by_service = endpoints.first().cloned();
            } else if shares_port || wanted.iter().any(|port| offered.contains(port)) {
                by_service = by_service.or(endpoints.first().cloned());
            } else if !is_self {
                by_type.extend(endpoints.first().cloned());
            }
            peers.extend(endpoints);
        }
        let url = self.settings.of(name, "partnerRole").find_map(|setting| setting.url.clone());
        let address = ports.ports.first().and_then(|port| port.address.clone()).filter(|it| soap::is_http(it));
        let by_name = self.settings.of(name, "partnerRole").find_map(|setting| setting.endpoint.clone()).map(|named| {
            let address = address.clone().unwrap_or_else(|| format!("{NAMED}{}{}", named.0, named.1));
            Endpoint { named: Some(named), ..Endpoint::at(address) }
        });
        let by_address = address
            .map(|address| peers.iter().find(|peer| peer.address == address).cloned().unwrap_or(Endpoint::at(address)));
        let by_type = by_type.pop().filter(|_| by_type.is_empty() && wanted.is_empty());
        let bound = url.map(Endpoint::at).or(by_name).or(by_service).or(by_address).or(by_type);
        let variable = self.builder.hidden_variable(name, owner);
        self.declared.written_addresses = None;
        self.declared
            .partners
            .insert(link.clone(), Arc::new(Partner { name: name.to_owned(), variable, bound, peers }));
        Some(())
    }

    fn check_ports(&mut self, link: &Node, role: &str) -> Option<()> {
        if self.settings.of(link.token("name")?, role).any(|setting| setting.http_binding.is_some()) {
            return Some(());
        }
        let (name, ports) = (link.token("name")?, self.ports(self.member, link, role)?);
        let port_type = &self.source.port_type(link, role, self.definitions)?.name;
        for Setting { origin, port, .. } in self.settings.of(name, role).filter(|_| ports.ports.is_empty()) {
            if let Some((service, _)) = port {
                let message =
                    format!("no WSDL file gives `{service}` such a SOAP port for `{port_type}`; check the names");
                report(origin, message, self.diagnostics);
            }
        }
        let bindings = self.definitions.bindings.values();
        let bindings = bindings.filter(|it| ports.bindings.is_empty() && !self.hooks.adapts(&it.origin.node));
        for Binding { name: binding, origin, .. } in bindings.filter(|it| it.port_type.as_ref() == Some(port_type)) {
            let message = format!(
                "the binding `{binding}` is not SOAP, and is ignored; bind `{name}` to a queue or a URL in baton.xml"
            );
            self.diagnostics.warning(&origin.file, origin.node.position(), "unsupportedBinding", message);
        }
        if ports.is_doubtful
            && role == "partnerRole"
            && self.settings.of(name, role).all(|it| it.url.is_none() && it.endpoint.is_none() && it.peer.is_none())
        {
            let message = format!(
                "several services have the port type of `{name}`, and `{}` is used; choose one in a descriptor",
                ports.services.first()?
            );
            self.warning(link, "ambiguousPartner", message);
        }
        Some(())
    }

    /// Warns of a partner link that is invoked, but that neither the deployment nor the process gives an address.
    pub fn check_assigned(&mut self, link: &Node) {
        let mut targets = self.source.constructs().iter().filter(|node| node.local_name() == "to");
        if !targets.any(|to| self.source.resolve_attribute(to, Kind::PartnerLink, "partnerLink") == Some(link)) {
            let message = format!(
                "`{}` has no address, so invoking it throws uninitializedPartnerRole; give its WSDL a soap:address, \
                 or bind it in baton.xml",
                link.token("name").unwrap_or_default()
            );
            self.warning(link, "unboundPartnerLink", message);
        }
    }

    /// The URLs that the deployment itself spells out: those that partner links are bound to, and those in a `from`,
    /// as a literal or as a string in an expression.
    pub fn written_addresses(&mut self) -> Arc<HashSet<String>> {
        if let Some(known) = &self.declared.written_addresses {
            return known.clone();
        }
        let bound = self.declared.partners.values().filter_map(|partner| partner.bound.as_ref());
        let mut addresses: HashSet<_> = bound.map(|endpoint| endpoint.address.clone()).collect();
        for from in self.source.constructs().iter().filter(|node| node.local_name() == "from") {
            for node in from.descendants() {
                let text = node.attribute("location").unwrap_or_else(|| node.value());
                let candidates = text.split(['\'', '"']).chain([text]).map(trim);
                addresses.extend(candidates.filter(|it| soap::is_http(it)).map(str::to_owned));
            }
        }
        self.declared.written_addresses.insert(Arc::new(addresses)).clone()
    }

    /// How an operation travels, for a role of its partner link.
    pub fn wire(&mut self, interaction: &Interaction, role: &str, binding: Option<&Binding>) -> Option<Arc<Wire>> {
        let Interaction { partner_link, port_type, operation } = interaction;
        let mut wire = Wire::new((port_type, operation), binding, self.definitions, &mut self.shapes)?;
        let (name, options) = (partner_link.token("name")?, &mut wire.options);
        let settings = self.settings.of_operation(name, role, &operation.name);
        options.addressing = settings.iter().find_map(|it| it.soap.addressing).unwrap_or(options.addressing);
        options.mtom = settings.iter().find_map(|it| it.soap.mtom).unwrap_or(options.mtom);
        let security = settings.iter().find_map(|it| it.soap.security);
        options.security = security.unwrap_or_default();
        options.keeps_unbound_headers = self.source.dialect.name() != Standard.name();
        if role == "myRole" && security.is_none() {
            options.hides_password = self.can_hide_password(partner_link, &wire.input.message);
        }
        if security.is_none() && binding.is_some_and(|binding| binding.policy().security) {
            let message = format!(
                "the binding of `{name}` has a policy of WS-Security, which is not applied; give it a `security` in \
                 baton.xml, where Baton has UsernameToken and Timestamp"
            );
            self.warning(partner_link, "ignoredPolicy", message);
        }
        Some(Arc::new(wire))
    }
}
