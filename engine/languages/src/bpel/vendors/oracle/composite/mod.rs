//! What an Oracle project says around its processes: `composite.xml` or 10g's `bpel.xml`, the adapters that those name,
//! and the configuration plan that changes them.

mod database;
mod files;
mod jca;
mod jms;
mod patch;
mod plan;
mod spec;
mod suitcase;
mod wires;

use baton_model::{bundle::Bundle, diagnostic::Diagnostics};
use baton_xml::{Document, Node, SourceNode};
pub use jca::{adapter, is_adapters};
pub use plan::CHOSEN as PLAN;

use super::component::Component;
use crate::bpel::descriptor::Configuring;

const SCA: &str = "http://xmlns.oracle.com/sca/1.0";
/// Each kind of component, with what does its job in Baton.
const COMPONENTS: [(&str, &str, &str); 7] = [
    (
        "mediator",
        "a mediator",
        "route and transform in a process of the compact language, with `if`, `xslt` and `invoke`",
    ),
    ("decision", "a business rule", "write its rules as `if` in a process, or call a rules engine as a partner"),
    ("workflow", "a human task", "send the task to your own application, and wait for its answer with a `receive`"),
    ("spring", "a Spring context", "run its Java as a service, and call that as a partner"),
    ("java", "a Java class", "run it as a service, and call that as a partner"),
    ("bpmn", "a BPMN process", "write it in WS-BPEL or in the compact language"),
    ("caseManagement", "a case", "write it in WS-BPEL or in the compact language"),
];

fn parsed(bundle: &Bundle, file: &str) -> Option<SourceNode> {
    Some(SourceNode::new(file, Document::parse(bundle.get(file)?).ok()?.root_element()))
}

/// A file that a descriptor names.
fn named_by(bundle: &Bundle, at: &SourceNode, location: &str) -> Option<SourceNode> {
    super::component::parse(bundle, &at.file, location)
}

fn composites(bundle: &Bundle) -> impl Iterator<Item = SourceNode> {
    let named = bundle.files_of(None).filter(|(file, _)| file.rsplit('/').next() == Some("composite.xml"));
    named.filter_map(|(file, _)| parsed(bundle, file)).filter(|root| root.node.is(SCA, "composite"))
}

fn implementation(component: &Node) -> Option<Node> {
    component.elements().find(|child| child.local_name().starts_with("implementation."))
}

/// The file of a component that is a process.
fn process_file<'b>(bundle: &'b Bundle, component: &SourceNode) -> Option<&'b str> {
    Some(bundle.resolve(&component.file, component.node.member("implementation.bpel")?.token("src")?)?.0)
}

/// Adds what the project says of a process to what `baton.xml` says, which comes first.
pub fn describe(Configuring { source, definitions, settings, bundle, diagnostics }: &mut Configuring<'_>) {
    let (bundle, source, definitions) = (*bundle, *source, *definitions);
    match Component::find(bundle, &SourceNode::new(&*source.file, source.root.clone())) {
        Component { entry: Some(entry), composite: Some(_), interface } => {
            wires::Wiring { bundle, source, definitions, settings, diagnostics }.describe(&entry, interface.as_ref());
        }
        Component { entry: Some(process), .. }
            if process.node.token("src").is_some_and(|it| source.file.ends_with(it)) =>
        {
            suitcase::describe(&process, source, settings, diagnostics);
        }
        _ => {}
    }
}

/// A new deployment's files with its configuration plan applied, if it has one. Reports what cannot run in them.
pub fn prepare(bundle: &Bundle, diagnostics: &mut Diagnostics) -> Option<Bundle> {
    for root in composites(bundle) {
        for component in root.node.members_named("component").map(|it| root.at(&it)) {
            if let Some((at, message)) = refusal(bundle, &component) {
                diagnostics.error(&root.file, at.position(), "unsupportedComponent", message);
            }
        }
    }
    plan::apply(bundle, diagnostics)
}

fn refusal(bundle: &Bundle, component: &SourceNode) -> Option<(Node, String)> {
    let (name, at) = (component.node.token("name").unwrap_or_default(), implementation(&component.node)?);
    let message = match at.local_name().trim_start_matches("implementation.") {
        "bpel" if process_file(bundle, component).is_none() => {
            format!("the deployment lacks `{}`, the process of `{name}`; add it", at.token("src").unwrap_or_default())
        }
        "bpel" => {
            let events = component.node.member("business-events")?;
            return Some((
                events,
                format!("`{name}` has business events; use a topic, which baton.xml binds to an operation"),
            ));
        }
        // A subprocess in a file of its own is compiled with the processes that call it.
        "sbpel" => return None,
        kind => {
            let known = COMPONENTS.iter().find(|known| known.0 == kind);
            let (what, instead) = known.map_or((kind, "write it as a process"), |known| (known.1, known.2));
            format!("`{name}` is {what}, which Baton cannot run; {instead}, and then remove the component")
        }
    };
    Some((at, message))
}
