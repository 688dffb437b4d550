//! Finds the adapter of an operation: in the `.jca` file that a composite names, or in 10g in the WSDL's own binding.

use std::sync::Arc;

use baton_xml::{Node, SourceNode};

use super::{database, files, jms, named_by, spec::Spec, suitcase, wires};
use crate::bpel::{
    compile::{
        Compiler,
        adapter::{Adapter, Properties},
    },
    document::Interaction,
};

const IN_WSDL: &str = "http://xmlns.oracle.com/pcbpel/wsdl/jca/";

pub fn is_adapters(binding: &Node) -> bool {
    binding.element(IN_WSDL, "binding").is_some()
}

/// The spec's element and class, and the location of its connection factory.
type Found = (SourceNode, String, String);

fn in_composite(
    compiler: &mut Compiler<'_>,
    component: &SourceNode,
    interaction: &Interaction,
    is_inbound: bool,
    properties: &mut Properties,
) -> Option<Found> {
    let ends = wires::outer_ends(component, interaction.partner_link.token("name")?);
    let bindings = ends.iter().flat_map(|end| end.node.descendants().filter(|it| it.local_name() == "binding.jca"));
    let [endpoint, spec] = if is_inbound {
        ["endpoint-activation", "activation-spec"]
    } else {
        ["endpoint-interaction", "interaction-spec"]
    };
    let mut last = None;
    for binding in bindings.map(|it| component.at(&it)) {
        let location = binding.node.token("config").unwrap_or_default();
        let Some(config) = named_by(compiler.unit.bundle, &binding, location) else {
            return properties.refuse(&binding, format!("the deployment has no readable `{location}`; add it"));
        };
        compiler.files.insert(Arc::clone(&config.file));
        let mut endpoints = config.node.members_named(endpoint);
        let Some(own) = endpoints.find(|it| it.token("operation") == Some(&interaction.operation.name)) else {
            last = Some(config);
            continue;
        };
        let (spec, factory) = (config.at(&own.member(spec)?), config.node.member("connection-factory"));
        for property in spec.node.members_named("property") {
            properties.add(
                &spec.at(&property),
                property.token("name")?,
                property.attribute("value").unwrap_or_default(),
            );
        }
        wires::add_properties(properties, &binding);
        let outer = binding.node.parent().map(|it| binding.at(&it));
        outer.iter().for_each(|outer| wires::add_properties(properties, outer));
        let class = spec.node.token("className").unwrap_or_default().to_owned();
        return Some((spec, class, factory.and_then(|it| it.token("location").map(str::to_owned)).unwrap_or_default()));
    }
    properties.refuse(&last?, format!("it has no <{endpoint}> for the operation; add one"))
}

fn in_wsdl(
    compiler: &mut Compiler<'_>,
    interaction: &Interaction,
    is_inbound: bool,
    properties: &mut Properties,
) -> Option<Found> {
    let definitions = compiler.definitions;
    let mut bindings =
        definitions.bindings.values().filter(|it| it.port_type.as_ref() == Some(&interaction.port_type.name));
    let binding = bindings.find(|it| is_adapters(&it.origin.node))?;
    let mut operations = binding.origin.node.members_named("operation");
    let operation = operations.find(|it| it.token("name") == Some(&interaction.operation.name))?;
    let spec = binding.origin.at(&operation.element(IN_WSDL, "operation")?);
    properties.add_attributes(&spec);
    let class = properties.text(if is_inbound { "ActivationSpec" } else { "InteractionSpec" })?;
    let link = interaction.partner_link.token("name")?;
    for binding in compiler.settings.entries.iter().flat_map(|process| suitcase::bindings(process, link)) {
        wires::add_properties(properties, &binding);
    }
    properties.cosmetic(suitcase::OF_EVERY_LINK);
    properties.cosmetic("timeout");
    let mut ports = definitions.services.values().flat_map(|service| &service.ports);
    let address = ports
        .find(|it| it.binding.as_ref() == Some(&binding.name))
        .and_then(|it| it.origin.node.element(IN_WSDL, "address"));
    Some((spec, class, address.and_then(|it| it.token("location").map(str::to_owned)).unwrap_or_default()))
}

pub fn adapter(
    compiler: &mut Compiler<'_>,
    interaction: &Interaction,
    role: &str,
    properties: &mut Properties,
) -> Option<Adapter> {
    properties.is_essential = true;
    let is_inbound = role == "myRole";
    let (origin, class, location) =
        match compiler.settings.entries.iter().find(|it| it.node.local_name() == "component") {
            Some(component) => in_composite(compiler, component, interaction, is_inbound, properties)?,
            None => in_wsdl(compiler, interaction, is_inbound, properties)?,
        };
    wires::retries(properties);
    properties
        .cosmetic("singleton activationInstances minimumDelayBetweenMessages useRejectedMessageRecovery UseHeaders");
    properties
        .differs("rejectedMessageHandlers", "what cannot be read is in the subfolder `failed`, or is a dead letter");
    let mut spec = Spec {
        class: class.rsplit('.').next().unwrap_or_default().to_owned(),
        request: compiler.shapes.message(interaction.operation.input.as_ref()?)?,
        response: interaction.operation.output.as_ref().and_then(|name| compiler.shapes.message(name)),
        schemas: &compiler.definitions.schemas,
        bundle: compiler.unit.bundle,
        files: Vec::new(),
        origin,
        location,
    };
    let adapter = match class.strip_prefix("oracle.tip.adapter.").and_then(|rest| rest.split('.').next()) {
        Some(kind @ ("file" | "ftp")) => files::adapter(&spec, kind == "ftp", properties),
        Some("jms") => jms::adapter(&spec, properties),
        Some("db") => database::adapter(&mut spec, properties),
        kind => {
            let instead = match kind {
                Some("aq" | "mq" | "msmq") => "bind the operation to a queue in baton.xml",
                _ => {
                    "reach that system from a process of the compact language, and join the two by a queue in baton.xml"
                }
            };
            properties.refuse(&spec.origin, format!("Baton has no adapter `{class}`; {instead}"))
        }
    };
    compiler.files.extend(spec.files);
    adapter
}
