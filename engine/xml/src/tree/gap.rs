//! Replacing a run of records without moving all that follow it.
//!
//! The records are a gap buffer: unused slots lie where the number of records last changed, so a series of edits that
//! works through a document moves each record once. Readers see no gap, as [`Tree::record`] takes and gives indices.
//! In storage, a record's `parent` is a slot, and its `start` and `end` count from its own slot.

use std::ops::Range;

use super::NodeKind;
use super::storage::{Record, Tree};

#[derive(Clone, Copy)]
pub(super) struct Gap {
    /// The index of the first record after it.
    pub start: u32,
    pub length: u32,
}

impl Gap {
    /// After all records, however many are added.
    pub const NONE: Self = Self { start: u32::MAX, length: 0 };

    pub fn slot(self, index: u32) -> u32 {
        if index < self.start { index } else { index + self.length }
    }

    pub fn index(self, slot: u32) -> u32 {
        if slot < self.start { slot } else { slot.wrapping_sub(self.length) }
    }
}

impl Record {
    /// As it is once it and its content have moved from the place `from` to the place `to`.
    pub fn moved(self, from: u32, to: u32) -> Self {
        let start = if self.kind == NodeKind::Element { self.start - from + to } else { self.start };
        Self { start, end: self.end - from + to, ..self }
    }
}

impl Tree {
    #[inline]
    pub fn record(&self, index: u32) -> Record {
        if index < self.gap.start {
            return self.records[index as usize];
        }
        let slot = index + self.gap.length;
        let stored = self.records[slot as usize];
        Record { parent: self.gap.index(stored.parent), ..stored.moved(slot, index) }
    }

    pub fn put(&mut self, index: u32, record: Record) {
        let slot = self.gap.slot(index);
        self.records[slot as usize] = Record { parent: self.gap.slot(record.parent), ..record.moved(index, slot) };
    }

    /// Replaces whole children of `parent`. The new records are numbered as they will be.
    pub fn splice(&mut self, parent: u32, run: Range<u32>, records: &[Record]) {
        self.note_splice(parent, &run, records);
        let end = run.start + records.len() as u32;
        if end != run.end {
            if self.gap.length == 0 || end > run.end + self.gap.length {
                self.widen_gap(records.len() as u32);
            }
            self.move_gap(run.end);
            self.gap = Gap { start: end, length: run.end + self.gap.length - end };
            let mut around = Some(parent);
            while let Some(index) = around {
                let record = &mut self.records[index as usize];
                record.end = record.end - run.end + end;
                around = (index != 0).then_some(record.parent);
            }
        }
        (run.start..).zip(records).for_each(|(index, record)| self.put(index, *record));
    }

    fn widen_gap(&mut self, needed: u32) {
        let count = self.record(0).end;
        if self.gap.length > 0 {
            self.move_gap(count);
        }
        self.gap = Gap { start: count, length: needed + count / 4 + 1 };
        self.records.resize((count + self.gap.length) as usize, self.records[0]);
    }

    fn move_gap(&mut self, to: u32) {
        let (old, new) = (self.gap, Gap { start: to, ..self.gap });
        let passed = old.start.min(to)..old.start.max(to);
        crate::effort::record(passed.len());
        for index in passed.clone() {
            let (mut part, end) = (index + 1, self.record(index).end);
            while part < end {
                self.records[old.slot(part) as usize].parent = new.slot(index);
                part = self.record(part).end;
            }
        }
        let mut shift = |index| {
            let (from, to) = (old.slot(index), new.slot(index));
            self.records[to as usize] = self.records[from as usize].moved(from, to);
        };
        if to > old.start {
            passed.for_each(&mut shift)
        } else {
            passed.rev().for_each(&mut shift)
        }
        self.gap = new;
    }
}
