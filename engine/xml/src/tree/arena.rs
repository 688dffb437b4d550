//! The append-only writer of a tree, which the parser and the builder share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::gap::Gap;
use super::storage::{Binding, Name, Record, TOP, Tree, next_serial};
use super::{BuildError, Document, NodeKind};
use crate::name::XMLNS_NAMESPACE;
use crate::{QName, XML_NAMESPACE, nesting};

/// The binding of no prefix to no namespace.
pub(super) const NO_NAMESPACE: u32 = 0;
const XML_BINDING: u32 = 1;
const XML_NAME: u32 = 1;
pub(crate) const MAX_PREFIXES: usize = 1024;
const RECENT_BINDINGS: usize = 16;

/// A value to store: a slice of the source, or new text.
pub(super) enum Text<'a> {
    Source(Range<usize>),
    New(&'a str),
}

pub(super) struct Arena {
    pub tree: Tree,
    /// The size as text of the declarations that have added no binding, until a builder counts it.
    pub repeated_bytes: usize,
    max_depth: usize,
    /// The innermost open element, or the document node.
    current: u32,
    /// For each open element, how long `shadowed` was when it started.
    open: Vec<usize>,
    scope: BTreeMap<Arc<str>, u32>,
    default_binding: u32,
    shadowed: Vec<(Arc<str>, Option<u32>)>,
    /// The last two names of each hash. A miss only stores a name twice, so hostile names cannot slow it down.
    recent_names: [[u32; 2]; 256],
}

/// With room for what a small tree adds.
fn with_room<T>(first: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::with_capacity(8);
    all.extend(first);
    all
}

impl Arena {
    pub fn new(source: &str) -> Self {
        thread_local! {
            static XML: Binding = Binding { prefix: "xml".into(), uri: XML_NAMESPACE.into() };
        }
        let xml = XML.with(Binding::clone);
        let name = Name { qname: QName::new(Arc::default(), xml.prefix.clone()), binding: NO_NAMESPACE };
        let mut records = Vec::with_capacity(16 + source.len() / 32);
        records.push(Record { kind: NodeKind::Document, name: 0, parent: 0, end: 0, start: TOP, length: 0, offset: 0 });
        let tree = Tree {
            serial: next_serial(),
            records,
            gap: Gap::NONE,
            room: None,
            revisions: None,
            names: with_room([Name::default(), name]),
            bindings: with_room([Binding::default(), xml]),
            is_detached: false,
            base_uri: None,
            text: source.to_owned(),
            source_length: source.len(),
            milestones: OnceLock::new(),
        };
        let mut arena = Self {
            tree,
            repeated_bytes: 0,
            max_depth: nesting::limit(),
            current: 0,
            open: Vec::new(),
            scope: BTreeMap::new(),
            default_binding: NO_NAMESPACE,
            shadowed: Vec::new(),
            recent_names: [[0; 2]; 256],
        };
        arena.push(NodeKind::Namespace, XML_NAME, XML_BINDING, 0, 0);
        arena
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn current(&self) -> Record {
        self.tree.record(self.current)
    }

    pub fn lookup(&self, prefix: &str) -> Option<u32> {
        match prefix {
            "" => Some(self.default_binding),
            "xml" => Some(XML_BINDING),
            _ => self.scope.get(prefix).copied(),
        }
    }

    pub fn uri(&self, binding: u32) -> &str {
        &self.tree.bindings[binding as usize].uri
    }

    /// A binding in scope that has a prefix and this namespace.
    pub fn prefixed_binding(&self, uri: &str) -> Option<u32> {
        self.scope.values().copied().chain([XML_BINDING]).find(|&binding| self.uri(binding) == uri)
    }

    /// The number of a name that was used lately, or else the pair in which to note it.
    #[inline]
    fn recent(&self, binding: u32, local: &str) -> Result<u32, usize> {
        let hash = local.bytes().fold(binding, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x9E37_79B1));
        let pair = (hash >> 24) as usize;
        let is_it = |number: &u32| {
            let known = &self.tree.names[*number as usize];
            known.binding == binding && &*known.qname.local == local
        };
        self.recent_names[pair].into_iter().find(is_it).ok_or(pair)
    }

    /// The number of a name that was used lately, if its prefix has its namespace here.
    #[inline]
    pub fn known_name(&self, prefix: &str, name: &QName) -> Option<u32> {
        let binding = self.lookup(prefix).filter(|binding| *self.uri(*binding) == *name.namespace)?;
        self.recent(binding, &name.local).ok().filter(|_| !name.local.is_empty())
    }

    /// Opens an element that has a known name, and no declarations or attributes.
    #[inline]
    pub fn open_known(&mut self, name: u32) -> Result<(), BuildError> {
        self.open(0)?;
        self.tree.records[self.current as usize].name = name;
        self.start_content();
        Ok(())
    }

    fn intern(&mut self, binding: u32, local: &str) -> u32 {
        self.recent(binding, local).unwrap_or_else(|pair| {
            let (number, namespace) = (self.tree.names.len() as u32, self.tree.bindings[binding as usize].uri.clone());
            self.tree.names.push(Name { qname: QName::new(namespace, local), binding });
            self.recent_names[pair] = [number, self.recent_names[pair][0]];
            number
        })
    }

    fn push(&mut self, kind: NodeKind, name: u32, start: u32, length: u32, offset: usize) {
        let end = self.tree.records.len() as u32 + 1;
        self.tree.records.push(Record { kind, name, parent: self.current, end, start, length, offset: offset as u32 });
    }

    fn store(&mut self, text: Text<'_>) -> (u32, u32) {
        match text {
            Text::Source(range) => (range.start as u32, range.len() as u32),
            Text::New(text) => {
                self.tree.text.push_str(text);
                ((self.tree.text.len() - text.len()) as u32, text.len() as u32)
            }
        }
    }

    /// Opens an element. Its declarations follow, then `name_element`, its attributes and `start_content`.
    pub fn open(&mut self, offset: usize) -> Result<(), BuildError> {
        if self.open.len() >= self.max_depth {
            return Err(BuildError::TooDeep(self.max_depth));
        }
        self.push(NodeKind::Element, 0, 0, 0, offset);
        self.current = self.tree.records.len() as u32 - 1;
        self.open.push(self.shadowed.len());
        Ok(())
    }

    /// Binds a prefix on the open element, unless it already has that meaning.
    pub fn declare(&mut self, prefix: &str, uri: &str, offset: usize) -> Result<u32, BuildError> {
        if let Some(binding) = self.lookup(prefix).filter(|&binding| self.uri(binding) == uri) {
            return Ok(binding);
        }
        let reserved = matches!(prefix, "xml" | "xmlns") || matches!(uri, XML_NAMESPACE | XMLNS_NAMESPACE);
        if reserved || (uri.is_empty() && !prefix.is_empty()) {
            return Err(BuildError::InvalidBinding { prefix: prefix.to_owned(), uri: uri.to_owned() });
        }
        self.push_declaration(prefix, uri, offset)
    }

    /// As [`Arena::declare`], for a declaration from another tree, which may be one that takes a prefix away.
    pub fn redeclare(&mut self, prefix: &str, uri: &str) -> Result<(), BuildError> {
        match self.lookup(prefix) {
            _ if prefix.is_empty() || !uri.is_empty() => self.declare(prefix, uri, 0).map(drop),
            Some(_) => self.push_declaration(prefix, uri, 0).map(drop),
            None => Ok(()),
        }
    }

    /// Takes the other prefixes away from the open element. XML 1.0 can write that only for the empty one.
    pub fn undeclare_all_but(&mut self, kept: &[&str]) -> Result<(), BuildError> {
        let others = self.scope.keys().cloned().chain([Arc::default()]).filter(|prefix| !kept.contains(&&**prefix));
        Vec::from_iter(others).iter().try_for_each(|prefix| self.redeclare(prefix, ""))
    }

    fn push_declaration(&mut self, prefix: &str, uri: &str, offset: usize) -> Result<u32, BuildError> {
        if self.shadowed.len() >= MAX_PREFIXES {
            return Err(BuildError::TooManyNamespaces(MAX_PREFIXES));
        }
        let name = self.intern(NO_NAMESPACE, prefix);
        let prefix = self.tree.names[name as usize].qname.local.clone();
        // Siblings often declare the same. With one binding they share their names too.
        let mut recent =
            self.tree.bindings.iter().enumerate().skip(XML_BINDING as usize + 1).rev().take(RECENT_BINDINGS);
        let known = recent.find(|(_, known)| known.prefix == prefix && &*known.uri == uri).map(|(number, _)| number);
        let binding = known.unwrap_or(self.tree.bindings.len()) as u32;
        match known {
            Some(_) => self.repeated_bytes += prefix.len() + uri.len() + 4,
            None => self.tree.bindings.push(Binding { prefix: prefix.clone(), uri: uri.into() }),
        }
        self.shadowed.push((prefix.clone(), self.lookup(&prefix)));
        let is_bound = prefix.is_empty() || !uri.is_empty();
        self.bind(prefix, is_bound.then_some(binding));
        self.push(NodeKind::Namespace, name, binding, 0, offset);
        Ok(binding)
    }

    fn bind(&mut self, prefix: Arc<str>, binding: Option<u32>) {
        match binding {
            Some(binding) if prefix.is_empty() => self.default_binding = binding,
            Some(binding) => drop(self.scope.insert(prefix, binding)),
            None => drop(self.scope.remove(&prefix)),
        }
    }

    pub fn name_element(&mut self, binding: u32, local: &str) {
        self.tree.records[self.current as usize].name = self.intern(binding, local);
    }

    pub fn start_content(&mut self) {
        self.tree.records[self.current as usize].start = self.tree.records.len() as u32;
    }

    pub fn close(&mut self) {
        let Some(kept) = self.open.pop() else { return };
        while self.shadowed.len() > kept
            && let Some((prefix, previous)) = self.shadowed.pop()
        {
            self.bind(prefix, previous);
        }
        self.tree.records[self.current as usize].end = self.tree.records.len() as u32;
        self.current = self.current().parent;
    }

    /// Adds an attribute, a comment or a processing instruction.
    pub fn leaf(&mut self, kind: NodeKind, binding: u32, local: &str, value: Text<'_>, offset: usize) {
        let name = self.intern(binding, local);
        let (start, length) = self.store(value);
        self.push(kind, name, start, length, offset);
    }

    /// Makes the tree that of one node without a parent.
    pub fn only_leaf(&mut self, kind: NodeKind, prefix: &str, name: &QName, value: &str) {
        let binding = self.tree.bindings.len() as u32;
        if kind == NodeKind::Namespace {
            self.tree.bindings.push(Binding { prefix: name.local.clone(), uri: value.into() });
            let name = self.intern(NO_NAMESPACE, &name.local);
            self.push(kind, name, binding, 0, 0);
        } else {
            self.tree.bindings.push(Binding { prefix: prefix.into(), uri: name.namespace.clone() });
            self.leaf(kind, binding, &name.local, Text::New(value), 0);
        }
        self.tree.is_detached = true;
    }

    /// Adds text, joined to the text just before it.
    pub fn text(&mut self, value: Text<'_>, offset: usize) {
        let Tree { records, text, source_length, .. } = &mut self.tree;
        match records.last_mut() {
            Some(last) if last.kind == NodeKind::Text && last.parent == self.current => {
                if (last.start as usize) < *source_length {
                    let start = last.start as usize;
                    last.start = text.len() as u32;
                    text.extend_from_within(start..start + last.length as usize);
                }
                match value {
                    Text::Source(range) => text.extend_from_within(range),
                    Text::New(value) => text.push_str(value),
                }
                last.length = text.len() as u32 - last.start;
            }
            _ => {
                let (start, length) = self.store(value);
                if length > 0 {
                    self.push(NodeKind::Text, 0, start, length, offset);
                }
            }
        }
    }

    pub fn finish(mut self) -> Document {
        self.tree.records[0].end = self.tree.records.len() as u32;
        Document(Arc::new(self.tree))
    }
}
