//! Taking from the front of a text, for small parsers.

pub fn next(rest: &mut &str) -> Option<char> {
    rest.chars().next().inspect(|c| *rest = &rest[c.len_utf8()..])
}

/// Takes `start` if the text begins with it.
pub fn eat(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start).inspect(|after| *rest = after).is_some()
}
