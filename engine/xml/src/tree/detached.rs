//! Nodes without a parent, as XQuery and XSLT 2.0 make them. Such a node is stored as the only one in a document, whose
//! own node cannot be reached from it.

use std::sync::Arc;

use super::arena::Arena;
use super::storage::{TOP, next_serial};
use super::{BuildError, Builder, Document, Node, NodeKind};
use crate::{QName, XML_NAMESPACE, name};

impl Builder {
    /// As [`Builder::finish`], but gives the element, which has no parent.
    pub(crate) fn finish_detached(mut self) -> Result<Node, BuildError> {
        self.arena.tree.is_detached = true;
        let top = self.finish_fragment()?.node();
        let is_one =
            top.content().start == TOP && top.size() > TOP as usize && top.at(TOP).places().end == top.places().end;
        Some(top).filter(|_| is_one).map(|top| top.at(TOP)).filter(Node::is_element).ok_or(BuildError::NotOneRoot)
    }
}

impl Node {
    /// An attribute, a text, a comment, a processing instruction or a namespace, whose name is its prefix.
    pub(crate) fn detached(kind: NodeKind, prefix: &str, name: &QName, value: &str) -> Result<Self, BuildError> {
        if let Some((_, c)) = name::forbidden_char(value) {
            return Err(BuildError::InvalidCharacter(c));
        }
        if value.len() > super::MAX_BYTES {
            return Err(BuildError::TooLarge(super::MAX_BYTES));
        }
        let prefix = match (&*name.namespace, prefix) {
            ("", _) => "",
            (XML_NAMESPACE, _) => "xml",
            (_, "") => "ns1",
            _ => prefix,
        };
        let mut arena = Arena::new("");
        arena.only_leaf(kind, prefix, name, value);
        Ok(arena.finish().node().at(TOP))
    }

    /// The node at the top of its tree, which is a document node unless the tree was made without one.
    pub fn root(&self) -> Node {
        self.at(if self.tree.is_detached { TOP } else { 0 })
    }

    /// That of the place where its tree was made. An `xml:base` plays no part.
    pub fn base_uri(&self) -> Option<&str> {
        self.tree.base_uri.as_deref()
    }

    /// As [`Node::to_document`], without a copy of an element that has no parent if nothing else holds it.
    pub fn into_document(mut self) -> Result<Document, BuildError> {
        if self.tree.is_detached
            && self.index == TOP
            && self.is_element()
            && let Some(tree) = Arc::get_mut(&mut self.tree)
        {
            (tree.is_detached, tree.serial) = (false, next_serial());
        }
        self.to_document()
    }
}
