//! The types that the JSON of a map or a stream does not show, as the `types` parameter of its content type.
//!
//! `count:short,price:float` gives entries their types by name, and `0:short,1:float` by position. Parentheses reach
//! inside, as in `line:(count:short)`. Names are percent-encoded.

use std::{collections::BTreeMap, fmt::Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Entry, MAX_DEPTH, Type};
use crate::excerpt;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

#[derive(Clone, Debug, PartialEq)]
pub enum Types {
    One(Type),
    /// By name, or by position from 0.
    Each(BTreeMap<String, Types>),
}

impl Default for Types {
    fn default() -> Self {
        Self::Each(BTreeMap::new())
    }
}

impl Types {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut rest = text;
        let types = list(&mut rest, MAX_DEPTH)?;
        if rest.is_empty() { Ok(types) } else { Err(misplaced(rest)) }
    }

    pub(crate) fn overridden_by(self, other: &Self) -> Self {
        let (Self::Each(mut own), Self::Each(others)) = (self, other) else { return other.clone() };
        for (name, other) in others {
            let merged = own.remove(name).unwrap_or_default().overridden_by(other);
            own.insert(name.clone(), merged);
        }
        Self::Each(own)
    }

    pub fn of(&self, name: &str) -> Option<&Self> {
        match self {
            Self::One(_) => None,
            Self::Each(types) => types.get(name),
        }
    }
}

fn list(rest: &mut &str, levels: usize) -> Result<Types, String> {
    let mut types = BTreeMap::new();
    while !rest.trim_start().is_empty() && !rest.trim_start().starts_with(')') {
        let (name, after) =
            rest.split_once(':').filter(|(name, _)| !name.contains(',')).ok_or_else(|| misplaced(rest))?;
        let inner = match after.trim_start().strip_prefix('(') {
            Some(_) if levels == 0 => return Err(format!("expected at most {MAX_DEPTH} levels of parentheses")),
            Some(inside) => {
                *rest = inside;
                let inner = list(rest, levels - 1)?;
                *rest = rest.strip_prefix(')').ok_or("expected a closing parenthesis")?.trim_start();
                inner
            }
            None => {
                let (word, following) = after.split_at(after.find([',', ')']).unwrap_or(after.len()));
                *rest = following;
                Types::One(Type::named(word.trim())?)
            }
        };
        types.insert(percent_decode_str(name.trim()).decode_utf8_lossy().into_owned(), inner);
        *rest = rest.strip_prefix(',').unwrap_or(rest);
    }
    *rest = rest.trim_start();
    Ok(Types::Each(types))
}

fn misplaced(rest: &str) -> String {
    format!("expected names with types, such as `count:short,price:float`, found `{}`", excerpt(&rest.trim()))
}

/// `None` if JSON shows them all.
pub fn list_of(entry: &Entry) -> Option<String> {
    let mut listed = String::new();
    write_inside(entry, &mut listed);
    listed.pop().map(|_| listed)
}

/// Each is followed by a comma.
fn write_inside(entry: &Entry, out: &mut String) {
    match entry {
        Entry::List(items) => items.iter().enumerate().for_each(|(index, item)| write_one(index, item, out)),
        Entry::Map(entries) => {
            entries.iter().for_each(|(name, entry)| write_one(utf8_percent_encode(name, ENCODED), entry, out));
        }
        _ => {}
    }
}

fn write_one(name: impl std::fmt::Display, entry: &Entry, out: &mut String) {
    // Writing to memory cannot fail.
    if let Some(hidden) = entry.hidden_type() {
        _ = write!(out, "{name}:{hidden},");
    } else if matches!(entry, Entry::List(_) | Entry::Map(_)) {
        let start = out.len();
        _ = write!(out, "{name}:(");
        write_inside(entry, out);
        if out.pop() == Some(',') { out.push_str("),") } else { out.truncate(start) }
    }
}
