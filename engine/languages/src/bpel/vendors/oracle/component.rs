//! What `composite.xml`, or 10g's `bpel.xml`, says of one process.

use std::sync::Arc;

use baton_model::{bundle::Bundle, location::LIBRARY};
use baton_xml::{Document, Node, SourceNode};

use crate::bpel::dialect::folder;

#[derive(Default)]
pub struct Component {
    /// The root of `composite.xml`.
    pub composite: Option<SourceNode>,
    /// Its `component`, or the `BPELProcess` of `bpel.xml`.
    pub entry: Option<SourceNode>,
    /// The `componentType`, which 11g keeps in a file of its own.
    pub interface: Option<SourceNode>,
}

/// The root of the file that a location names.
pub fn parse(bundle: &Bundle, from: &str, location: &str) -> Option<SourceNode> {
    let (file, content) = bundle.resolve(from, location)?;
    Some(SourceNode::new(file, Document::parse(content).ok()?.root_element()))
}

/// How the file `from` names the file at `path`.
pub fn location(from: &str, path: &str) -> String {
    let climb = if path.starts_with(LIBRARY) { 0 } else { from.matches('/').count() };
    "../".repeat(climb) + path
}

impl Component {
    pub fn find(bundle: &Bundle, process: &SourceNode) -> Self {
        let (file, name) = (&*process.file, process.node.token("name"));
        let nearest =
            |wanted| (0..=file.matches('/').count()).find_map(|up| parse(bundle, file, &("../".repeat(up) + wanted)));
        let Some(composite) = nearest("composite.xml") else {
            let entry =
                nearest("bpel.xml").and_then(|suitcase| Some(suitcase.at(&suitcase.node.member("BPELProcess")?)));
            return Self { entry, ..Self::default() };
        };
        let is_implemented = |component: &Node| {
            let source = component.member("implementation.bpel");
            source.and_then(|it| bundle.resolve(&composite.file, it.token("src")?)).is_some_and(|it| it.0 == file)
        };
        let components = || composite.node.members_named("component");
        let entry = components().find(is_implemented).or_else(|| components().find(|it| it.token("name") == name));
        let inline = entry.as_ref().and_then(|entry| entry.member("componentType")).map(|it| composite.at(&it));
        let stem = file[folder(file).len()..].rsplit_once('.').map(|(stem, _)| stem);
        let mut stems = stem.into_iter().chain(entry.as_ref().and_then(|entry| entry.token("name")));
        let interface = inline.or_else(|| stems.find_map(|stem| parse(bundle, file, &format!("{stem}.componentType"))));
        Self { entry: entry.as_ref().map(|entry| composite.at(entry)), composite: Some(composite.clone()), interface }
    }

    pub fn files(&self) -> impl Iterator<Item = Arc<str>> {
        [&self.composite, &self.entry, &self.interface].into_iter().flatten().map(|it| Arc::clone(&it.file))
    }

    pub fn name(&self) -> Option<&str> {
        let entry = &self.entry.as_ref()?.node;
        entry.token("name").or_else(|| entry.token("id"))
    }

    /// The properties of the component, as names and values. Of two with one name the first counts.
    pub fn properties(&self) -> Vec<(String, String)> {
        let read =
            |prefix: &str, it: Node| Some((format!("{prefix}{}", it.token("name")?), it.text().trim().to_owned()));
        let holders = || self.entry.iter().chain(&self.interface).map(|it| &it.node);
        let own = holders().flat_map(|it| it.members_named("property")).filter_map(|it| read("", it));
        let old = holders().flat_map(|it| it.members_named("preferences")).flat_map(|it| it.members());
        own.chain(old.filter_map(|it| read("bpel.preference.", it))).collect()
    }

    /// The locations of the WSDL of its partner links, each with the file that has it.
    pub fn wsdl_locations(&self) -> Vec<(&str, String)> {
        let mut found = Vec::new();
        for SourceNode { file, node } in self.entry.iter().chain(&self.interface) {
            let attributes =
                node.members().flat_map(|it| it.attributes()).filter(|it| it.local_name() == "wsdlLocation");
            let properties = node.descendants().filter(|it| it.token("name") == Some("wsdlLocation"));
            found.extend(attributes.chain(properties).map(|it| (&**file, it.own_text().trim().to_owned())));
        }
        found
    }

    /// The reference or component that a partner link is wired to.
    pub fn wired(&self, partner_link: &str) -> Option<String> {
        let source = format!("{}/{partner_link}", self.name()?);
        let mut wires = self.composite.as_ref()?.node.members_named("wire");
        let wire = wires.find(|wire| wire.member("source.uri").is_some_and(|it| it.text().trim() == source))?;
        Some(wire.member("target.uri")?.text().trim().to_owned())
    }

    /// The path of a file that `from` names: relative to itself, to the project, or by a file name that is unique.
    pub fn locate(&self, bundle: &Bundle, from: &str, location: &str) -> Option<String> {
        let mut bases = [from].into_iter().chain(self.composite.as_ref().map(|it| &*it.file));
        if let Some((file, _)) = bases.find_map(|base| bundle.resolve(base, location)) {
            return Some(file.to_owned());
        }
        let (name, project) = (file_name(location), self.composite.as_ref().map_or("", |it| folder(&it.file)));
        let mut named = bundle.files_of(None).filter(|(file, _)| file.starts_with(project) && file_name(file) == name);
        let (file, content) = named.next().filter(|_| !location.starts_with(LIBRARY))?;
        named.all(|(_, other)| other == content).then(|| file.to_owned())
    }
}

pub fn file_name(location: &str) -> &str {
    location.rsplit(['/', '\\', ':']).next().unwrap_or(location)
}
