//! Apache ODE, and the engines that are built on it: WSO2 BPS, RiftSaw and SwitchYard.

use baton_xml::Node;

use crate::bpel::{
    compile::Hooks,
    descriptor::is_ode_descriptor,
    dialect::{Dialect, folder},
};

const NAMESPACES: [&str; 4] = [
    "http://www.apache.org/ode/type/extension",
    "http://ode.apache.org/activityRecovery",
    "http://ode.apache.org/atomicScope",
    "http://ode.apache.org/externalVariables",
];

pub struct Ode;

impl Dialect for Ode {
    fn name(&self) -> &'static str {
        "ode"
    }

    fn project<'f>(&self, file: &'f str, root: &Node) -> Option<&'f str> {
        let is_switchyard = root.local_name() == "switchyard" && root.namespace().starts_with("urn:switchyard-config:");
        match folder(file) {
            around if is_switchyard => Some(around.strip_suffix("META-INF/").unwrap_or(around)),
            around => is_ode_descriptor(root).then_some(around),
        }
    }

    fn owns(&self, namespace: &str) -> bool {
        NAMESPACES.contains(&namespace)
    }
}

impl Hooks for Ode {
    fn addressing(&self) -> Option<baton_model::soap::AddressingVersion> {
        Some(baton_model::soap::AddressingVersion::V10)
    }
}
