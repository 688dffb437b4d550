//! JSON Schema's patterns are ECMAScript's. The validating library hands them almost unchanged to the `regex` crate,
//! to which several of their signs mean something else, so they are written again for that crate first.

use std::collections::HashMap;

use baton_xml::scan::{eat, next};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value as Json;

use super::walk::each_schema;

const PATTERN_PROPERTIES: &str = "patternProperties";
const SPACES: &str = r"\t-\r\x{FEFF}\p{Z}";

/// Each pattern as it was written, by its translation.
#[derive(Default)]
pub struct Patterns(HashMap<String, String>);

impl Patterns {
    pub fn written<'p>(&'p self, translated: &'p str) -> &'p str {
        self.0.get(translated).map_or(translated, String::as_str)
    }

    /// Replaces every pattern in a schema by its translation.
    pub fn translate_in(&mut self, schema: &mut Json) {
        each_schema(schema, &mut |keywords| {
            if let Some(Json::String(pattern)) = keywords.get_mut("pattern") {
                let written = std::mem::take(pattern);
                *pattern = translate(&written);
                self.0.insert(pattern.clone(), written);
            }
            if let Some(Json::String(reference)) = keywords.get_mut("$ref") {
                *reference = with_translated_steps(reference);
            }
            if let Some(Json::Object(named)) = keywords.get_mut(PATTERN_PROPERTIES) {
                // Two spellings of one pattern both apply, so an empty group keeps them apart.
                for (pattern, schema) in std::mem::take(named) {
                    let mut key = translate(&pattern);
                    while named.contains_key(&key) {
                        key.push_str("(?:)");
                    }
                    named.insert(key, schema);
                }
            }
        });
    }
}

/// A reference can lead through `patternProperties`, whose keys are translated.
fn with_translated_steps(reference: &str) -> String {
    let mut steps: Vec<String> = reference.split('/').map(str::to_owned).collect();
    for at in 1..steps.len() {
        if steps[at - 1] == PATTERN_PROPERTIES && reference.contains('#') {
            let written = percent_decode_str(&steps[at]).decode_utf8_lossy().replace("~1", "/").replace("~0", "~");
            let key = translate(&written).replace('~', "~0").replace('/', "~1");
            steps[at] = utf8_percent_encode(&key, NON_ALPHANUMERIC).to_string();
        }
    }
    steps.join("/")
}

enum Item {
    Char(char),
    /// In the `regex` crate's own words.
    Other(String),
}

impl Item {
    fn text(self) -> String {
        match self {
            Self::Char(c) if c.is_alphanumeric() => c.into(),
            Self::Char(c) => format!("\\x{{{:X}}}", u32::from(c)),
            Self::Other(text) => text,
        }
    }
}

/// What is wrong in a pattern stays wrong, for the library to report.
fn translate(pattern: &str) -> String {
    let (mut rest, mut out) = (pattern, String::new());
    let has_long_count = pattern.split(['{', ',', '}']).any(|part| part.parse::<u32>().is_ok_and(|count| count > 999));
    while let Some(c) = next(&mut rest) {
        let count = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        match c {
            // Leaving out U+2028 and U+2029 too makes it much larger, and a long count would then not compile.
            '.' if !pattern.contains("(?s") && has_long_count => out.push_str(r"[^\n\r]"),
            '.' if !pattern.contains("(?s") => out.push_str(r"[^\n\r\x{2028}\x{2029}]"),
            '{' if !(rest.starts_with(|c: char| c.is_ascii_digit()) && count.starts_with('}')) => out.push_str(r"\{"),
            '[' => out.push_str(&class(&mut rest)),
            '\\' if eat(&mut rest, "b") => out.push_str(r"(?-u:\b)"),
            '\\' if eat(&mut rest, "B") => out.push_str(r"(?-u:\B)"),
            '\\' => out.push_str(&escape(&mut rest).text()),
            _ => out.push(c),
        }
    }
    out
}

/// After a `[`. Within a class only `\`, `]` and a `-` between two characters are special.
fn class(rest: &mut &str) -> String {
    let is_negated = eat(rest, "^");
    if eat(rest, "]") {
        return format!(r"[{}\x00-\x{{10FFFF}}]", if is_negated { "" } else { "^" });
    }
    let mut class = String::from(if is_negated { "[^" } else { "[" });
    while let Some(first) = member(rest) {
        let is_range = !rest.starts_with("-]") && eat(rest, "-");
        match (first, is_range.then(|| member(rest)).flatten()) {
            (first @ Item::Char(_), Some(last @ Item::Char(_))) => {
                class.extend([first.text(), "-".into(), last.text()])
            }
            (first, Some(last)) => class.extend([first.text(), r"\-".into(), last.text()]),
            (only, None) => class.push_str(&only.text()),
        }
        if eat(rest, "]") {
            return class + "]";
        }
    }
    class
}

fn member(rest: &mut &str) -> Option<Item> {
    Some(match next(rest)? {
        '\\' if eat(rest, "b") => Item::Char('\u{8}'),
        '\\' => escape(rest),
        c => Item::Char(c),
    })
}

/// After a backslash.
fn escape(rest: &mut &str) -> Item {
    let Some(letter) = next(rest) else { return Item::Other("\\".to_owned()) };
    let set = |inside| Item::Other(format!("[{}{inside}]", if letter.is_uppercase() { "^" } else { "" }));
    let as_written = |rest: &mut &str| {
        let length = if rest.starts_with('{') { rest.find('}').map_or(0, |end| end + 1) } else { 0 };
        let (braced, after) = rest.split_at(length);
        *rest = after;
        Item::Other(format!("\\{letter}{braced}"))
    };
    match letter {
        'd' | 'D' => set("0-9"),
        'w' | 'W' => set("A-Za-z0-9_"),
        's' | 'S' => set(SPACES),
        't' | 'n' | 'v' | 'f' | 'r' => Item::Char(char::from(9 + "tnvfr".find(letter).unwrap_or(0) as u8)),
        '0' => Item::Char('\0'),
        'c' if rest.starts_with(|c: char| c.is_ascii_alphabetic()) => {
            Item::Char(char::from(next(rest).map_or(0, |c| c as u8 % 32)))
        }
        'x' | 'u' => coded(rest, letter).map_or_else(|| as_written(rest), Item::Char),
        _ if letter.is_ascii_alphanumeric() => as_written(rest),
        _ => Item::Char(letter),
    }
}

/// After `\x` or `\u`: `E9`, `00E9`, `{1F600}`, or the halves of a pair, `D83D\uDE00`.
fn coded(rest: &mut &str, letter: char) -> Option<char> {
    fn hex(text: &str, length: usize) -> Option<(u32, &str)> {
        let (digits, after) = text.strip_prefix('{').map_or(text.split_at_checked(length), |it| it.split_once('}'))?;
        Some((u32::from_str_radix(digits, 16).ok()?, after))
    }
    let (first, after) = hex(rest, if letter == 'x' { 2 } else { 4 })?;
    let (code, after) = match (first, after.strip_prefix("\\u").and_then(|low| hex(low, 4))) {
        (0xD800..0xDC00, Some((low @ 0xDC00..0xE000, after))) => {
            (0x10000 + ((first & 0x3FF) << 10) + (low & 0x3FF), after)
        }
        _ => (first, after),
    };
    char::from_u32(code).inspect(|_| *rest = after)
}
