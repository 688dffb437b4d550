//! How a value differs from the one before it, so that history need not keep both whole.
//!
//! Applying a difference to the old value, also as read back from storage, gives the new one byte for byte.

use std::sync::Arc;

use jaq_json::Val;
use serde::{Deserialize, Serialize};

use crate::{
    Value, jq, json,
    value::{
        BYTES, BodyError, Format,
        edit::{self, Edit, Operation},
        patch,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Difference {
    Same,
    /// What [`appended`] gives.
    Appended(Value),
    Edits(Vec<Edit>),
    /// With the new content type.
    Patch(Option<String>, Value),
}

impl Difference {
    /// `None` if the two have too little in common.
    pub fn between(old: &Value, new: &Value) -> Option<Self> {
        if old.is(new) || new.shares_json(old) {
            return Some(Self::Same);
        }
        let edits = new.edits_since(old).or_else(|| other_members(old, new));
        if let Some(edits) = edits.filter(|edits| edit::are_light(edits, old)) {
            return Some(Self::Edits(edits));
        }
        let (content_type, bytes) = new.stored();
        let patch = patch::between(old.stored().1, bytes);
        (2 * patch.len() < bytes.len())
            .then(|| Self::Patch(content_type.map(String::from), Value::from_body(BYTES, patch)))
    }

    /// It costs the size of the difference, unless that is a patch or something else holds `old`.
    pub fn apply(&self, old: Value) -> Result<Value, BodyError> {
        match self {
            Self::Same => Ok(old),
            Self::Appended(added) => jq::replay(
                old,
                &[Edit::Json(Operation::Add, Value::from_json(Val::Arr(Arc::default())), added.clone())],
            ),
            Self::Edits(edits) if edit::is_xml(edits) => old.replay_xml(edits).map(Value::from_xml),
            Self::Edits(edits) => jq::replay(old, edits),
            Self::Patch(content_type, patch) => match patch::apply(old.stored().1, patch.stored().1) {
                Some(bytes) => Ok(Value::from_stored(content_type.as_deref(), bytes)),
                None => Err(BodyError("a patch does not fit its value".into())),
            },
        }
    }

    /// Those of the values in it that may be large.
    pub fn visit(&mut self, visitor: &mut dyn FnMut(&mut Value)) {
        match self {
            Self::Same => {}
            Self::Appended(value) | Self::Patch(_, value) => visitor(value),
            Self::Edits(edits) => edits.iter_mut().for_each(|edit| match edit {
                Edit::Json(_, _, value) | Edit::Element(_, value) | Edit::Child(_, _, value) => visitor(value),
                Edit::Text(..) => {}
            }),
        }
    }
}

/// For objects with the same keys that have a member in common: the edits that set the other members.
fn other_members(old: &Value, new: &Value) -> Option<Vec<Edit>> {
    if old.format() != Format::Json || !new.is_computed() {
        return None;
    }
    let (Val::Obj(old), Val::Obj(new)) = (old.json().ok()?, new.json().ok()?) else { return None };
    let pairs = old.values().zip(new.iter());
    if !pairs.clone().any(|(old, (_, new))| json::is_shared(old, new)) || !old.keys().eq(new.keys()) {
        return None;
    }
    let set = |key: &Val, member: &Val| {
        let [path, member] = [Val::from_iter([key.clone()]), member.clone()].map(|json| Value::from_proper(json, None));
        Edit::Json(Operation::Set, path, member)
    };
    Some(pairs.filter(|(old, (_, new))| !alike(old, new)).map(|(_, (key, member))| set(key, member)).collect())
}

/// What an array or string has gained at its end, if that is all that has changed.
pub fn appended(old: &Value, new: &Value) -> Option<Value> {
    if old.format() != Format::Json || new.format() != Format::Json {
        return None;
    }
    let is_append = |edit: &Edit| matches!(edit, Edit::Json(Operation::Add, path, _) if matches!(path.json(), Ok(Val::Arr(steps)) if steps.is_empty()));
    let is_known = || new.edits_since(old).is_some_and(|edits| edits.iter().all(is_append));
    let added = match (old.json().ok()?, new.json().ok()?) {
        (Val::Arr(old), Val::Arr(new)) if !old.is_empty() && new.len() > old.len() => {
            let (kept, added) = new.split_at(old.len());
            (is_known() || all_alike(kept, old)).then(|| added.iter().cloned().collect())?
        }
        (Val::TStr(old), Val::TStr(new)) if !old.is_empty() && new.len() > old.len() => {
            // A slice would keep all of the string alive.
            (is_known() || new.starts_with(old)).then(|| Val::utf8_str(new[old.len()..].to_vec()))?
        }
        _ => return None,
    };
    Some(Value::from_json(added))
}

/// Whether the two are written alike, which equal numbers and objects need not be.
fn alike(left: &Val, right: &Val) -> bool {
    match (left, right) {
        (Val::Arr(left), Val::Arr(right)) => Arc::ptr_eq(left, right) || all_alike(left, right),
        (Val::Obj(left), Val::Obj(right)) if Arc::ptr_eq(left, right) => true,
        (Val::Obj(left), Val::Obj(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| a.0 == b.0 && alike(a.1, b.1))
        }
        (Val::Num(jaq_json::Num::Int(left)), Val::Num(jaq_json::Num::Int(right))) => left == right,
        (Val::Num(left), Val::Num(right)) => left.to_string() == right.to_string(),
        _ => left == right,
    }
}

fn all_alike(left: &[Val], right: &[Val]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| alike(left, right))
}
