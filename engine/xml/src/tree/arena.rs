//! Storage for a tree, and the append-only writer that the parser and the builder share.
//! A node's subtree is the run of records from its own index up to its `end`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::gap::Gap;
use super::revisions::Revisions;
use super::{BuildError, Document, NodeKind, Position};
use crate::name::XMLNS_NAMESPACE;
use crate::{QName, XML_NAMESPACE, nesting};

/// The binding of no prefix to no namespace.
pub(super) const NO_NAMESPACE: u32 = 0;
const XML_BINDING: u32 = 1;
const XML_NAME: u32 = 1;
/// The record after those of the document node and its declaration of `xml`.
pub(super) const TOP: u32 = 2;
pub(crate) const MAX_PREFIXES: usize = 1024;

#[derive(Clone)]
pub(super) struct Tree {
    /// Orders nodes of different documents.
    pub serial: u64,
    /// To be read through [`Tree::record`], once the tree is built.
    pub records: Vec<Record>,
    pub gap: Gap,
    /// How many bytes edits may still add before the tree is built anew. The first edit sets it.
    pub room: Option<usize>,
    /// The first edit sets it too.
    pub revisions: Option<Box<Revisions>>,
    pub names: Vec<Name>,
    pub bindings: Vec<Binding>,
    /// The node at [`TOP`] has no parent.
    pub is_detached: bool,
    pub base_uri: Option<Arc<str>>,
    /// The source, followed by every value that is not a plain slice of it.
    pub text: String,
    source_length: usize,
    milestones: OnceLock<Vec<Position>>,
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub kind: NodeKind,
    pub name: u32,
    pub parent: u32,
    pub end: u32,
    /// Where the value starts in the text. An element keeps the index of its content here, and a namespace
    /// declaration its binding.
    pub start: u32,
    pub length: u32,
    pub offset: u32,
}

#[derive(Clone, Default)]
pub(super) struct Name {
    pub qname: QName,
    pub binding: u32,
}

#[derive(Clone, Default)]
pub(super) struct Binding {
    pub prefix: Arc<str>,
    pub uri: Arc<str>,
}

pub(crate) fn next_serial() -> u64 {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    SERIAL.fetch_add(1, Ordering::Relaxed)
}

impl Tree {
    #[inline]
    pub fn name(&self, record: Record) -> &QName {
        &self.names[record.name as usize].qname
    }

    pub fn prefix(&self, record: Record) -> &str {
        &self.bindings[self.names[record.name as usize].binding as usize].prefix
    }

    pub fn binding(&self, declaration: u32) -> &Binding {
        &self.bindings[self.record(declaration).start as usize]
    }

    #[inline]
    pub fn value(&self, record: Record) -> &str {
        match record.kind {
            NodeKind::Document | NodeKind::Element => "",
            NodeKind::Namespace => &self.bindings[record.start as usize].uri,
            _ => &self.text[record.start as usize..][..record.length as usize],
        }
    }

    /// The records of a node's namespace declarations and attributes.
    #[inline]
    pub fn head(&self, index: u32) -> Range<u32> {
        index + 1..self.content(index).start
    }

    #[inline]
    pub fn content(&self, index: u32) -> Range<u32> {
        let record = self.record(index);
        match record.kind {
            NodeKind::Document | NodeKind::Element => record.start..record.end,
            _ => record.end..record.end,
        }
    }

    /// The string value of a node that has no content but text, as most that are read have.
    #[inline]
    pub fn only_text(&self, index: u32) -> Option<&str> {
        let content = self.content(index);
        match content.len() {
            0 => Some(self.value(self.record(index))),
            1 => Some(self.record(content.start)).filter(|it| it.kind == NodeKind::Text).map(|it| self.value(it)),
            _ => None,
        }
    }

    #[inline]
    pub fn string_value(&self, index: u32) -> Cow<'_, str> {
        self.only_text(index).map_or_else(|| self.joined_text(index), Cow::Borrowed)
    }

    fn joined_text(&self, index: u32) -> Cow<'_, str> {
        let records = self.content(index).map(|index| self.record(index));
        let mut pieces = records.filter(|record| record.kind == NodeKind::Text).map(|record| self.value(record));
        let mut text = Cow::Borrowed(pieces.next().unwrap_or_default());
        pieces.for_each(|piece| text.to_mut().push_str(piece));
        text
    }

    pub fn position(&self, offset: u32) -> Position {
        let source = &self.text[..self.source_length];
        let milestones = self.milestones.get_or_init(|| {
            let passed = source.as_bytes().chunks(MILE).scan(Position::START, |position, mile| {
                *position = position.after(mile);
                Some(*position)
            });
            std::iter::once(Position::START).chain(passed).collect()
        });
        let offset = offset as usize;
        milestones[offset / MILE].after(&source.as_bytes()[offset / MILE * MILE..offset])
    }
}

/// The bytes between two positions that are kept. Counting from the start of a line is too slow for a file of one line.
const MILE: usize = 128;

/// A value to store: a slice of the source, or new text.
pub(super) enum Text<'a> {
    Source(Range<usize>),
    New(&'a str),
}

pub(super) struct Arena {
    pub tree: Tree,
    max_depth: usize,
    /// The innermost open element, or the document node.
    current: u32,
    /// For each open element, how long `shadowed` was when it started.
    open: Vec<usize>,
    scope: BTreeMap<Arc<str>, u32>,
    default_binding: u32,
    shadowed: Vec<(Arc<str>, Option<u32>)>,
    /// Recently used names by hash. A miss only stores a name twice, so hostile names cannot slow it down.
    recent_names: [u32; 256],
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
            max_depth: nesting::limit(),
            current: 0,
            open: Vec::new(),
            scope: BTreeMap::new(),
            default_binding: NO_NAMESPACE,
            shadowed: Vec::new(),
            recent_names: [0; 256],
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

    fn intern(&mut self, binding: u32, local: &str) -> u32 {
        let hash = local.bytes().fold(binding, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x9E37_79B1));
        let slot = &mut self.recent_names[(hash >> 24) as usize];
        let known = &self.tree.names[*slot as usize];
        if known.binding != binding || &*known.qname.local != local {
            *slot = self.tree.names.len() as u32;
            let namespace = self.tree.bindings[binding as usize].uri.clone();
            self.tree.names.push(Name { qname: QName::new(namespace, local), binding });
        }
        *slot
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
        let binding = self.tree.bindings.len() as u32;
        let name = self.intern(NO_NAMESPACE, prefix);
        let prefix = self.tree.names[name as usize].qname.local.clone();
        self.tree.bindings.push(Binding { prefix: prefix.clone(), uri: uri.into() });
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
