//! SwitchYard's `switchyard.xml`, as far as it gives the services of `deploy.xml` their addresses.

use baton_xml::{Document, Node, QName};

use super::found::Found;
use crate::bpel::{
    descriptor::{Configuring, Setting},
    dialect::folder,
};

pub fn is_descriptor(root: &Node) -> bool {
    root.local_name() == "switchyard" && root.namespace().starts_with("urn:switchyard-config:")
}

fn children<'a>(parent: &Node, name: &'a str) -> impl Iterator<Item = Node> + use<'a> {
    parent.elements().filter(move |child| child.local_name() == name)
}

/// The component that the process implements.
pub fn descriptor(process: &mut Configuring<'_>) -> Option<Node> {
    let around = folder(&process.settings.entries.first()?.file).to_owned();
    let mut paths = ["META-INF/", ""].into_iter().map(|inner| format!("{around}{inner}switchyard.xml"));
    let root = Document::parse(paths.find_map(|path| process.read(&path))?).ok()?.root_element();
    let name = process.source.written_name();
    let is_own = |it: Node| it.token("process").and_then(|process| process.rsplit(':').next()) == Some(name);
    let mut components = children(&root, "composite").flat_map(|composite| children(&composite, "component"));
    components.find(|component| children(component, "implementation.bpel").any(is_own))
}

/// The WSDL's port for a service that `deploy.xml` knows by its name in SwitchYard.
pub fn described_port(setting: &Setting, process: &Configuring<'_>) -> Option<(QName, Option<String>)> {
    let Configuring { source, definitions, .. } = process;
    setting.port.as_ref().filter(|(service, _)| !definitions.services.contains_key(service))?;
    let is_link = |it: &&Node| it.local_name() == "partnerLink" && it.token("name") == Some(&setting.partner_link);
    let port_type = source.port_type(source.constructs().iter().find(is_link)?, setting.role, definitions)?;
    let (service, port, _) = definitions.ports_of(&port_type.name).next()?;
    Some((service.name.clone(), Some(port.name.clone())))
}

/// `described` is the service's name in its WSDL, which ends its path.
pub fn read(component: &Node, setting: &Setting, described: Option<&QName>, found: &mut Found) {
    let (Some((service, _)), Some(composite)) = (&setting.port, component.parent()) else { return };
    let is_outbound = setting.role == "partnerRole";
    let promotes = |it: &Node| {
        let promoted = it.token("promote").or(it.token("name")).unwrap_or_default();
        promoted.split_whitespace().any(|path| {
            let (first, last) = path.split_once('/').unwrap_or((path, path));
            last == &*service.local || (!is_outbound && first == last && Some(first) == component.token("name"))
        })
    };
    let promoted = children(&composite, if is_outbound { "reference" } else { "service" }).filter(promotes);
    for binding in promoted.flat_map(|it| it.elements()).filter(|it| it.local_name().starts_with("binding.")) {
        let text = |name| children(&binding, name).next().map(|it| filled(it.text().trim(), &composite));
        match (binding.local_name(), is_outbound) {
            ("binding.soap", true) => found.address = text("endpointAddress").or(found.address.take()),
            ("binding.soap", false) => {
                let context =
                    text("contextPath").map(|path| format!("/{}", path.trim_matches('/'))).unwrap_or_default();
                found.address = Some(format!("http://localhost:8080{context}/{}", described.unwrap_or(service).local));
            }
            (other, _) => found.unapplied.push(format!("SwitchYard's <{other}>")),
        }
    }
}

/// Gives each `${name}` the value of the domain's property, and each `${name:default}` its default.
fn filled(text: &str, composite: &Node) -> String {
    let domain = composite.parent().into_iter().flat_map(|root| children(&root, "domain"));
    let properties = Vec::from_iter(domain.flat_map(|it| it.descendants()).filter(|it| it.local_name() == "property"));
    let fill = |text: String| {
        let mut pieces = text.split("${");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| {
            let (inside, rest) = piece.split_once('}').unwrap_or((piece, ""));
            let (name, default) =
                inside.split_once(':').map_or((inside, None), |(name, default)| (name, Some(default)));
            let defined = properties.iter().find(|it| it.token("name") == Some(name)).and_then(|it| it.token("value"));
            text + &defined.or(default).map_or_else(|| format!("${{{inside}}}"), str::to_owned) + rest
        })
    };
    // The value of a property may have a placeholder of its own.
    fill(fill(text.to_owned()))
}
