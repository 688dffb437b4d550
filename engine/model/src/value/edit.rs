//! Changing part of a large value at the cost of that part.
//!
//! A value never changes, so an activity that faults leaves its variables as they were. Instead, a value that was made
//! by edits remembers them, and the value that they were made to: its *source*. By the time of the next change nothing
//! else holds that older value. The same edits bring it up to date in place, and it then takes the new ones. A variable
//! thus alternates between two copies.

use std::sync::{Arc, PoisonError, Weak};

use baton_xml::{self as xml, Document};
use jaq_json::Val;
use serde::{Deserialize, Serialize};

use super::{BodyError, Inner, Value};

/// Below this, copying a value costs less than tracking its changes.
const SMALL_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// With a path as jq has them, and the operand.
    Json(Operation, Value, Value),
    /// As [`xml::Edit::Text`].
    Text(u32, String),
    /// As [`xml::Edit::Element`].
    Element(u32, Value),
    /// As [`xml::Edit::Child`].
    Child(u32, u32, Value),
}

/// What becomes of the JSON at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Set,
    /// jq's `+`.
    Add,
    /// jq's `*`, of two objects.
    Merge,
    /// jq's `delpaths`.
    Delete,
}

impl Edit {
    fn weight(&self) -> usize {
        match self {
            Self::Json(_, path, operand) => path.weight() + operand.weight(),
            Self::Text(_, text) => text.len(),
            Self::Element(_, element) | Self::Child(_, _, element) => element.weight(),
        }
    }
}

pub(crate) struct Source {
    pub base: Value,
    pub edits: Vec<Edit>,
}

/// Recognises a value and its clones without holding it. It is not stored, and so plays no part in equality.
#[derive(Clone, Debug, Default)]
pub struct Identity(Weak<Inner>);

impl Identity {
    pub fn is(&self, value: &Value) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&value.0)
    }
}

impl PartialEq for Identity {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Value {
    pub fn identity(&self) -> Identity {
        Identity(Arc::downgrade(&self.0))
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Roughly its length when stored, without writing it.
    pub fn weight(&self) -> usize {
        *self.0.weight.get_or_init(|| match (self.0.bytes.get(), self.0.json.get(), self.0.xml.get()) {
            (None, Some(Ok(json)), _) => crate::json::size(json),
            (None, _, Some(Ok(document))) => document.weight(),
            _ => self.stored().1.len(),
        })
    }

    /// How deep its JSON nests.
    pub(crate) fn depth(&self) -> usize {
        usize::from(*self.0.depth.get_or_init(|| self.json().map_or(0, |json| crate::json::depth(json) as u16)))
    }

    /// Whether it is not worth keeping as a difference.
    pub fn is_small(&self) -> bool {
        match (self.0.weight.get(), self.0.json.get()) {
            (None, Some(Ok(Val::Arr(items)))) if items.len() >= SMALL_BYTES => false,
            (None, Some(Ok(Val::Obj(entries)))) if entries.len() >= SMALL_BYTES => false,
            _ => self.weight() < SMALL_BYTES,
        }
    }

    pub(crate) fn replace_source(&self, source: Option<Source>) -> Option<Source> {
        let mut kept = self.0.source.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *kept, source.map(Box::new)).map(|source| *source)
    }

    /// The edits that made it from `old`, if that is how it was made.
    pub(crate) fn edits_since(&self, old: &Self) -> Option<Vec<Edit>> {
        let source = self.0.source.lock().unwrap_or_else(PoisonError::into_inner);
        source.as_ref().filter(|source| source.base.is(old)).map(|source| source.edits.clone())
    }

    /// The XML value that the edit makes of this one.
    pub fn edited(self, edit: xml::Edit) -> Result<Self, BodyError> {
        let (document, mut source) = match self.replace_source(None) {
            // It is one activity's work so far, so it can change in place.
            source if !self.is_shared() => (self.replay_xml(&[])?, source),
            Some(Source { base, edits }) if !base.is_shared() && is_xml(&edits) => {
                (base.replay_xml(&edits)?, Some(Source { base: self, edits: Vec::new() }))
            }
            _ => (self.xml()?.clone(), Some(Source { base: self, edits: Vec::new() })),
        };
        let edited = Self::from_xml(document.edited(&edit).map_err(|error| BodyError(error.to_string()))?);
        if let Some(source) = &mut source {
            source.edits.push(match edit {
                xml::Edit::Text(place, text) => Edit::Text(place, text),
                xml::Edit::Element(place, element) => Edit::Element(place, Self::from_xml(element)),
                xml::Edit::Child(place, at, element) => Edit::Child(place, at, Self::from_xml(element)),
            });
        }
        edited.replace_source(source.filter(|source| is_xml(&source.edits)));
        Ok(edited)
    }

    /// Its document after the edits, which are made in place if nothing else holds it.
    pub(crate) fn replay_xml(self, edits: &[Edit]) -> Result<Document, BodyError> {
        let document = self.xml()?.clone();
        drop(self);
        edits.iter().try_fold(document, |document, edit| {
            let edit = match edit {
                Edit::Text(place, text) => xml::Edit::Text(*place, text.clone()),
                Edit::Element(place, element) => xml::Edit::Element(*place, element.xml()?.clone()),
                Edit::Child(place, at, element) => xml::Edit::Child(*place, *at, element.xml()?.clone()),
                Edit::Json(..) => return Err(BodyError("expected an edit of XML, found one of JSON".into())),
            };
            document.edited(&edit).map_err(|error| BodyError(error.to_string()))
        })
    }
}

/// Heavier edits may repeat much of the value, and to look at all of that costs little more than they have.
pub(crate) fn are_light(edits: &[Edit], base: &Value) -> bool {
    edits.iter().map(Edit::weight).sum::<usize>() < base.weight() / 8
}

pub(crate) fn is_xml(edits: &[Edit]) -> bool {
    matches!(edits, [Edit::Text(..) | Edit::Element(..) | Edit::Child(..), ..])
}
