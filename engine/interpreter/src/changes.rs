//! Keeping assignments in history as differences, and making them whole again for a reader.
//!
//! A difference refers only to an entry of its own turn. So any row of history can be read, or deleted, by itself.

use baton_model::{
    Value,
    difference::{self, Difference},
    nesting,
    process::VariableId,
    value::edit::Identity,
};
use serde::{Deserialize, Serialize};

use crate::{
    DecodeError,
    history::{Entry, Happening},
};

/// An assignment whose old value is that of an earlier assignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(rename = "v")]
    pub variable: VariableId,
    /// How many assignments lie between the two. Other entries do not count, as some are inserted afterwards.
    #[serde(rename = "b")]
    back: usize,
    #[serde(rename = "d")]
    pub difference: Difference,
    #[serde(skip)]
    new: Identity,
}

fn assignments(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &Happening> {
    entries
        .iter()
        .map(|entry| &entry.what)
        .filter(|what| matches!(what, Happening::Assigned(..) | Happening::Changed(_)))
}

/// The shortest way to say, after `history`, that the variable has gone from `old` to `new`.
pub(crate) fn describe(history: &[Entry], variable: VariableId, old: Option<&Value>, new: Value) -> Happening {
    let Some(old) = old else { return Happening::Assigned(variable, new) };
    let gave_old = |what: &Happening| match what {
        Happening::Assigned(_, value) => value.is(old),
        Happening::Changed(change) => change.new.is(old),
        _ => false,
    };
    let back = if new.is_small() { None } else { assignments(history).rev().position(gave_old) };
    let changed =
        |back, difference| Happening::Changed(Box::new(Change { variable, back, difference, new: new.identity() }));
    match (back, difference::appended(old, &new)) {
        (Some(back), Some(added)) => changed(back, Difference::Appended(added)),
        (None, Some(added)) => Happening::Appended(variable, added),
        (Some(back), None) if let Some(difference) = Difference::between(old, &new) => changed(back, difference),
        _ => Happening::Assigned(variable, new),
    }
}

/// A turn's entries from the index `first` on, with each [`Happening::Changed`] as `Assigned` or `Appended`. Each comes
/// with the size of the value that had to be made for it.
pub fn made_whole(entries: Vec<Entry>, first: usize) -> impl Iterator<Item = Result<(Entry, usize), DecodeError>> {
    let mut replay = Replay { uses: Vec::new(), values: Vec::new() };
    for what in assignments(&entries) {
        if let Happening::Changed(change) = what
            && let Some(uses) = replay.uses.iter_mut().nth_back(change.back)
        {
            *uses += 1;
        }
        replay.uses.push(0);
    }
    entries.into_iter().enumerate().filter_map(move |(index, mut entry)| {
        match nesting::lifted(|| replay.pass(&mut entry.what, index >= first)) {
            Ok(made) => (index >= first).then_some(Ok((entry, made))),
            Err(cause) => Some(Err(DecodeError::Damaged(cause))),
        }
    })
}

/// It lets go of a value with the last change that needs it, which can then be made in place.
struct Replay {
    /// For each assignment, how many of those still to come refer to it.
    uses: Vec<u32>,
    values: Vec<Option<Value>>,
}

impl Replay {
    fn pass(&mut self, what: &mut Happening, is_shown: bool) -> Result<usize, String> {
        let (value, made) = match what {
            Happening::Assigned(_, value) => (value.clone(), 0),
            Happening::Changed(change) => {
                let old = self.take(change.back).ok_or("a change refers to no assignment")?;
                let new = change.difference.apply(old).map_err(|error| error.0)?;
                let mut made = 0;
                if let Difference::Appended(added) = &change.difference {
                    *what = Happening::Appended(change.variable, added.clone());
                } else if is_shown {
                    made = new.stored().1.len();
                    *what = Happening::Assigned(change.variable, new.bare());
                }
                (new, made)
            }
            _ => return Ok(0),
        };
        let is_needed = self.uses.get(self.values.len()).is_some_and(|uses| *uses > 0);
        self.values.push(is_needed.then_some(value));
        Ok(made)
    }

    fn take(&mut self, back: usize) -> Option<Value> {
        let at = self.values.len().checked_sub(back)?.checked_sub(1)?;
        self.uses[at] = self.uses[at].checked_sub(1)?;
        if self.uses[at] == 0 { self.values[at].take() } else { self.values[at].clone() }
    }
}
