//! XML Schema's regular expressions (Part 2, appendix F), for `xsd:pattern` and for XPath, which adds anchors, flags and
//! back-references. One parser reads both, and writes them again in the syntax of the `regex` crate.

mod backtrack;
mod cache;
mod search;
mod sets;
mod translate;

use self::{sets::Tables, translate::Parser};
use crate::{excerpt, nesting};
pub(crate) use cache::Paid;
pub(crate) use search::Regex;

/// For a schema's facet, as the text that the validating library is to be given. It adds the anchors.
pub(crate) fn for_facet(pattern: &str) -> Result<String, String> {
    let translate = |tables| Parser::new(pattern, None, tables).translate();
    let translated = translate(Tables::Current).or_else(|cause| refuse(pattern, &cause))?;
    let smaller =
        translate(Tables::Validator).ok().filter(|smaller| *smaller != translated && is_too_large(&translated));
    Ok(format!("(?:{})", smaller.unwrap_or(translated)))
}

/// For a facet that repeats one class more often than can be compiled, such as `\w{1,500}`: two small patterns that
/// together say the same, one for the characters and one for their number.
pub(crate) fn split_facet(pattern: &str) -> Option<(String, String)> {
    let (class, count) = Parser::new(pattern, None, Tables::Current).counted_class()?;
    // Each has the other's half too, with no effect, so that an error can be traced to the pattern as written.
    is_too_large(&format!("{class}{count}"))
        .then(|| (format!("(?:{class}*(?:){count})"), format!("(?:{class}{{0}}(?s:.){count})")))
}

fn is_too_large(translated: &str) -> bool {
    matches!(regex::Regex::new(translated), Err(regex::Error::CompiledTooBig(_)))
}

/// A definition that is already deployed has to load, so its pattern is left for the `regex` crate to read.
fn refuse(pattern: &str, cause: &str) -> Result<String, String> {
    if nesting::is_lifted() { Ok(pattern.to_owned()) } else { Err(refusal(pattern, cause)) }
}

fn refusal(pattern: &str, cause: &str) -> String {
    format!("the regular expression `{}` is refused: {cause}", excerpt(pattern))
}
