//! Builds a changed copy of a parsed file, whose nodes still have their positions in that file.

use std::ops::{Deref, DerefMut};

use super::arena::Arena;
use super::{BuildError, Builder, Document, Node};

/// A [`Builder`] for the source of a program, so that an error in the copy is shown where its author wrote it.
pub struct Rewriter {
    builder: Builder,
    original: Node,
    /// How many records have their position. The others are to get `offset`.
    placed: usize,
    offset: u32,
}

impl Rewriter {
    /// `original` is any node of the file, or of an earlier rewriting of it.
    pub fn new(original: &Node) -> Self {
        let mut builder = Builder::new();
        builder.arena = Arena::new(&original.tree.text[..original.tree.source_length]);
        Self { builder, original: original.clone(), placed: 0, offset: 0 }
    }

    /// Ends any start tag, and gives what is built next the position of `node`, unless that is of another file.
    pub fn at(&mut self, node: &Node) -> &mut Builder {
        self.place();
        if node.tree.serial == self.original.tree.serial {
            self.offset = node.tree.record(node.index).offset;
        }
        &mut self.builder
    }

    pub fn finish(mut self) -> Result<Document, BuildError> {
        self.place();
        self.builder.finish()
    }

    fn place(&mut self) {
        let records = &mut self.builder.step(&[], Builder::flush).arena.tree.records;
        records.iter_mut().skip(self.placed).for_each(|record| record.offset = self.offset);
        self.placed = records.len();
    }
}

impl Deref for Rewriter {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Rewriter {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}
