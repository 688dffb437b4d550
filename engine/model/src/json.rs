//! Making and reading the JSON values of jaq, in which Baton holds all JSON.

use jaq_json::Val;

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
