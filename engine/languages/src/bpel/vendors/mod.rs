//! The dialects, and which of them a process is in.
//!
//! A deployment finds that out from its files, and leaves a record among the sources of each process that is not plain
//! standard. A stored version goes by its record alone, so it keeps the meaning that it was deployed with.

mod ode;
mod openesb;
mod oracle;
mod parts;
mod record;

use std::collections::HashMap;

use baton_model::diagnostic::{Diagnostics, hint};
use baton_xml::{Node, SourceNode};
pub use oracle::composite::{PLAN, prepare};
pub use record::Record;

use super::{compile::Hooks, descriptor::Descriptors, dialect::Standard};

pub type Vendor = &'static dyn Hooks;

/// Where the marks of two stand side by side, the earlier wins: a descriptor says more than an editor's project file.
const ALL: [Vendor; 4] = [&oracle::Oracle, &ode::Ode, &openesb::OpenEsb, &Standard];

fn named(name: &str) -> Option<Vendor> {
    ALL.into_iter().find(|vendor| vendor.name() == name)
}

/// The folders that are vendors' projects, each with its vendor's place in [`ALL`].
#[derive(Default)]
pub struct Projects<'b>(HashMap<&'b str, usize>);

impl<'b> Projects<'b> {
    pub fn read(&mut self, file: &'b str, root: &Node) {
        for (place, vendor) in ALL.into_iter().enumerate() {
            if let Some(folder) = vendor.project(file, root) {
                self.0.entry(folder).and_modify(|known| *known = place.min(*known)).or_insert(place);
            }
        }
    }

    /// The place of the nearest project around a file.
    fn around(&self, file: &str) -> Option<usize> {
        let mut folders = file.rmatch_indices('/').map(|(slash, _)| &file[..=slash]).chain([""]);
        folders.find_map(|folder| self.0.get(folder)).copied()
    }

    pub fn contain(&self, file: &str) -> bool {
        self.around(file).is_some()
    }

    /// The dialect that `baton.xml` names, or that of the nearest project around the process, or that whose namespace
    /// it declares, or that of all the deployment's projects.
    pub fn vendor_of(&self, process: &SourceNode, descriptors: &Descriptors, diagnostics: &mut Diagnostics) -> Vendor {
        if let Some(at) = descriptors.dialect_of(process.node.token("name").unwrap_or_default()) {
            let name = at.node.token("dialect").unwrap_or_default();
            return named(name).unwrap_or_else(|| {
                let message = format!("there is no dialect `{name}`; {}", hint(name, &ALL.map(|it| it.name())));
                diagnostics.error(&at.file, at.node.position(), "descriptor", message);
                &Standard
            });
        }
        let is_declared = |vendor: &Vendor| {
            let mut elements = process.node.descendants().chain([process.node.clone()]).filter(Node::is_element);
            let is_used =
                |it: Node| vendor.owns(it.namespace()) || it.attributes().any(|it| vendor.owns(it.namespace()));
            process.node.namespaces().into_iter().any(|(_, namespace)| vendor.owns(namespace)) || elements.any(is_used)
        };
        let unanimous = || self.0.values().next().filter(|first| self.0.values().all(|place| place == *first));
        (self.around(&process.file).map(|place| ALL[place]))
            .or_else(|| ALL.into_iter().find(is_declared))
            .or_else(|| unanimous().map(|place| ALL[*place]))
            .unwrap_or(&Standard)
    }
}
