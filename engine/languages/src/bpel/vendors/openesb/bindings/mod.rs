//! The binding components of JBI, as a WSDL's extension elements configure them.
//!
//! A composite application decided which bindings were live, and is not part of a BPEL module. So one that Baton cannot
//! run is refused with a warning, and the operation is left to SOAP and `baton.xml`.

mod database;
mod file;
mod ftp;
mod jms;

use std::sync::Arc;

use baton_model::{
    soap::shape::MessageShape,
    wsdl::{Definitions, Schemas},
};
use baton_xml::{Node, SourceNode};

use crate::bpel::{
    compile::{
        Compiler,
        adapter::{Adapter, Payload, Properties},
    },
    document::Interaction,
};

const EXTENSIONS: &str = "http://schemas.sun.com/jbi/wsdl-extensions/";

/// Such as `jms`.
fn component(element: &Node) -> Option<&str> {
    Some(element.namespace().strip_prefix(EXTENSIONS)?.trim_end_matches('/'))
}

fn extension(parent: &SourceNode) -> Option<SourceNode> {
    parent.node.elements().find(|child| component(child).is_some()).map(|child| parent.at(&child))
}

pub fn is_components(binding: &Node) -> bool {
    binding.elements().any(|child| component(&child).is_some())
}

/// One operation of a binding.
#[derive(Clone)]
struct Bound<'a> {
    origin: SourceNode,
    address: Option<SourceNode>,
    operation: Option<SourceNode>,
    input: Option<SourceNode>,
    output: Option<SourceNode>,
    request: Arc<MessageShape>,
    response: Option<Arc<MessageShape>>,
    schemas: &'a Schemas,
    is_inbound: bool,
}

impl Bound<'_> {
    fn payload(&self, message: &Arc<MessageShape>, part: &str, properties: &mut Properties) -> Option<Payload> {
        let instead = "take the message as text, or decode it in a process of the compact language";
        let is_encoded = properties.text("use").is_some_and(|it| it == "encoded");
        match properties.text("encodingStyle") {
            Some(style) if is_encoded => properties.refuse(&self.origin, format!("Baton has no `{style}`; {instead}")),
            _ => {
                let payload = Payload::new(Arc::clone(message), properties.text(part).as_deref(), self.schemas);
                properties.or_refuse(&self.origin, payload)
            }
        }
    }
}

/// The operation in each binding that is meant for this direction, with the address of its port.
fn candidates(
    definitions: &Definitions,
    interaction: &Interaction,
    is_inbound: bool,
) -> Vec<(SourceNode, Option<SourceNode>)> {
    let bindings =
        definitions.bindings.values().filter(|it| it.port_type.as_ref() == Some(&interaction.port_type.name));
    let found = bindings.filter(|it| is_components(&it.origin.node)).filter_map(|binding| {
        let mut operations = binding.origin.node.members_named("operation");
        let operation =
            binding.origin.at(&operations.find(|it| it.token("name") == Some(&interaction.operation.name))?);
        let verb = extension(&operation).and_then(|it| it.node.token("verb").map(str::to_owned));
        let mut ports = definitions.services.values().flat_map(|service| &service.ports);
        let port = ports.find(|port| port.binding.as_ref() == Some(&binding.name));
        (verb.as_deref() != Some("write") || !is_inbound)
            .then(|| (operation, port.and_then(|it| extension(&it.origin))))
    });
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(_, address)| address.is_none());
    found
}

pub fn adapter(
    compiler: &mut Compiler<'_>,
    interaction: &Interaction,
    role: &str,
    properties: &mut Properties,
) -> Option<Adapter> {
    let is_inbound = role == "myRole";
    if !is_inbound && !compiler.ports(compiler.member, &interaction.partner_link, role)?.ports.is_empty() {
        return None;
    }
    let mut found = candidates(compiler.definitions, interaction, is_inbound);
    if found.is_empty() {
        found = candidates(compiler.unit.everything(), interaction, is_inbound);
    }
    let (origin, address) = found.first()?.clone();
    compiler.files.extend([&origin].into_iter().chain(&address).map(|it| Arc::clone(&it.file)));
    for (other, _) in found.iter().skip(1).filter(|(_, address)| address.is_some()) {
        let name = &interaction.operation.name;
        let message =
            format!("`{name}` already has another binding, so this one is refused; give each its own port type");
        compiler.diagnostics.warning(&other.file, other.node.position(), "unsupportedBinding", message);
    }
    let of = |direction| extension(&origin.at(&origin.node.member(direction)?));
    let bound = Bound {
        operation: extension(&origin),
        input: of("input"),
        output: of("output"),
        request: compiler.shapes.message(interaction.operation.input.as_ref()?)?,
        response: interaction.operation.output.as_ref().and_then(|name| compiler.shapes.message(name)),
        schemas: &compiler.definitions.schemas,
        origin: origin.clone(),
        address,
        is_inbound,
    };
    let marker = extension(&origin.at(&origin.node.parent()?))?;
    let instead = match component(&marker.node)? {
        "jms" => return jms::adapter(&bound, properties),
        "mq" => return jms::mq_adapter(&bound, properties),
        "file" => return file::adapter(&bound, properties),
        "ftp" => return ftp::adapter(&bound, properties),
        "jdbc" | "database" => return database::adapter(&bound, properties),
        "smtp" | "email" | "imap" | "pop3" => "send and receive email",
        "scheduler" => "run on a `schedule`",
        "ldap" => "search the directory",
        "hl7" | "tcpip" => "use an MLLP or TCP endpoint",
        _ => "reach that system",
    };
    let message = format!(
        "Baton has no `{}` binding; {instead} in a process of the compact language, and join the two by a queue in \
         baton.xml",
        component(&marker.node)?
    );
    properties.refuse(&origin, message)
}
