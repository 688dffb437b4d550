//! A handle on one node. Handles compare by identity and sort in document order.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::iter::successors;
use std::ops::Range;
use std::sync::Arc;

use super::storage::{Record, TOP, Tree};
use super::{Document, Position, write};
use crate::name::{self, QName, QNameError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Document,
    Element,
    Attribute,
    Text,
    Comment,
    ProcessingInstruction,
    Namespace,
}

/// A node, which keeps its document alive.
#[derive(Clone)]
pub struct Node {
    pub(super) tree: Arc<Tree>,
    pub(super) index: u32,
    /// Every element has its own namespace nodes but shares their declarations, so a namespace node is the
    /// element in `index` together with the declaration here. Zero for other nodes.
    declaration: u32,
}

impl Node {
    pub(super) fn new(tree: Arc<Tree>, index: u32) -> Self {
        Self { tree, index, declaration: 0 }
    }

    #[inline]
    pub(crate) fn at(&self, index: u32) -> Self {
        Self::new(self.tree.clone(), index)
    }

    #[inline]
    fn record(&self) -> Record {
        self.tree.record(if self.declaration == 0 { self.index } else { self.declaration })
    }

    /// For a node that may have been made without a parent, use [`Node::to_document`] or [`Node::root`].
    pub fn document(&self) -> Document {
        Document(self.tree.clone())
    }

    #[inline]
    pub fn kind(&self) -> NodeKind {
        self.record().kind
    }

    pub fn is_element(&self) -> bool {
        self.kind() == NodeKind::Element
    }

    /// The expanded name, which is empty for text, comments and the document node.
    pub fn name(&self) -> &QName {
        self.tree.name(self.record())
    }

    pub fn local_name(&self) -> &str {
        &self.name().local
    }

    pub fn namespace(&self) -> &str {
        &self.name().namespace
    }

    /// The prefix as written, or the empty string.
    pub fn prefix(&self) -> &str {
        self.tree.prefix(self.record())
    }

    /// The name as written: `prefix:local`.
    pub fn qualified_name(&self) -> Cow<'_, str> {
        match self.prefix() {
            "" => self.local_name().into(),
            prefix => format!("{prefix}:{}", self.local_name()).into(),
        }
    }

    pub fn is(&self, namespace: &str, local: &str) -> bool {
        self.name().is(namespace, local)
    }

    /// Where the node starts in its source. A node that was built is at line 1, column 1.
    pub fn position(&self) -> Position {
        self.tree.position(self.record().offset)
    }

    pub fn parent(&self) -> Option<Node> {
        match self.kind() {
            NodeKind::Document => None,
            _ if self.declaration != 0 => Some(self.at(self.index)),
            _ if self.tree.is_detached && self.index == TOP => None,
            _ => Some(self.at(self.record().parent)),
        }
    }

    /// The parent, its parent and so on, up to the document node.
    pub fn ancestors(&self) -> impl Iterator<Item = Node> + use<> {
        successors(self.parent(), Node::parent)
    }

    /// The node itself, and then the elements around it.
    pub fn lineage(&self) -> impl Iterator<Item = Node> + use<> {
        successors(Some(self.clone()), |node| node.parent().filter(Node::is_element))
    }

    pub(super) fn content(&self) -> Range<u32> {
        if self.declaration == 0 { self.tree.content(self.index) } else { 0..0 }
    }

    pub(super) fn head(&self) -> Range<u32> {
        if self.declaration == 0 { self.tree.head(self.index) } else { 0..0 }
    }

    fn siblings(&self, mut range: Range<u32>) -> impl Iterator<Item = Node> + use<> {
        let node = self.clone();
        std::iter::from_fn(move || {
            let index = range.next()?;
            range.start = node.tree.record(index).end;
            Some(node.at(index))
        })
    }

    pub fn children(&self) -> impl Iterator<Item = Node> + use<> {
        self.siblings(self.content())
    }

    /// The child elements.
    pub fn elements(&self) -> impl Iterator<Item = Node> + use<> {
        self.children().filter(Node::is_element)
    }

    pub fn elements_named<'n>(&self, namespace: &'n str, local: &'n str) -> impl Iterator<Item = Node> + use<'n> {
        self.elements().filter(move |child| child.is(namespace, local))
    }

    /// The first child element with this name.
    pub fn element(&self, namespace: &str, local: &str) -> Option<Node> {
        self.elements_named(namespace, local).next()
    }

    fn range(&self, range: Range<u32>) -> impl DoubleEndedIterator<Item = Node> + use<> {
        let node = self.clone();
        range.map(move |index| node.at(index))
    }

    /// Whether this node is somebody's child, as attributes, namespaces and documents are not.
    pub(crate) fn is_child(&self) -> bool {
        !matches!(self.kind(), NodeKind::Document | NodeKind::Attribute | NodeKind::Namespace)
    }

    /// Children, their children and so on, of every kind, in document order. The node itself is not included.
    pub fn descendants(&self) -> impl Iterator<Item = Node> + use<> {
        self.range(self.content()).filter(Node::is_child)
    }

    pub fn following_siblings(&self) -> impl Iterator<Item = Node> + use<> {
        let record = self.record();
        self.siblings(if self.is_child() { record.end..self.tree.record(record.parent).end } else { 0..0 })
    }

    /// Earlier siblings, the nearest first.
    pub fn preceding_siblings(&self) -> impl Iterator<Item = Node> + use<> {
        successors(self.previous_sibling(), Node::previous_sibling)
    }

    fn previous_sibling(&self) -> Option<Node> {
        let parent = self.record().parent;
        if !self.is_child() || self.index == self.tree.content(parent).start {
            return None;
        }
        let mut index = self.index - 1;
        while self.tree.record(index).parent != parent {
            index = self.tree.record(index).parent;
        }
        Some(self.at(index))
    }

    /// Everything stored after this subtree. Only those that are [children](Node::is_child) are on XPath's axis.
    pub(crate) fn following(&self) -> impl Iterator<Item = Node> + use<> {
        let start = if self.declaration == 0 { self.record().end } else { self.index + 1 };
        self.range(start..self.tree.record(0).end)
    }

    /// Everything stored before this node apart from its ancestors, the nearest first.
    pub(crate) fn preceding(&self) -> impl Iterator<Item = Node> + use<> {
        let index = self.index;
        self.stored_before().filter(move |node| node.record().end <= index)
    }

    /// Everything stored before this node, the nearest first.
    pub(crate) fn stored_before(&self) -> impl Iterator<Item = Node> + use<> {
        self.range(0..self.index).rev()
    }

    /// An element's namespace nodes, in document order.
    pub(crate) fn namespace_nodes(&self) -> Vec<Node> {
        let declarations = self.declarations_in_scope().filter(|_| self.is_element());
        let mut nodes: Vec<_> = declarations.map(|declaration| Self { declaration, ..self.clone() }).collect();
        nodes.sort_unstable();
        nodes
    }

    pub fn attributes(&self) -> impl Iterator<Item = Node> + use<> {
        self.range(self.head()).filter(|node| node.kind() == NodeKind::Attribute)
    }

    fn find_attribute(&self, namespace: &str, local: &str) -> Option<u32> {
        self.head().find(|&index| {
            let record = self.tree.record(index);
            record.kind == NodeKind::Attribute && self.tree.name(record).is(namespace, local)
        })
    }

    /// The value of the attribute that has this name and no namespace.
    pub fn attribute(&self, local: &str) -> Option<&str> {
        self.attribute_ns("", local)
    }

    pub fn attribute_ns(&self, namespace: &str, local: &str) -> Option<&str> {
        self.find_attribute(namespace, local).map(|index| self.tree.value(self.tree.record(index)))
    }

    pub fn attribute_node(&self, local: &str) -> Option<Node> {
        self.find_attribute("", local).map(|index| self.at(index))
    }

    /// The node's own text. It is empty for an element or a document: see [`Node::text`].
    pub fn value(&self) -> &str {
        self.tree.value(self.record())
    }

    /// The string value: for an element or a document, all the text inside it.
    pub fn text(&self) -> String {
        self.string_value().into_owned()
    }

    /// The text directly inside an element, without that of its child elements. Of any other node, its value.
    pub fn own_text(&self) -> String {
        let texts = self.children().filter(|child| child.kind() == NodeKind::Text);
        texts.fold(self.value().to_owned(), |text, piece| text + piece.value())
    }

    /// As [`Node::text`], without a copy where the text is in one piece.
    #[inline]
    pub fn string_value(&self) -> Cow<'_, str> {
        if self.declaration == 0 { self.tree.string_value(self.index) } else { self.value().into() }
    }

    /// The length in bytes of the string value.
    pub(crate) fn text_length(&self) -> usize {
        let texts = self.content().map(|index| self.tree.record(index)).filter(|record| record.kind == NodeKind::Text);
        self.value().len() + texts.map(|record| record.length as usize).sum::<usize>()
    }

    /// The work that reading its string value costs.
    #[inline]
    pub(crate) fn text_weight(&self) -> usize {
        let record = self.record();
        match (record.kind, record.end.wrapping_sub(record.start)) {
            (NodeKind::Element, 1) => (record.end - self.index + self.tree.record(record.start).length / 16) as usize,
            _ => self.size() + self.text_length() / 16,
        }
    }

    /// The declarations on this node and around it, the innermost first.
    pub(super) fn enclosing_declarations(&self) -> impl Iterator<Item = u32> {
        let tree = &*self.tree;
        successors(Some(self.index), move |&index| (index != 0).then(|| tree.record(index).parent))
            .flat_map(move |index| tree.head(index).take_while(move |&at| tree.record(at).kind == NodeKind::Namespace))
    }

    fn declarations_in_scope(&self) -> impl Iterator<Item = u32> {
        let mut seen = BTreeSet::new();
        self.enclosing_declarations().filter(move |&declaration| {
            let binding = self.tree.binding(declaration);
            seen.insert(&*binding.prefix) && !binding.uri.is_empty()
        })
    }

    /// The namespace that a prefix has here. The empty prefix asks for the default namespace.
    pub fn lookup_namespace(&self, prefix: &str) -> Option<&str> {
        let mut bindings = self.enclosing_declarations().map(|declaration| self.tree.binding(declaration));
        bindings.find(|binding| &*binding.prefix == prefix).map(|binding| &*binding.uri).filter(|uri| !uri.is_empty())
    }

    /// Every prefix in scope with its namespace, apart from `xml`. The default namespace has the empty prefix.
    pub fn namespaces(&self) -> Vec<(&str, &str)> {
        let bindings = self.declarations_in_scope().map(|declaration| self.tree.binding(declaration));
        bindings.map(|binding| (&*binding.prefix, &*binding.uri)).filter(|(prefix, _)| *prefix != "xml").collect()
    }

    /// The declarations that this element itself makes.
    pub(crate) fn declarations(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.head().take_while(|&index| self.tree.record(index).kind == NodeKind::Namespace);
        let own = own.map(|index| self.tree.binding(index)).map(|binding| (&*binding.prefix, &*binding.uri));
        own.filter(|(prefix, uri)| prefix.is_empty() || !uri.is_empty())
    }

    /// Resolves a QName written in content. A name without a prefix is in the default namespace.
    pub fn resolve_qname(&self, text: &str) -> Result<QName, QNameError> {
        let (prefix, local) = name::split(name::trim(text))?;
        match self.lookup_namespace(prefix) {
            None if !prefix.is_empty() => Err(QNameError::UnboundPrefix(prefix.to_owned())),
            namespace => Ok(QName::new(namespace.unwrap_or_default(), local)),
        }
    }

    /// The node as XML that stands alone: an element declares every namespace in scope. An attribute or a
    /// namespace gives its escaped value.
    pub fn to_xml(&self) -> String {
        let mut out = String::new();
        self.write_xml(&mut out);
        out
    }

    /// Appends what [`Node::to_xml`] returns.
    pub fn write_xml(&self, out: &mut String) {
        write::write(self, out);
    }

    /// The number of nodes in this subtree, counting attributes and declarations.
    pub fn size(&self) -> usize {
        1 + self.head().len() + self.content().len()
    }

    /// The document's serial number, then the node's place in it.
    pub(crate) fn key(&self) -> (u64, u32, u32) {
        (self.tree.serial, self.index, self.declaration)
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Node {}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Node {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({})", self.kind(), crate::excerpt(&self.to_xml()))
    }
}
