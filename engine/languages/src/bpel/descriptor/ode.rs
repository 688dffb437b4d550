//! Apache ODE's `deploy.xml`: the service and port of each partner link. Its dialect reads what else bears on a
//! process, and the rest is named in a warning.

use baton_model::diagnostic::Diagnostics;
use baton_xml::{Node, SourceNode};

use super::{Descriptors, Setting, report};

pub(super) const NAMESPACES: [&str; 2] =
    ["http://www.apache.org/ode/schemas/dd/2007/03", "http://ode.fivesight.com/schemas/2006/06/27/dd"];

pub(super) fn read(root: &SourceNode, descriptors: &mut Descriptors, diagnostics: &mut Diagnostics) {
    for process in root.node.elements() {
        let Some(name) = process.token("name").filter(|_| process.local_name() == "process").map(local_part) else {
            ignore(&root.at(&process), diagnostics);
            continue;
        };
        let settings = descriptors.entry(name, root.at(&process));
        for child in process.elements() {
            match (child.local_name(), child.text().trim()) {
                ("provide" | "invoke", _) => settings.links.extend(link(root.at(&child), diagnostics)),
                ("active" | "retired" | "property" | "failureHandling", _) | ("in-memory", "false" | "0") => {}
                ("type", own) if local_part(own) == name => {}
                _ => ignore(&root.at(&child), diagnostics),
            }
        }
    }
}

fn local_part(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

fn link(origin: SourceNode, diagnostics: &mut Diagnostics) -> Option<Setting> {
    let node = origin.node.clone();
    let service = node.member("service");
    let extras = node.elements().filter(|child| Some(child) != service.as_ref());
    let attributes = node.attributes().filter(|attribute| attribute.local_name() != "partnerLink");
    for ignored in extras
        .chain(attributes)
        .chain(service.iter().flat_map(Node::elements))
        .filter(|it| !matches!(it.local_name(), "failureHandling" | "endpoint"))
    {
        ignore(&origin.at(&ignored), diagnostics);
    }
    let port = service.and_then(|service| Some((service.qname("name")?, service.token("port").map(str::to_owned))));
    let (Some(partner_link), Some(_)) = (node.token("partnerLink"), &port) else {
        let message = format!("<{}> is ignored; give it a `partnerLink` and a <service name port>", node.local_name());
        report(&origin, message, diagnostics);
        return None;
    };
    Some(Setting { port, ..Setting::new(origin, partner_link) })
}

fn ignore(at: &SourceNode, diagnostics: &mut Diagnostics) {
    let name = at.node.local_name();
    // The Eclipse designer writes this for every process, and it leaves nothing to decide.
    let code = if name == "process-events" { "needlessSetting" } else { "ignoredSetting" };
    let instead = match name {
        "in-memory" => "every instance is durable",
        "cleanup" | "schedule" => "Baton's retention deletes instances that have ended",
        "usePeer2Peer" => "a call to a process of the same deployment stays inside Baton",
        "process-events" => "history is always recorded",
        _ => "check that the process is correct without it",
    };
    diagnostics.warning(&at.file, at.node.position(), code, format!("`{name}` is ignored; {instead}"));
}
