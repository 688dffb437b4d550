//! Nodes of one document in document order, as a list that is counted, cut and copied in constant time.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::revisions::Move;
use super::{Node, NodeKind};

/// Where some nodes are stored, in rising order. It does not keep their document alive.
#[derive(Clone)]
pub(crate) struct Places {
    /// No other list has it. It stays when the same nodes move.
    id: u64,
    places: VecDeque<u32>,
    /// The places from this index on have yet to have `shift` added, with wrapping.
    shifted_from: usize,
    shift: u32,
    /// None of the nodes is inside another.
    is_flat: bool,
}

fn next_id() -> u64 {
    static ID: AtomicU64 = AtomicU64::new(0);
    ID.fetch_add(1, Ordering::Relaxed)
}

impl Places {
    /// The nodes must be of one document and in its order, and none may be a namespace node.
    pub fn of(nodes: &[Node]) -> Rc<Self> {
        let places = nodes.iter().map(|node| node.index).collect();
        let is_flat = nodes.is_sorted_by(|a, b| a.places().end <= b.index);
        Rc::new(Self { id: next_id(), places, shifted_from: 0, shift: 0, is_flat })
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    fn get(&self, index: usize) -> u32 {
        self.places[index].wrapping_add(if index < self.shifted_from { 0 } else { self.shift })
    }

    /// How many come before the place.
    fn before(&self, place: u32) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < place { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Follows an edit, and gives how many places it had to rewrite. Those are few if the edit was near the last.
    pub fn follow(&mut self, moved: &Move) -> usize {
        let (old, new) = (self.shifted_from, self.before(moved.from));
        let added = if old < new { self.shift } else { self.shift.wrapping_neg() };
        self.places.range_mut(old.min(new)..old.max(new)).for_each(|place| *place = place.wrapping_add(added));
        (self.shifted_from, self.shift) = (new, self.shift.wrapping_add(moved.by));
        old.abs_diff(new)
    }

    /// Puts a node of `all` in, or takes it out. Gives how many places it had to move, which are few near either end.
    pub fn set(&mut self, node: &Node, is_in: bool, all: &Self) -> usize {
        let id = self.id;
        let moved = self.set_sibling(node, is_in);
        if self.id != id {
            self.is_flat = all.is_flat;
        }
        moved
    }

    /// The same for a node that is neither inside nor around any of the others.
    pub fn set_sibling(&mut self, node: &Node, is_in: bool) -> usize {
        let index = self.before(node.index);
        if is_in == (index < self.len() && self.get(index) == node.index) {
            return 0;
        }
        let is_exact = index < self.shifted_from;
        if is_in {
            self.places.insert(index, node.index.wrapping_sub(if is_exact { 0 } else { self.shift }));
            self.shifted_from += usize::from(is_exact);
        } else {
            self.places.remove(index);
            self.shifted_from -= usize::from(is_exact);
        }
        self.id = next_id();
        index.min(self.len().saturating_sub(index))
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

    /// Where the nodes of the whole list are stored at present.
    pub fn all(&self) -> &Rc<Places> {
        &self.all
    }

    /// Some nodes of the whole list, given where they were stored when that was at `then`.
    pub fn moved_since(&self, then: &Places, some: &Places) -> Self {
        let places = (0..some.len()).map(|index| self.all.get(then.before(some.get(index)))).collect();
        Self::new(
            &self.any,
            Rc::new(Places { id: next_id(), places, shifted_from: 0, shift: 0, is_flat: some.is_flat }),
        )
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// Whether it begins where the whole list does.
    pub fn is_prefix(&self) -> bool {
        self.range.start == 0
    }

    /// Where it is in the whole list.
    pub fn run(&self) -> Range<usize> {
        self.range.clone()
    }

    pub fn get(&self, index: usize) -> Node {
        self.any.at(self.all.get(self.range.start + index))
    }

    /// The string value of its first node.
    pub fn first_text(&self) -> Cow<'_, str> {
        self.range.clone().next().map(|first| self.any.tree.string_value(self.all.get(first))).unwrap_or_default()
    }

    /// The nodes at these indexes, which must rise.
    pub fn pick(&self, indexes: &[u32]) -> Rc<Places> {
        Places::of(&Vec::from_iter(indexes.iter().map(|index| self.get(*index as usize))))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator {
        self.range.clone().map(|index| self.any.at(self.all.get(index)))
    }

    pub fn contains(&self, node: &Node) -> bool {
        node.is_stored_with(&self.any) && self.within(node.index..node.index + 1).len() == 1
    }

    /// Its nodes that are around the node or inside it, the node itself included.
    pub fn touching(&self, node: &Node) -> Vec<Node> {
        node.ancestors().filter(|ancestor| self.contains(ancestor)).chain(self.within(node.places()).iter()).collect()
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
        let index = |bound: u32| self.all.before(bound).saturating_sub(self.range.start);
        self.slice(index(places.start)..index(places.end))
    }

    /// The places from its first node to its last.
    pub fn bounds(&self) -> Range<u32> {
        if self.range.is_empty() { 0..0 } else { self.all.get(self.range.start)..self.all.get(self.range.end - 1) + 1 }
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
}
