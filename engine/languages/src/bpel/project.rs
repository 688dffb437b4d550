//! The WS-BPEL processes among a deployment's files, each given its dialect and its name, and compiled.

use std::collections::{HashMap, HashSet};

use baton_model::{bundle::Bundle, deployment::Definition, diagnostic::Diagnostics};
use baton_xml::{Node, SourceNode};
use sha2::{Digest, Sha256};

use super::compile::adapter::Connectors;
use super::{
    compile,
    descriptor::Descriptors,
    dialect::BUILT_IN,
    document::{Edition, ProcessDocument},
    earlier,
    vendors::{Projects, Record},
};

#[derive(Default)]
pub struct Project<'b> {
    processes: Vec<SourceNode>,
    descriptors: Descriptors,
    projects: Projects<'b>,
    /// Those that its WSDL and schemas define.
    namespaces: HashSet<String>,
}

impl<'b> Project<'b> {
    pub fn add_process(&mut self, file: &str, root: Node) {
        self.processes.push(SourceNode::new(file, root));
    }

    /// Any XML file but a process.
    pub fn add_other(&mut self, file: &'b str, root: &Node, diagnostics: &mut Diagnostics) {
        self.descriptors.read(file, root, diagnostics);
        self.projects.read(file, root);
        self.namespaces.insert(root.target_namespace().to_owned());
    }

    /// Whether a file lies in a vendor's project, where other tools keep theirs too.
    pub fn is_vendors(&self, file: &str) -> bool {
        self.projects.contain(file)
    }

    /// The name and the file of each process, and those that have compiled. With `only`, these are the sources of a
    /// stored version of that name.
    pub fn compile(
        self,
        bundle: &Bundle,
        only: Option<&str>,
        connectors: &dyn Connectors,
        diagnostics: &mut Diagnostics,
    ) -> (Vec<(String, SourceNode)>, Vec<Definition>) {
        let records = if only.is_some() { self.stored_records(bundle, diagnostics) } else { self.decide(diagnostics) };
        let (mut bundle, mut sources, mut names) = (bundle.clone(), Vec::new(), Vec::new());
        for (process, record) in &records {
            let documents = record.vendor.documents().iter().filter(|_| only.is_none());
            for [file, _, text] in documents.filter(|[_, namespace, _]| !self.namespaces.contains(*namespace)) {
                // A file of the deployment that has this path stands in for it.
                bundle.insert(&format!("{BUILT_IN}{file}"), *text).ok();
            }
            let root = earlier::upgraded(&process.node, record.vendor);
            let (root, included) = match record.vendor.rewrite(&process.at(&root), &bundle, diagnostics) {
                Some(rewritten) => (rewritten.root, rewritten.files),
                None => (root, Vec::new()),
            };
            let Some(mut source) = ProcessDocument::new(&process.file, root, record.vendor) else {
                continue;
            };
            source.edition = Edition::of(&process.node).unwrap_or(source.edition);
            source.included = included;
            source.alias.clone_from(&record.name);
            names.push((source.name().to_owned(), process.clone()));
            sources.push((source, record.vendor));
        }
        let mut definitions = compile::compile(&bundle, sources, self.descriptors, only, connectors, diagnostics);
        let files: HashMap<_, _> =
            records.iter().filter_map(|(it, record)| Some((&*it.file, record.file(&it.file)?))).collect();
        for Definition { sources, .. } in &mut definitions {
            for (path, text) in Vec::from_iter(sources.files().filter_map(|(file, _)| files.get(file))) {
                sources.insert(path, text.clone()).ok();
            }
        }
        (names, definitions)
    }

    fn stored_records(&self, bundle: &Bundle, diagnostics: &mut Diagnostics) -> Vec<(SourceNode, Record)> {
        let read = |process: &SourceNode| {
            let report = |why| diagnostics.error(&process.file, process.node.position(), "unsupportedDialect", why);
            Some((process.clone(), Record::read(bundle, &process.file).map_err(report).ok()?))
        };
        self.processes.iter().filter_map(read).collect()
    }

    /// A process is known by its name alone. Where processes in different namespaces share one, each gets a suffix
    /// that depends on nothing but its namespace.
    fn decide(&self, diagnostics: &mut Diagnostics) -> Vec<(SourceNode, Record)> {
        let mut namespaces = HashMap::<_, HashSet<_>>::new();
        for SourceNode { node, .. } in &self.processes {
            namespaces.entry(node.token("name")).or_default().insert(node.target_namespace());
        }
        let decide = |process: &SourceNode| {
            let (written, namespace) = (process.node.token("name"), process.node.target_namespace());
            let name = written.filter(|_| namespaces[&written].len() > 1).map(|written| {
                let digest = Sha256::digest(namespace);
                let name = format!("{written}-{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]);
                let message = format!(
                    "a process in another namespace is also named `{written}`, so this one is deployed as `{name}`"
                );
                diagnostics.warning(&process.file, process.node.position(), "duplicateProcess", message);
                name
            });
            (process.clone(), Record { vendor: self.projects.vendor_of(process, &self.descriptors, diagnostics), name })
        };
        self.processes.iter().map(decide).collect()
    }
}
