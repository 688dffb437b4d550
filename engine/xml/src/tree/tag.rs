//! A start tag that can still gain attributes and namespaces. One serves a whole document, so it seldom allocates.

use std::collections::HashMap;

use super::arena::{Arena, NO_NAMESPACE, Text};
use super::{BuildError, NodeKind};
use crate::{QName, XML_NAMESPACE};

/// With more attributes than this, they are found by a table.
const FEW: usize = 16;
/// What most tags stay below.
const TEXT_BYTES: usize = 256;

/// A part of the tag's text.
#[derive(Clone, Copy, Default)]
struct Span(usize, usize);

struct Attribute {
    /// The one to use if it is free.
    prefix: Span,
    uri: Span,
    local: Span,
    value: Span,
    binding: u32,
}

#[derive(Default)]
pub(super) struct Tag {
    pub is_pending: bool,
    /// The element does not inherit the namespaces around it.
    pub is_isolated: bool,
    /// The number of its name, for as long as that says all there is to say. The rest is then out of date.
    pub known: Option<u32>,
    text: String,
    prefix: Option<Span>,
    uri: Span,
    local: Span,
    namespaces: Vec<(Span, Span)>,
    attributes: Vec<Attribute>,
    later_attributes: HashMap<QName, usize>,
}

impl Tag {
    fn keep(&mut self, text: &str) -> Span {
        self.text.push_str(text);
        Span(self.text.len() - text.len(), self.text.len())
    }

    fn get(&self, span: Span) -> &str {
        &self.text[span.0..span.1]
    }

    pub fn start(&mut self, prefix: Option<&str>, name: &QName) {
        self.text.clear();
        self.text.reserve(TEXT_BYTES);
        self.namespaces.clear();
        self.attributes.clear();
        if !self.later_attributes.is_empty() {
            self.later_attributes = HashMap::new();
        }
        (self.is_pending, self.is_isolated) = (true, false);
        self.prefix = prefix.map(|prefix| self.keep(prefix));
        (self.uri, self.local) = (self.keep(&name.namespace), self.keep(&name.local));
    }

    /// Makes it ready to gain something.
    pub fn spelled_out(&mut self, arena: &Arena) -> &mut Self {
        if let Some(name) = self.known.take().map(|number| &arena.tree.names[number as usize]) {
            self.start(Some(&arena.tree.bindings[name.binding as usize].prefix), &name.qname);
        }
        self
    }

    pub fn declared(&self) -> impl Iterator<Item = (&str, &str)> {
        self.namespaces.iter().map(|(prefix, uri)| (self.get(*prefix), self.get(*uri)))
    }

    /// The first declaration of a prefix stands.
    pub fn declare(&mut self, prefix: &str, uri: &str) {
        if self.declared().all(|(declared, _)| declared != prefix) {
            let spans = (self.keep(prefix), self.keep(uri));
            self.namespaces.push(spans);
        }
    }

    /// Forgets the declarations that only take a namespace away.
    pub fn drop_undeclarations(&mut self) {
        self.namespaces.retain(|(_, uri)| uri.0 < uri.1);
    }

    pub fn find_attribute(&self, name: &QName) -> Option<usize> {
        let is_named = |it: &Attribute| name.is(self.get(it.uri), self.get(it.local));
        let later = || (self.attributes.len() > FEW).then(|| self.later_attributes.get(name).copied()).flatten();
        self.attributes.iter().take(FEW).position(is_named).or_else(later)
    }

    /// One that replaces another takes its place.
    pub fn set_attribute(&mut self, prefix: &str, name: &QName, value: &str) {
        let [prefix, uri, local, value] = [prefix, &name.namespace, &name.local, value].map(|text| self.keep(text));
        let attribute = Attribute { prefix, uri, local, value, binding: NO_NAMESPACE };
        if let Some(earlier) = self.find_attribute(name) {
            return self.attributes[earlier] = attribute;
        }
        if self.attributes.len() >= FEW {
            self.later_attributes.insert(name.clone(), self.attributes.len());
        }
        self.attributes.push(attribute);
    }

    /// Stores the tag, with the declarations that its names need.
    pub fn store(&mut self, arena: &mut Arena) -> Result<(), BuildError> {
        self.is_pending = false;
        arena.open(0)?;
        let fresh;
        let uri = self.get(self.uri);
        let prefix = match self.prefix.map(|prefix| self.get(prefix)) {
            _ if uri.is_empty() => "",
            Some(prefix) if uri != XML_NAMESPACE && self.is_usable(prefix) => prefix,
            _ => {
                fresh = self.other_prefix(arena);
                &fresh
            }
        };
        if self.is_isolated {
            let prefixes = self.attributes.iter().map(|it| self.get(it.prefix)).filter(|prefix| !prefix.is_empty());
            arena.undeclare_all_but(&Vec::from_iter(self.declared().map(|it| it.0).chain(prefixes).chain([prefix])))?;
        }
        for (declared, other) in self.declared().filter(|(declared, other)| *declared != prefix || *other == uri) {
            arena.declare(declared, other, 0)?;
        }
        let binding = arena.declare(prefix, uri, 0)?;
        arena.name_element(binding, self.get(self.local));
        self.bind_attributes(arena)?;
        for it in &self.attributes {
            arena.leaf(NodeKind::Attribute, it.binding, self.get(it.local), Text::New(self.get(it.value)), 0);
        }
        arena.start_content();
        Ok(())
    }

    /// Whether the element can have the prefix and keep all its declarations, on which content may depend.
    fn is_usable(&self, prefix: &str) -> bool {
        !matches!(prefix, "xml" | "xmlns")
            && self.declared().all(|(it, other)| it != prefix || other == self.get(self.uri))
    }

    fn other_prefix(&self, arena: &Arena) -> String {
        let uri = self.get(self.uri);
        if uri == XML_NAMESPACE {
            return "xml".to_owned();
        }
        let inherited = || {
            let default = arena.lookup("").filter(|&binding| arena.uri(binding) == uri);
            default.or_else(|| arena.prefixed_binding(uri)).map(|at| &*arena.tree.bindings[at as usize].prefix)
        };
        (self.declared().find(|(_, other)| *other == uri).map(|(prefix, _)| prefix))
            .or_else(|| inherited().filter(|prefix| self.is_usable(prefix)))
            .or(Some("").filter(|prefix| self.is_usable(prefix)))
            .map_or_else(|| self.fresh_prefix(arena), str::to_owned)
    }

    /// In the order of their names, so that the prefixes do not depend on the order in which they were set.
    fn bind_attributes(&mut self, arena: &mut Arena) -> Result<(), BuildError> {
        if self.attributes.iter().all(|it| it.uri.0 == it.uri.1) {
            return Ok(());
        }
        let name = |index: &usize| (self.get(self.attributes[*index].uri), self.get(self.attributes[*index].local));
        let mut qualified = Vec::from_iter((0..self.attributes.len()).filter(|index| !name(index).0.is_empty()));
        qualified.sort_unstable_by_key(name);
        for index in qualified {
            let (prefix, uri) = (self.get(self.attributes[index].prefix), self.get(self.attributes[index].uri));
            let is_free = arena.lookup(prefix).is_none_or(|binding| arena.uri(binding) == uri);
            self.attributes[index].binding = if is_free && !matches!(prefix, "" | "xmlns") && uri != XML_NAMESPACE {
                arena.declare(prefix, uri, 0)?
            } else {
                arena.prefixed_binding(uri).map_or_else(|| arena.declare(&self.fresh_prefix(arena), uri, 0), Ok)?
            };
        }
        Ok(())
    }

    fn fresh_prefix(&self, arena: &Arena) -> String {
        (1..)
            .map(|number| format!("ns{number}"))
            .find(|prefix| arena.lookup(prefix).is_none() && self.declared().all(|(taken, _)| taken != prefix))
            .expect("only so many prefixes are in scope")
    }
}
