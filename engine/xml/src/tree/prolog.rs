//! Checks the XML declaration and the DOCTYPE. A DOCTYPE is never fetched or applied, so one that would change
//! the document's content is refused.

use super::parse::{Attributes, ParseFailure, fail};
use crate::{
    excerpt,
    name::{is_name_char, is_space, trim},
};

/// Checks the text between `<?xml` and `?>`, which starts at `offset`.
pub(super) fn check_declaration(text: &str, offset: usize) -> Result<(), ParseFailure> {
    let mut expected = ["version", "encoding", "standalone"].into_iter();
    let mut has_version = false;
    for attribute in (Attributes { rest: text, end: offset + text.len() }) {
        let attribute = attribute?;
        let (name, value) = (attribute.name, attribute.value);
        let valid = match expected.find(|&expected| expected == name) {
            Some("version") => {
                has_version = true;
                value.strip_prefix("1.").is_some_and(|minor| minor.bytes().all(|b| b.is_ascii_digit()))
            }
            Some("encoding") => value.starts_with(|c: char| c.is_ascii_alphabetic()) && value.chars().all(is_name_char),
            Some(_) => matches!(value, "yes" | "no"),
            None => false,
        };
        if !valid {
            let (name, value) = (excerpt(name), excerpt(value));
            return fail(attribute.offset, format!("{name}=\"{value}\" is not valid here in the XML declaration"));
        }
    }
    if has_version { Ok(()) } else { fail(offset, "the XML declaration needs version=\"1.0\"") }
}

/// Checks a whole `<!DOCTYPE ...>`, which starts at `offset`.
pub(super) fn check_doctype(text: &str, offset: usize) -> Result<(), ParseFailure> {
    let malformed = || fail(offset, "the DOCTYPE is malformed; correct it or remove it");
    let Some(body) = text.strip_prefix("<!DOCTYPE").and_then(|body| body.strip_suffix('>')) else { return malformed() };
    let Some(mut rest) = skip_name_and_identifier(body) else { return malformed() };
    if rest.is_empty() {
        return Ok(());
    }
    let Some(subset) = rest.strip_prefix('[') else { return malformed() };
    rest = subset;
    loop {
        rest = rest.trim_start_matches(is_space);
        let at = offset + text.len() - 1 - rest.len();
        if trim(rest) == "]" {
            return Ok(());
        }
        if rest.starts_with("<!ENTITY") || rest.starts_with('%') {
            return fail(at, entity_refusal(rest));
        }
        let closer = match rest.split(is_space).next() {
            _ if rest.starts_with("<!--") => "-->",
            _ if rest.starts_with("<?") => "?>",
            Some("<!ELEMENT" | "<!ATTLIST" | "<!NOTATION") => ">",
            _ => return malformed(),
        };
        let Some((markup, after)) = rest.split_once(closer) else { return malformed() };
        if markup.starts_with("<!ATTLIST") && markup.contains(['"', '\'']) {
            return fail(at, "attribute defaults in a DOCTYPE are not supported; write the attributes on the elements");
        }
        rest = after;
    }
}

fn entity_refusal(declaration: &str) -> String {
    let mut words = declaration.split(|c| !is_name_char(c)).filter(|word| !matches!(*word, "" | "ENTITY"));
    let name = excerpt(words.next().unwrap_or_default());
    match words.next() {
        Some("SYSTEM" | "PUBLIC") => format!("the external entity `{name}` is refused; write its content in place"),
        _ => format!("the entity `{name}` is refused, as entity expansion is not supported; write its text in place"),
    }
}

fn skip_name_and_identifier(body: &str) -> Option<&str> {
    let name = body.strip_prefix(is_space)?.trim_start_matches(is_space);
    let after = name.trim_start_matches(|c| is_name_char(c) || c == ':');
    name.strip_prefix(crate::name::is_name_start)?;
    let rest = after.trim_start_matches(is_space);
    let rest = match (rest.strip_prefix("SYSTEM"), rest.strip_prefix("PUBLIC")) {
        (Some(rest), _) => skip_literal(rest)?,
        (_, Some(rest)) => skip_literal(skip_literal(rest)?)?,
        _ => rest,
    };
    Some(rest.trim_start_matches(is_space))
}

fn skip_literal(text: &str) -> Option<&str> {
    let text = text.strip_prefix(is_space)?.trim_start_matches(is_space);
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    Some(text[1..].split_once(quote)?.1)
}
