//! Looks at nodes where they are stored. A step makes a handle only for those that it selects.

use std::ops::Range;

use super::{Node, NodeKind};
use crate::QName;

pub(crate) struct Stored<'a> {
    /// For [`Node::at`].
    pub place: u32,
    pub kind: NodeKind,
    pub name: &'a QName,
}

impl Node {
    #[inline]
    fn stored(&self, mut places: Range<u32>, skips_content: bool) -> impl Iterator<Item = Stored<'_>> {
        std::iter::from_fn(move || {
            let place = places.next()?;
            let record = self.tree.record(place);
            if skips_content {
                places.start = record.end;
            } else if record.kind == NodeKind::Element {
                places.start = record.start;
            }
            Some(Stored { place, kind: record.kind, name: self.tree.name(record) })
        })
    }

    /// Where it is stored, unless it is a namespace node.
    #[inline]
    pub(crate) fn own_place(&self) -> Option<u32> {
        (self.kind() != NodeKind::Namespace).then_some(self.index)
    }

    /// The attributes, or else the children, of the node that is stored at the place. Declarations come with attributes.
    #[inline]
    pub(crate) fn stored_below(&self, place: u32, are_attributes: bool) -> impl Iterator<Item = Stored<'_>> {
        self.stored(if are_attributes { self.tree.head(place) } else { self.tree.content(place) }, true)
    }

    /// Makes it the handle of another node of its tree, which costs less than a new one. It must be no namespace node.
    #[inline]
    pub(crate) fn move_to(&mut self, place: u32) {
        self.index = place;
    }

    /// The string value of the node that is stored at the place, if it has no content but text.
    #[inline]
    pub(crate) fn only_text_at(&self, place: u32) -> Option<&str> {
        self.tree.only_text(place)
    }

    /// Itself and all that is in it, attributes too.
    pub(crate) fn stored_subtree(&self) -> impl Iterator<Item = Stored<'_>> {
        let all = self.places().map(|place| (place, self.tree.record(place)));
        all.filter(|(_, record)| record.kind != NodeKind::Namespace).map(|(place, record)| Stored {
            place,
            kind: record.kind,
            name: self.tree.name(record),
        })
    }

    pub(crate) fn stored_children(&self) -> impl Iterator<Item = Stored<'_>> {
        self.stored(self.content(), true)
    }

    pub(crate) fn stored_descendants(&self) -> impl Iterator<Item = Stored<'_>> {
        self.stored(self.content(), false)
    }

    pub(crate) fn stored_attributes(&self) -> impl Iterator<Item = Stored<'_>> {
        self.stored(self.head(), true).filter(|it| it.kind == NodeKind::Attribute)
    }
}
