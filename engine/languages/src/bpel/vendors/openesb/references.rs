//! Endpoint references that name a service and its port in place of an address, and addresses with variables in them.

use baton_model::{Value, soap};
use baton_xml::{Node, QName, trim};

use crate::bpel::{
    compile::Compiler,
    data::{copy::Destination, datum::Datum, endpoint::normalise},
    document::Kind,
};

/// `None` unless the `to` is a partner link. A service is one of the WSDL, or the partner link of a process in the
/// deployment, in that process's namespace.
pub fn destination(compiler: &mut Compiler<'_>, to: &Node) -> Option<Destination> {
    let link = compiler.source.resolve_attribute(to, Kind::PartnerLink, "partnerLink")?;
    let variable = compiler.declared.partners.get(link)?.variable;
    let port_type = &compiler.source.port_type(link, "partnerRole", compiler.definitions)?.name;
    let ports = compiler.definitions.ports_of(port_type);
    let of_wsdl = ports
        .filter_map(|(service, port, _)| Some((service.name.clone(), Some(port.name.clone()), port.address.clone()?)));
    let of_processes = compiler.unit.providers(port_type).filter_map(|(member, link)| {
        let (source, link) = (&member.source, link.token("name")?);
        Some((
            QName::new(source.root.target_namespace(), link),
            None,
            format!("{}{}/{link}", soap::ROUTE, source.name()),
        ))
    });
    let known = Vec::from_iter(of_wsdl.chain(of_processes));
    let address_of = move |datum: &Datum| {
        let Datum::Element(reference) = datum else { return None };
        let named = reference.descendants().find(|node| node.is_element() && node.local_name() == "ServiceName")?;
        let (service, port) = (named.resolve_qname(trim(&named.text())).ok()?, named.token("PortName"));
        let found = known
            .iter()
            .find(|(name, own, _)| *name == service && own.as_deref().zip(port).is_none_or(|(a, b)| a == b));
        Some(Datum::Text(found?.2.clone()))
    };
    Some(Destination::Other(Box::new(move |datum, draft| {
        let reference =
            normalise(&datum).or_else(|fault| address_of(&datum).map_or(Err(fault), |url| normalise(&url)))?;
        draft.set(variable, Value::from_xml(reference));
        Ok(())
    })))
}

/// The server filled in variables such as `${HttpDefaultPort}`. They do no harm in an address that a process of the
/// deployment offers.
pub fn check(compiler: &mut Compiler<'_>, link: &Node) -> Option<()> {
    let partner = compiler.declared.partners.get(link)?;
    let bound =
        partner.bound.as_ref().filter(|it| it.peer.is_none() && it.named.is_none() && it.address.contains("${"))?;
    let message = format!(
        "the address `{}` has a variable of the old server, so calls of `{}` will fail; give it a `url` in baton.xml",
        bound.address, partner.name
    );
    compiler.warning(link, "unboundPartnerLink", message);
    Some(())
}
