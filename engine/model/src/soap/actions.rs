//! The `Action` of WS-Addressing for each message of an operation: the one that the WSDL states, or else the default.

use std::collections::HashMap;

use baton_xml::Node;

use crate::wsdl::{Operation, PortType};

pub(super) struct Actions {
    pub input: String,
    pub output: String,
    /// By the fault's name.
    pub faults: HashMap<String, String>,
}

impl Actions {
    pub fn new(port_type: &PortType, operation: &Operation, soap_action: Option<&str>) -> Self {
        let (namespace, name, node) = (&*port_type.name.namespace, &operation.name, &operation.origin.node);
        let delimiter = if namespace.starts_with("urn:") { ":" } else { "/" };
        let default =
            |rest: &[&str]| [&[namespace.trim_end_matches('/'), &port_type.name.local], rest].concat().join(delimiter);
        let stated = |message: &Node| {
            Some(message.attributes().find(|it| it.local_name() == "Action")?.value().trim().to_owned())
        };
        let of = |direction, otherwise: Option<&str>, suffix: &str| {
            let message = node.member(direction);
            let named =
                || default(&[message.as_ref().and_then(|it| it.token("name")).unwrap_or(&format!("{name}{suffix}"))]);
            message.as_ref().and_then(stated).or(otherwise.map(str::to_owned)).unwrap_or_else(named)
        };
        let faults = node.members_named("fault").filter_map(|fault| {
            let own = fault.token("name")?;
            Some((own.to_owned(), stated(&fault).unwrap_or_else(|| default(&[name, "Fault", own]))))
        });
        let suffix = if operation.output.is_some() { "Request" } else { "" };
        Self {
            input: of("input", soap_action.filter(|action| !action.is_empty()), suffix),
            output: of("output", None, "Response"),
            faults: faults.collect(),
        }
    }
}
