//! How a tree is stored. A node's subtree is the run of records from its own index up to its `end`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::gap::Gap;
use super::revisions::Revisions;
use super::{NodeKind, Position};
use crate::QName;

/// The record after those of the document node and its declaration of `xml`.
pub(super) const TOP: u32 = 2;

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
    pub source_length: usize,
    pub milestones: OnceLock<Vec<Position>>,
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
