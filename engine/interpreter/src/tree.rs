//! The frames of an instance, with indexes that keep each step's cost independent of how many there are.
//!
//! Only the frames are stored. The indexes are a function of them, and are rebuilt on loading.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter, mem,
    ops::{Index, IndexMut},
};

use baton_model::{
    Timestamp,
    process::{InboundId, Key, NodeId},
};
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    frame::{Deadline, Frame, FrameId},
    inbound::Wait,
};

pub(crate) type Frames = BTreeMap<FrameId, Box<Frame>>;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "(FrameId, Frames)")]
pub(crate) struct Tree {
    youngest: FrameId,
    frames: Frames,
    /// Parent and child.
    edges: BTreeSet<(FrameId, FrameId)>,
    timers: BTreeSet<Due>,
    /// By the key that each is filed under, and then by age.
    waits: BTreeMap<(InboundId, Option<Key>, u64), FrameId>,
    leaves: usize,
}

/// A timer, ordered as timers fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Due {
    pub due: Timestamp,
    order: (u32, u32),
    pub frame: FrameId,
    pub index: u32,
}

impl Due {
    fn of(frame: FrameId, timer: &Deadline) -> Self {
        Self { due: timer.due, order: timer.order, frame, index: timer.index }
    }
}

impl Tree {
    pub fn new() -> Self {
        let mut tree = Self::empty(FrameId::ROOT);
        tree.insert(FrameId::ROOT, Box::new(Frame::new(NodeId::ROOT, None)));
        tree
    }

    fn empty(youngest: FrameId) -> Self {
        let (edges, timers, waits) = Default::default();
        Self { youngest, frames: Frames::new(), edges, timers, waits, leaves: 1 }
    }

    pub fn insert(&mut self, id: FrameId, frame: Box<Frame>) {
        if let Some(parent) = frame.parent {
            self.leaves += usize::from(self.has_children(parent));
            self.edges.insert((parent, id));
        }
        self.timers.extend(frame.timers.iter().map(|timer| Due::of(id, timer)));
        self.waits.extend(frame.waits.iter().map(|wait| ((wait.inbound, wait.key.clone(), wait.serial), id)));
        self.frames.insert(id, frame);
    }

    pub fn add(&mut self, parent: FrameId, node: NodeId) -> FrameId {
        self.youngest.0 += 1;
        self.insert(self.youngest, Box::new(Frame::new(node, Some(parent))));
        self.youngest
    }

    pub fn remove(&mut self, id: FrameId) {
        debug_assert!(!self.has_children(id), "a frame outlives its children");
        self.disarm(id);
        if let Some(parent) = self.frames.remove(&id).and_then(|frame| frame.parent) {
            self.edges.remove(&(parent, id));
            self.leaves -= usize::from(self.has_children(parent));
        }
    }

    /// Drops everything but the process's own variables and keys.
    pub fn clear(&mut self) {
        let locals = mem::take(&mut self[FrameId::ROOT].locals);
        *self = Self::new();
        let root = &mut self[FrameId::ROOT].locals;
        (root.variables, root.keys) = (locals.variables, locals.keys);
    }

    pub fn youngest(&self) -> FrameId {
        self.youngest
    }

    /// A number that no frame or wait has.
    pub fn new_serial(&mut self) -> u64 {
        self.youngest.0 += 1;
        self.youngest.0
    }

    /// How many branches are live.
    pub fn branches(&self) -> usize {
        self.leaves
    }

    pub fn get(&self, id: FrameId) -> Option<&Frame> {
        self.frames.get(&id).map(Box::as_ref)
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (FrameId, &Frame)> {
        self.frames.iter().map(|(id, frame)| (*id, &**frame))
    }

    pub fn frames_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.frames.values_mut().map(Box::as_mut)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (FrameId, &mut Frame)> {
        self.frames.iter_mut().map(|(id, frame)| (*id, &mut **frame))
    }

    pub fn children(&self, id: FrameId) -> impl DoubleEndedIterator<Item = FrameId> {
        self.edges.range((id, FrameId::ROOT)..=(id, FrameId::MAX)).map(|(_, child)| *child)
    }

    pub fn has_children(&self, id: FrameId) -> bool {
        self.children(id).next().is_some()
    }

    /// The frame itself, and then those around it.
    pub fn chain(&self, id: FrameId) -> impl Iterator<Item = (FrameId, &Frame)> {
        iter::successors(Some((id, &self[id])), |(_, frame)| frame.parent.map(|parent| (parent, &self[parent])))
    }

    /// The run of `node` that `id` is part of.
    pub fn enclosing(&self, id: FrameId, node: NodeId) -> Option<(FrameId, &Frame)> {
        self.chain(id).find(|(_, frame)| frame.node == node)
    }

    pub fn set_timer(&mut self, id: FrameId, timer: Deadline) {
        self.timers.insert(Due::of(id, &timer));
        self[id].timers.push(timer);
    }

    pub fn take_timer(&mut self, id: FrameId, index: u32) -> Option<Deadline> {
        let timers = &mut self[id].timers;
        let timer = timers.remove(timers.iter().position(|timer| timer.index == index)?);
        self.timers.remove(&Due::of(id, &timer));
        Some(timer)
    }

    pub fn next_timer(&self) -> Option<Due> {
        self.timers.first().copied()
    }

    pub fn open_wait(&mut self, id: FrameId, mut wait: Wait) {
        // Frames don't give the order of waits: an older frame may begin to wait later.
        wait.serial = self.new_serial();
        self.waits.insert((wait.inbound, wait.key.clone(), wait.serial), id);
        self[id].waits.push(wait);
    }

    /// The waits for `inbound` that are filed under `key`, oldest first, as their serial and frame.
    pub fn waiting(&self, inbound: InboundId, key: Option<Key>) -> impl Iterator<Item = (u64, FrameId)> {
        let filed = self.waits.range((inbound, key.clone(), 0)..=(inbound, key, u64::MAX));
        filed.map(|((.., serial), id)| (*serial, *id))
    }

    pub fn is_awaited(&self, inbound: InboundId) -> bool {
        self.waits.range((inbound, None, 0)..).next().is_some_and(|((found, ..), _)| *found == inbound)
    }

    /// Closes the frame's waits and cancels its timers.
    pub fn disarm(&mut self, id: FrameId) {
        let frame = &mut self[id];
        let (timers, waits) = (mem::take(&mut frame.timers), mem::take(&mut frame.waits));
        for timer in &timers {
            self.timers.remove(&Due::of(id, timer));
        }
        for wait in waits {
            self.waits.remove(&(wait.inbound, wait.key, wait.serial));
        }
    }
}

impl Index<FrameId> for Tree {
    type Output = Frame;

    fn index(&self, id: FrameId) -> &Frame {
        self.frames.get(&id).expect("only live frames are indexed")
    }
}

impl IndexMut<FrameId> for Tree {
    fn index_mut(&mut self, id: FrameId) -> &mut Frame {
        self.frames.get_mut(&id).expect("only live frames are indexed")
    }
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.youngest, &self.frames).serialize(serializer)
    }
}

impl TryFrom<(FrameId, Frames)> for Tree {
    type Error = &'static str;

    fn try_from((youngest, frames): (FrameId, Frames)) -> Result<Self, Self::Error> {
        let mut tree = Self::empty(youngest);
        frames.into_iter().for_each(|(id, frame)| tree.insert(id, frame));
        if tree.get(FrameId::ROOT).is_none_or(|root| root.parent.is_some()) {
            return Err("the process's own scope is missing");
        }
        let (mut pending, mut reached) = (vec![FrameId::ROOT], 0);
        while let Some(id) = pending.pop() {
            reached += 1;
            pending.extend(tree.children(id));
        }
        if reached == tree.frames.len() { Ok(tree) } else { Err("an activity has no parent") }
    }
}
