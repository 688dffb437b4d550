//! Calls to a named endpoint, as far as a definition can judge them: the name, and a path that stays under the base URL.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::excerpt;

const MAX_NAME_BYTES: usize = 100;
/// Each proxy on the way may decode a path once more.
const DECODINGS: usize = 3;

pub fn name(text: &str) -> Result<Arc<str>, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&text.len()) {
        return Ok(text.into());
    }
    Err(format!(
        "expected an endpoint's name, of up to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`, found `{}`",
        excerpt(&text)
    ))
}

/// What goes after the base URL: nothing, or text that starts with `/` or `?`.
///
/// Servers differ in what they take for a step up, so it refuses all that any would: `..` between either kind of slash,
/// percent-encoded or not, and with parameters after it.
pub fn path(text: &str) -> Result<String, String> {
    let text = text.trim();
    let refuse =
        |found: &str| Err(format!("expected a path under the endpoint's URL, found {found}: `{}`", excerpt(&text)));
    let mut path = text.split(['?', '#']).next().unwrap_or_default().to_owned();
    if path.starts_with("//") || path.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/')) {
        return refuse("a URL");
    }
    if text.contains(char::is_control) {
        return refuse("a control character");
    }
    for _ in 0..DECODINGS {
        path = percent_decode_str(&path).decode_utf8_lossy().into_owned();
    }
    if path.split(['/', '\\']).any(|segment| segment.split([';', '?', '#', '\0']).next().map(str::trim) == Some("..")) {
        return refuse("`..`");
    }
    Ok(if text.is_empty() || text.starts_with(['/', '?']) { text.to_owned() } else { format!("/{text}") })
}

#[cfg(test)]
mod tests {
    use super::path;

    #[test]
    fn a_path_gets_its_slash_and_keeps_its_query() {
        for (text, full) in [("", ""), ("a/b", "/a/b"), ("/a..b/", "/a..b/"), ("?up=../x://y", "?up=../x://y")] {
            assert_eq!(path(text).as_deref(), Ok(full));
        }
    }

    #[test]
    fn no_spelling_of_a_step_up_passes() {
        for text in
            ["..", "/a/../b", "a\\..\\b", "%2e%2E/b", "..%2Fb", "%252e%252e", "/..;x/b", ".\t./b", "//host", "a://b"]
        {
            assert!(path(text).is_err(), "{text}");
        }
    }
}
