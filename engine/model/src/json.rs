//! Making and reading the JSON values of jaq, in which Baton holds all JSON.

use jaq_json::{Num, Val};

/// An object with fixed keys.
pub fn object(entries: impl IntoIterator<Item = (&'static str, Val)>) -> Val {
    Val::obj(entries.into_iter().map(|(key, value)| (Val::utf8_str(key), value)).collect())
}

pub fn string(text: impl ToString) -> Val {
    Val::utf8_str(text.to_string())
}

/// A string as it is, and anything else as JSON.
pub fn text(json: &Val) -> String {
    match json {
        Val::TStr(bytes) | Val::BStr(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        other => other.to_string(),
    }
}

/// At most the length of a value as JSON.
pub fn size(json: &Val) -> usize {
    match json {
        Val::TStr(text) | Val::BStr(text) => text.len() + 2,
        Val::Num(Num::Dec(digits)) => digits.len(),
        Val::Num(Num::BigInt(number)) => number.bits() as usize / 4,
        Val::Arr(items) => 1 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Val::Obj(entries) => 1 + entries.iter().map(|(key, item)| size(key) + size(item) + 2).sum::<usize>(),
        _ => 1,
    }
}
