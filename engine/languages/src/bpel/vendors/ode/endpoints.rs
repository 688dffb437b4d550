//! Completes the entries of `deploy.xml` from the files beside it: endpoint files, WSO2's `.epr` and `switchyard.xml`.
//!
//! What Baton cannot apply, such as a security policy, closes the partner link until `baton.xml` says how to use it.

use baton_model::{Span, soap};
use baton_xml::{Document, Node, SourceNode};

use super::{endpoint_files::Properties, found::Found, switchyard};
use crate::bpel::{
    descriptor::{Configuring, Setting},
    dialect::folder,
    http_binding,
};

pub fn configure(process: &mut Configuring<'_>) {
    let links = std::mem::take(&mut process.settings.links);
    // Those of `baton.xml` come first, and so win.
    let (mut ported, own): (Vec<_>, Vec<_>) = links.into_iter().partition(|setting| setting.port.is_some());
    let properties = ported.first().map(|first| Properties::beside(&first.origin.file, process)).unwrap_or_default();
    let switchyard = switchyard::descriptor(process);
    for setting in &mut ported {
        let mut found = Found::default();
        if let Some((binding, address)) = http_binding::of(setting, process.definitions) {
            (setting.http_binding, found.address) = (Some(binding), Some(address));
        }
        let described = switchyard.as_ref().and_then(|_| switchyard::described_port(setting, process));
        if let Some(descriptor) = &switchyard {
            switchyard::read(descriptor, setting, described.as_ref().map(|(service, _)| service), &mut found);
        }
        properties.read(setting, &mut found);
        read_reference(setting, process, &mut found);
        let same = |it: &&Setting| (&it.partner_link, it.role) == (&setting.partner_link, setting.role);
        let own = Vec::from_iter(own.iter().filter(same));
        apply(found, setting, &own, process);
        setting.port = described.or(setting.port.take());
    }
    process.settings.links = own.into_iter().chain(ported).collect();
}

fn apply(mut found: Found, setting: &mut Setting, own: &[&Setting], process: &mut Configuring<'_>) {
    let is_outbound = setting.role == "partnerRole";
    if is_outbound && is_provided(setting) {
        setting.http_binding = None;
        return;
    }
    let is_bound = own.iter().any(|it| it.url.is_some() || it.endpoint.is_some());
    match found.address.filter(|_| !is_bound) {
        Some(address) if soap::is_http(&address) && !address.contains("${") => setting.url = Some(address),
        Some(address) if is_outbound => found.unapplied.push(format!("the address `{address}`")),
        _ => {}
    }
    (setting.timeout, setting.http_headers) = (found.timeout, found.headers);
    setting.soap.addressing = found.addressing.map(|is_on| is_on.then_some(soap::AddressingVersion::V10));
    if found.unapplied.is_empty() {
        return;
    }
    let (link, element) = (&setting.partner_link, setting.origin.node.local_name());
    let problem = format!("Baton cannot apply {} to `{link}`", found.unapplied.join(" and "));
    let message = match own.iter().any(|it| it.url.is_some() || it.endpoint.is_some() || it.destination.is_some()) {
        true => format!("{problem}; it is used as baton.xml says"),
        false => {
            let why = format!(
                "{problem}, so it is closed; give it a URL with <{element} partnerLink=\"{link}\"> in baton.xml, with the \
                 security that it needs"
            );
            setting.obstacle.insert(why).clone()
        }
    };
    process.diagnostics.warning(&setting.origin.file, setting.origin.node.position(), "unboundPartnerLink", message);
}

/// The engine called a process of its own directly, whatever the files say.
fn is_provided(setting: &Setting) -> bool {
    let entries = setting.origin.node.ancestors().nth(1).into_iter().flat_map(|root| root.members());
    let mut services = entries.flat_map(|entry| entry.members_named("provide")).filter_map(|it| it.member("service"));
    services.any(|service| service.qname("name").as_ref() == setting.port.as_ref().map(|(name, _)| name))
}

/// WSO2's `<endpoint>`, which names a file or holds the reference itself.
fn read_reference(setting: &Setting, process: &mut Configuring<'_>, found: &mut Found) {
    let SourceNode { file, node } = &setting.origin;
    let Some(endpoint) = node.descendants().find(|it| it.is_element() && it.local_name() == "endpoint") else { return };
    if let Some(description) = endpoint.token("serviceDescriptionReference") {
        found.unapplied.push(format!("the service description `{description}`"));
    }
    let reference = match endpoint.token("endpointReference") {
        None => endpoint.clone(),
        Some(location) => {
            let path = format!("{}{}", folder(file), location.trim_start_matches("file:"));
            let Some(document) = process.read(&path).and_then(|content| Document::parse(content).ok()) else {
                return found.unapplied.push(format!("the missing or unreadable file `{location}`"));
            };
            document.root_element()
        }
    };
    reference.descendants().filter(Node::is_element).for_each(|element| read_element(&element, found));
}

fn read_element(element: &Node, found: &mut Found) {
    let holder = element.parent();
    match (holder.as_ref().map_or("", Node::local_name), element.local_name()) {
        (_, "Address") => found.address = Some(element.text().trim().to_owned()),
        (_, "enableAddressing") => found.addressing = Some(true),
        ("timeout", "duration") | (_, "timeout") if let Ok(millis @ 1..) = element.own_text().trim().parse() => {
            found.timeout = Some(Span::from_millis(millis));
        }
        ("Metadata", "id" | "qos" | "timeout" | "messageOutput" | "monitoring" | "WSDL11Definitions") => {}
        ("Metadata" | "qos", other) | (_, other @ "ReferenceParameters") => found.unapplied.push(format!("<{other}>")),
        _ => {}
    }
}
