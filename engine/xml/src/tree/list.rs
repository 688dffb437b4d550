//! Nodes of one document in document order, as a list that is counted, cut and copied in constant time.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Node, NodeKind};

/// Where some nodes are stored, in rising order. It does not keep their document alive.
pub(crate) struct Places {
    /// No other has it.
    id: u64,
    places: Vec<u32>,
    /// None of the nodes is inside another.
    is_flat: bool,
}

impl Places {
    /// The nodes must be of one document and in its order, and none may be a namespace node.
    pub fn of(nodes: &[Node]) -> Rc<Self> {
        static ID: AtomicU64 = AtomicU64::new(0);
        Rc::new(Self {
            id: ID.fetch_add(1, Ordering::Relaxed),
            places: nodes.iter().map(|node| node.index).collect(),
            is_flat: nodes.is_sorted_by(|a, b| a.places().end <= b.index),
        })
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }
}

/// A run of some [`Places`].
#[derive(Clone)]
pub(crate) struct NodeList {
    /// Any node of the document.
    any: Node,
    all: Rc<Places>,
    range: Range<usize>,
}

impl NodeList {
    pub fn new(any: &Node, all: Rc<Places>) -> Self {
        Self { any: any.clone(), range: 0..all.len(), all }
    }

    /// `None` if there are no nodes, or they are not as [`Places::of`] wants them.
    pub fn of(nodes: &[Node]) -> Option<Self> {
        let first = nodes.first()?;
        let fit = nodes.iter().all(|node| node.is_stored_with(first)) && nodes.is_sorted_by(|a, b| a.index < b.index);
        fit.then(|| Self::new(first, Places::of(nodes)))
    }

    /// A node of the list's document, which need not be in the list.
    pub fn any(&self) -> &Node {
        &self.any
    }

    /// The same for all runs of the same places.
    pub fn id(&self) -> u64 {
        self.all.id
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    fn places(&self) -> &[u32] {
        &self.all.places[self.range.clone()]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator {
        self.places().iter().map(|&place| self.any.at(place))
    }

    pub fn contains(&self, node: &Node) -> bool {
        node.is_stored_with(&self.any) && self.places().binary_search(&node.index).is_ok()
    }

    pub fn is_whole(&self) -> bool {
        self.len() == self.all.len()
    }

    /// The list of which this is a run.
    pub fn whole(&self) -> Self {
        Self::new(&self.any, self.all.clone())
    }

    /// The nodes at these indexes, as far as there are any.
    pub fn slice(&self, indexes: Range<usize>) -> Self {
        let end = indexes.end.min(self.len());
        Self { range: self.range.start + indexes.start.min(end)..self.range.start + end, ..self.clone() }
    }

    /// The nodes that are stored at these places.
    pub fn within(&self, places: Range<u32>) -> Self {
        let index = |bound: u32| self.places().partition_point(|&place| place < bound);
        self.slice(index(places.start)..index(places.end))
    }

    /// The places from its first node to its last.
    pub fn bounds(&self) -> Range<u32> {
        self.places().first().zip(self.places().last()).map_or(0..0, |(first, last)| *first..last + 1)
    }

    /// The places of all that is inside its nodes, unless some of those might be inside other nodes of the whole list.
    pub fn extent(&self) -> Option<Range<u32>> {
        let last = self.iter().next_back().filter(|_| self.all.is_flat)?;
        Some(self.bounds().start..last.places().end)
    }
}

impl Node {
    /// Where the node and all that is inside it are stored. For a namespace node, that of its element.
    pub(crate) fn places(&self) -> Range<u32> {
        self.index..self.tree.record(self.index).end
    }

    /// Whether the node has a place of its own in the other's document.
    pub(crate) fn is_stored_with(&self, other: &Node) -> bool {
        self.key().0 == other.key().0 && self.kind() != NodeKind::Namespace
    }

    pub(crate) fn has_more_children_than(&self, count: usize) -> bool {
        let content = self.tree.content(self.index);
        let next = |&child: &u32| Some(self.tree.record(child).end).filter(|next| *next < content.end);
        content.len() > count && std::iter::successors(Some(content.start), next).nth(count).is_some()
    }

    /// The same for documents that have the same nodes, by kind and name, at the same places.
    pub(crate) fn layout(&self) -> u64 {
        self.tree.serial
    }

    /// The same for documents that also have the same text.
    pub(crate) fn edition(&self) -> u64 {
        self.tree.serial
    }
}
