//! Edits, as WS-BPEL's `copy` defines them.
//!
//! An edit is first described, which checks it and changes nothing, and then applied. Applying it costs its own size if
//! nothing else holds the document. Whoever does hold the document never sees it change.

use std::{ops::Range, sync::Arc};

use super::revisions::Revisions;
use super::storage::{Name, Record, Tree, next_serial};
use super::{BuildError, Builder, Document, MAX_BYTES, Node, NodeKind};
use crate::{effort, name};

/// About what a name or a namespace takes in a tree's tables.
const ENTRY_BYTES: usize = 64;
/// What copying one node with a builder costs, in units of [`effort`].
const REBUILD_EFFORT: usize = 40;

/// A change to one node. The number is the node's distance from the root element, which is the same in a document
/// that has been written and parsed again.
pub enum Edit {
    /// The value of an attribute or a text node, or the content of an element.
    Text(u32, String),
    /// The document has the new element inside bare copies of its ancestors, which give it its namespaces.
    Element(u32, Document),
    /// A new child of the element. The second number is the child's own, and the document is as for `Element`.
    Child(u32, u32, Document),
}

impl Node {
    /// This element as a document of its own. A root element gives its document, without a copy.
    pub fn to_document(&self) -> Result<Document, BuildError> {
        if !self.tree.is_detached && (self.kind() == NodeKind::Document || *self == self.document().root_element()) {
            return Ok(self.document());
        }
        effort::record(self.size() * REBUILD_EFFORT);
        let mut builder = Builder::new();
        builder.copy(self);
        builder.finish()
    }

    /// Puts `source`, name and all, in place of this element.
    pub fn replace_element(&self, source: &Node) -> Result<Edit, BuildError> {
        check_element(source)?;
        self.replace_with(|builder| _ = builder.copy(source))
    }

    /// This element keeps its name, and gets the attributes and children of `source`.
    pub fn replace_content(&self, source: &Node) -> Result<Edit, BuildError> {
        check_element(source)?;
        self.replace_with(|builder| _ = builder.start_prefixed(self.prefix(), self.name()).copy_content(source))
    }

    /// Makes this element, attribute or text node hold `text`. An element keeps its attributes.
    pub fn replace_text(&self, text: &str) -> Result<Edit, BuildError> {
        match (self.kind(), name::forbidden_char(text)) {
            (_, Some((_, forbidden))) => Err(BuildError::InvalidCharacter(forbidden)),
            (NodeKind::Element | NodeKind::Attribute | NodeKind::Text, _) => Ok(Edit::Text(self.place(), text.into())),
            (kind, _) => Err(BuildError::WrongKind(kind)),
        }
    }

    /// Puts the one element that `replacement` builds in place of this one.
    pub fn replace_with(&self, replacement: impl FnOnce(&mut Builder)) -> Result<Edit, BuildError> {
        check_element(self)?;
        Ok(Edit::Element(self.place(), inside(self.lineage().skip(1), replacement)?))
    }

    /// Adds the one element that `child` builds to this one: before its child `next`, or else at its end.
    pub fn insert_with(&self, next: Option<&Node>, child: impl FnOnce(&mut Builder)) -> Result<Edit, BuildError> {
        check_element(self)?;
        let at = next.map_or(self.place() + self.content().end - self.index, Node::place);
        Ok(Edit::Child(self.place(), at, inside(self.lineage(), child)?))
    }

    fn place(&self) -> u32 {
        self.index - self.document().root_element().index
    }

    /// A copy of the whole document, with whatever `replacement` builds in place of this node.
    pub fn rebuild(&self, replacement: impl FnOnce(&mut Builder)) -> Result<Document, BuildError> {
        effort::record(self.document().node().size() * REBUILD_EFFORT);
        let mut replacement = Some(replacement);
        let mut builder = Builder::new();
        builder.copy_with(&self.document().node(), &mut |builder, node| {
            replacement.take_if(|_| node == self).map(|replacement| replacement(builder)).is_some()
        });
        builder.finish()
    }
}

/// What `content` builds, inside bare copies of the `ancestors`, of which the nearest comes first.
fn inside(ancestors: impl Iterator<Item = Node>, content: impl FnOnce(&mut Builder)) -> Result<Document, BuildError> {
    let mut builder = Builder::new();
    for ancestor in Vec::from_iter(ancestors).iter().rev() {
        builder.start_prefixed(ancestor.prefix(), ancestor.name());
        ancestor.declarations().for_each(|(prefix, uri)| _ = builder.namespace(prefix, uri));
    }
    content(&mut builder);
    builder.finish()
}

/// The inverse of [`inside`].
fn unwrapped(wrapped: &Document, ancestors: usize) -> Result<Node, BuildError> {
    (0..ancestors).try_fold(wrapped.root_element(), |outer, _| outer.elements().next()).ok_or(BuildError::NotOneRoot)
}

fn check_element(node: &Node) -> Result<(), BuildError> {
    if node.is_element() { Ok(()) } else { Err(BuildError::WrongKind(node.kind())) }
}

impl Document {
    pub fn edited(mut self, edit: &Edit) -> Result<Self, BuildError> {
        let (Edit::Text(place, _) | Edit::Element(place, _) | Edit::Child(place, ..)) = edit;
        let index = self.root_element().index.saturating_add(*place);
        let kind = if index < self.0.record(0).end { self.0.record(index).kind } else { NodeKind::Document };
        let added = match (edit, kind) {
            (Edit::Element(0, whole), _) => return Ok(whole.clone()),
            (Edit::Element(_, wrapped), NodeKind::Element) => {
                let element = unwrapped(wrapped, self.node().at(index).lineage().skip(1).count())?;
                let old = self.0.record(index);
                self.own().graft(old.parent, index..old.end, &element)
            }
            (Edit::Child(_, at, wrapped), NodeKind::Element) => {
                let (at, content) = (self.root_element().index.saturating_add(*at), self.0.content(index));
                if at != content.end && !(content.contains(&at) && self.0.record(at).parent == index) {
                    return Err(BuildError::WrongKind(kind));
                }
                let element = unwrapped(wrapped, self.node().at(index).lineage().count())?;
                self.own().graft(index, at..at, &element)
            }
            (Edit::Text(_, text), NodeKind::Element | NodeKind::Attribute | NodeKind::Text) => {
                if text.len() > MAX_BYTES {
                    return Err(BuildError::TooLarge(MAX_BYTES));
                }
                self.own().set_text(index, text)
            }
            _ => return Err(BuildError::WrongKind(kind)),
        };
        let tree = self.own();
        tree.room = tree.room.and_then(|room| room.checked_sub(added));
        if tree.room.is_some() {
            return Ok(self);
        }
        // This frees what edits have replaced, and checks the limit on size.
        effort::record(self.node().size() * REBUILD_EFFORT);
        let mut builder = Builder::new();
        builder.copy(&self.node());
        builder.finish()
    }

    /// Roughly its length as text, without writing it.
    pub fn weight(&self) -> usize {
        self.0.text.len() + self.0.record(0).end as usize * 8
    }

    /// The tree, which nothing else then holds.
    fn own(&mut self) -> &mut Tree {
        if Arc::strong_count(&self.0) > 1 {
            effort::record(self.weight() / 8);
        }
        let tree = Arc::make_mut(&mut self.0);
        tree.revisions.get_or_insert_with(|| Revisions::new(tree.serial));
        tree.serial = next_serial();
        if tree.room.is_none() {
            let bytes: usize = (0..tree.record(0).end).map(|index| tree.bytes(index)).sum();
            tree.room = Some((8 * bytes + 4096).min(MAX_BYTES.saturating_sub(bytes)));
        }
        tree
    }
}

impl Tree {
    /// At least what a builder counts for the record.
    fn bytes(&self, index: u32) -> usize {
        let record = self.record(index);
        self.name(record).local.len() + self.prefix(record).len() + self.value(record).len() + 4
    }

    /// Gives the start and length of the text.
    fn keep_text(&mut self, text: &str) -> (u32, u32) {
        self.text.push_str(text);
        ((self.text.len() - text.len()) as u32, text.len() as u32)
    }

    /// Gives how many bytes it has added, as [`Self::graft`] does.
    fn set_text(&mut self, index: u32, text: &str) -> usize {
        let (old, (start, length)) = (self.record(index), self.keep_text(text));
        if old.kind == NodeKind::Attribute {
            self.note_text(index);
            self.put(index, Record { start, length, ..old });
        } else {
            let (parent, run) =
                if old.kind == NodeKind::Text { (old.parent, index..old.end) } else { (index, self.content(index)) };
            let new = [Record { kind: NodeKind::Text, name: 0, parent, end: run.start + 1, start, length, offset: 0 }];
            self.splice(parent, run, if text.is_empty() { &[] } else { &new });
        }
        self.note_edit(if old.kind == NodeKind::Text { old.parent } else { index });
        text.len() + 4
    }

    /// Puts the element in place of a run of the children of `holder`, which may be empty.
    fn graft(&mut self, holder: u32, run: Range<u32>, element: &Node) -> usize {
        let (source, top, index) = (&*element.tree, element.index, run.start);
        let (first_name, first_binding) = (self.names.len() as u32, self.bindings.len() as u32);
        self.bindings.extend(source.bindings.iter().cloned());
        self.names.extend(source.names.iter().map(|it| Name { binding: it.binding + first_binding, ..it.clone() }));
        let (mut records, mut added) = (Vec::new(), (source.names.len() + source.bindings.len()) * ENTRY_BYTES);
        for from in top..source.record(top).end {
            let copied = source.record(from);
            let parent = if from == top { holder } else { copied.parent - top + index };
            let mut record = Record { name: copied.name + first_name, parent, offset: 0, ..copied.moved(top, index) };
            match record.kind {
                NodeKind::Document | NodeKind::Element => {}
                NodeKind::Namespace => record.start += first_binding,
                _ => (record.start, record.length) = self.keep_text(source.value(copied)),
            }
            records.push(record);
            added += source.bytes(from);
        }
        self.splice(holder, run, &records);
        self.note_edit(index);
        added
    }
}
