//! Oracle BPEL Process Manager and SOA Suite.

use baton_xml::Node;

use crate::bpel::{
    compile::Hooks,
    dialect::{Dialect, folder},
};

const NAMESPACE_STARTS: [&str; 2] = ["http://schemas.oracle.com/", "http://www.oracle.com/XSL/Transform/java/"];

pub struct Oracle;

impl Dialect for Oracle {
    fn name(&self) -> &'static str {
        "oracle"
    }

    fn project<'f>(&self, file: &'f str, root: &Node) -> Option<&'f str> {
        (root.is("http://xmlns.oracle.com/sca/1.0", "composite") || root.is("", "BPELSuitcase")).then(|| folder(file))
    }

    fn owns(&self, namespace: &str) -> bool {
        NAMESPACE_STARTS.iter().any(|start| namespace.starts_with(start))
    }
}

impl Hooks for Oracle {
    fn addressing(&self) -> Option<baton_model::soap::AddressingVersion> {
        Some(baton_model::soap::AddressingVersion::V10)
    }
}
