//! What the edits of a tree have touched, so that what was worked out about the rest of it can still be used.

use std::collections::VecDeque;
use std::ops::Range;

use super::storage::{Record, Tree, next_serial};
use super::{Node, NodeKind};

/// How many edits are remembered, and how many changes of layout.
const MOVES: usize = 32;
const NAME_GROUPS: usize = 64;

#[derive(Clone)]
pub(super) struct Revisions {
    layout: u64,
    /// The latest is last.
    moves: VecDeque<Move>,
    /// For each edit, the tree's serial after it, and where the node now is that has all of it inside. The latest is last.
    edits: VecDeque<(u64, u32)>,
    /// For each group of names, the tree's serial as the text of a node with such a name last changed.
    texts: [u64; NAME_GROUPS],
    /// The same, as a move last added or removed such a node.
    nodes: [u64; NAME_GROUPS],
}

impl Revisions {
    pub fn new(serial: u64) -> Box<Self> {
        Box::new(Self {
            layout: serial,
            moves: VecDeque::new(),
            edits: VecDeque::new(),
            texts: [serial; NAME_GROUPS],
            nodes: [serial; NAME_GROUPS],
        })
    }
}

/// An edit that replaced some children with others of a different layout.
#[derive(Clone)]
pub(crate) struct Move {
    /// The layout before it.
    pub layout: u64,
    /// What was stored from this place on has moved.
    pub from: u32,
    /// To be added with wrapping.
    pub by: u32,
    start: u32,
    /// The node whose children are no longer the same by kind and name, if there is one.
    parent: Option<u32>,
    /// Of the nodes that it has added or removed, apart from text.
    names: Names,
    /// It has added one element, and removed nothing.
    is_insertion: bool,
}

impl Move {
    /// Where the new element is, if all that it did was to give one to the node at this place.
    pub fn new_child_of(&self, place: u32) -> Option<u32> {
        (self.is_insertion && self.parent == Some(place)).then_some(self.start)
    }

    /// Where a node is afterwards, unless it is gone.
    pub fn follow(&self, place: u32) -> Option<u32> {
        if place >= self.from {
            return Some(place.wrapping_add(self.by));
        }
        (place < self.start || (place == self.start && self.parent.is_none())).then_some(place)
    }

    pub fn is_after(&self, place: u32) -> bool {
        self.start > place
    }

    pub fn keeps_children_of(&self, place: u32) -> bool {
        self.parent != Some(place)
    }

    /// Whether it has neither added nor removed a node of this kind and local name. `None` stands for any.
    pub fn keeps(&self, kind: Option<NodeKind>, local: Option<&str>) -> bool {
        let names = local.map_or(Names::ALL, |local| Names::default().with(local));
        kind.is_some_and(|kind| kind != NodeKind::Text) && self.names.0 & names.0 == 0
    }
}

/// What of a document a result depends on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reads {
    /// The text of the nodes with these names.
    pub texts: Names,
    /// Which nodes there are with these.
    pub nodes: Names,
}

impl Reads {
    pub const ALL: Self = Self { texts: Names::ALL, nodes: Names::ALL };
}

/// A set of local names, which may seem to have more than were put in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Names(u64);

impl Names {
    pub const ALL: Self = Self(u64::MAX);

    pub fn with(self, local: &str) -> Self {
        Self(self.0 | 1 << group(local))
    }

    fn groups(self) -> impl Iterator<Item = usize> {
        (0..NAME_GROUPS).filter(move |group| self.0 & 1 << group != 0)
    }
}

fn group(local: &str) -> usize {
    (local.bytes().fold(0, |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x9E37_79B1)) >> 26) as usize
}

impl Tree {
    /// An edit has changed nothing but this node and what is inside it.
    pub(super) fn note_edit(&mut self, index: u32) {
        let Some(Revisions { edits, .. }) = self.revisions.as_deref_mut() else { return };
        edits.drain(..edits.len().saturating_sub(MOVES - 1));
        edits.push_back((self.serial, index));
    }

    /// The text of the node changes, and so that of all around it.
    pub(super) fn note_text(&mut self, mut index: u32) {
        while index != 0 {
            let record = self.record(index);
            self.note_name(record);
            index = record.parent;
        }
    }

    fn note_name(&mut self, record: Record) {
        let (group, serial) = (group(&self.name(record).local), self.serial);
        self.revisions.iter_mut().for_each(|revisions| revisions.texts[group] = serial);
    }

    /// To be called before the records take the place of the run.
    pub(super) fn note_splice(&mut self, parent: u32, run: &Range<u32>, records: &[Record]) {
        self.note_text(parent);
        records.iter().for_each(|record| self.note_name(*record));
        let is_like = |old: Record, new: Record| {
            (old.kind, self.name(old), self.prefix(old)) == (new.kind, self.name(new), self.prefix(new))
        };
        let mut pairs = run.clone().map(|index| self.record(index)).zip(records.iter().copied());
        if run.len() == records.len() && pairs.clone().all(|(old, new)| is_like(old, new) && old.end == new.end) {
            return;
        }
        let end = run.start + records.len() as u32;
        let is_one_for_one =
            pairs.next().is_some_and(|(old, new)| is_like(old, new) && (old.end, new.end) == (run.end, end));
        let kept = usize::from(is_one_for_one);
        let changed = run.clone().skip(kept).map(|index| self.record(index)).chain(records.iter().copied().skip(kept));
        let names = changed.filter(|record| record.kind != NodeKind::Text);
        let names = names.fold(Names::default(), |names, record| names.with(&self.name(record).local));
        let Some(revisions) = &mut self.revisions else { return };
        // Text has the empty name.
        names.with("").groups().for_each(|group| revisions.nodes[group] = self.serial);
        for (_, place) in revisions.edits.iter_mut().filter(|(_, place)| *place >= run.start) {
            let in_its_stead = if records.is_empty() { parent } else { run.start };
            *place = if *place < run.end { in_its_stead } else { *place - run.end + end };
        }
        revisions.moves.drain(..revisions.moves.len().saturating_sub(MOVES - 1));
        revisions.moves.push_back(Move {
            layout: std::mem::replace(&mut revisions.layout, next_serial()),
            from: run.end,
            by: end.wrapping_sub(run.end),
            start: run.start,
            parent: (!is_one_for_one).then_some(parent),
            names,
            is_insertion: run.is_empty()
                && records.first().is_some_and(|new| new.kind == NodeKind::Element && new.end == end),
        });
    }
}

impl Node {
    /// The same for documents that have the same nodes, by kind and name, at the same places.
    pub(crate) fn layout(&self) -> u64 {
        self.tree.revisions.as_ref().map_or(self.tree.serial, |revisions| revisions.layout)
    }

    /// Among the documents that edits have made of one, the same for those that agree in what is read.
    pub(crate) fn edition(&self, reads: Reads) -> u64 {
        let Some(revisions) = &self.tree.revisions else {
            return if reads.texts.0 | reads.nodes.0 == 0 { 0 } else { self.tree.serial };
        };
        let texts = reads.texts.groups().map(|group| revisions.texts[group]);
        texts.chain(reads.nodes.groups().map(|group| revisions.nodes[group])).max().unwrap_or(0)
    }

    /// The latest edits of its document, the last first: the edition that each has made, and the node that has it inside.
    pub(crate) fn edits(&self) -> impl Iterator<Item = (u64, Node)> {
        let edits = self.tree.revisions.iter().flat_map(|revisions| revisions.edits.iter().rev());
        edits.map(|(serial, place)| (*serial, self.at(*place)))
    }

    /// The latest moves in its document, the last first.
    pub(crate) fn moves(&self) -> impl Iterator<Item = &Move> {
        self.tree.revisions.iter().flat_map(|revisions| revisions.moves.iter().rev())
    }
}
