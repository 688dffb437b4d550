//! Translates a regular expression from jq's dialect, which is Perl's, to that of Rust's libraries.

use baton_xml::scan::{eat, next};

/// What is known of the text to be searched, and how the pattern is to be read.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Setting {
    pub ascii: bool,
    /// Only then is `$` more than the end of the text, and needs a look-ahead.
    pub ends_with_newline: bool,
    /// The longest match is wanted, so no quantifier is lazy.
    pub longest: bool,
}

pub struct Translation {
    pub pattern: String,
    /// It has a quantifier such as `++`, which only a backtracking engine reads as jq does.
    pub possessive: bool,
}

const POSIX_CLASSES: [(&str, &str); 10] = [
    ("alpha", r"\p{Alphabetic}"),
    ("alnum", r"\p{Alphabetic}\d"),
    ("upper", r"\p{Uppercase}"),
    ("lower", r"\p{Lowercase}"),
    ("digit", r"\d"),
    ("space", r"\s"),
    ("word", r"\w"),
    ("punct", r"\p{P}[:punct:]"),
    ("graph", r"[^\s\p{Cc}\p{Cn}]"),
    ("print", r"[^\p{Cc}\p{Cn}]"),
];

pub fn translate(source: &str, setting: Setting) -> Translation {
    let (mut pattern, mut possessive, mut after_quantifier) = (String::new(), false, false);
    let mut rest = source;
    while let Some(character) = next(&mut rest) {
        if after_quantifier && character == '?' && setting.longest {
            continue;
        }
        possessive |= after_quantifier && character == '+';
        after_quantifier = matches!(character, '*' | '+' | '?');
        match character {
            '\\' if eat(&mut rest, "Q") => {
                let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
                quoted.chars().for_each(|character| literal(character, &mut pattern));
                rest = after;
            }
            '\\' if eat(&mut rest, "Z") => pattern += if setting.ends_with_newline { r"(?=\n?\z)" } else { r"\z" },
            '\\' if rest.starts_with(['p', 'P']) => {
                // Ignoring case does not widen a property that stands alone.
                pattern += "(?-i:";
                escape(&mut rest, &mut pattern);
                pattern.push(')');
            }
            '\\' => _ = escape(&mut rest, &mut pattern),
            '$' if setting.ends_with_newline => pattern += r"(?:$|(?=\n\z))",
            '[' => class(&mut rest, &mut pattern, setting),
            '{' if is_count(rest) => {
                pattern.push('{');
                through('}', &mut rest, &mut pattern);
                after_quantifier = true;
            }
            '{' | '}' => literal(character, &mut pattern),
            _ => pattern.push(character),
        }
    }
    Translation { pattern, possessive }
}

/// Copies what follows a backslash, and says whether it stands for several characters.
fn escape(rest: &mut &str, pattern: &mut String) -> bool {
    let character = next(rest);
    match character {
        Some('e') => literal('\x1B', pattern),
        Some(letter) if letter.is_ascii_alphanumeric() => {
            pattern.extend(['\\', letter]);
            if matches!(letter, 'p' | 'P' | 'x') && rest.starts_with('{') {
                through('}', rest, pattern);
            } else if matches!(letter, 'p' | 'P') {
                pattern.extend(next(rest));
            }
        }
        Some(other) => literal(other, pattern),
        None => pattern.push('\\'),
    }
    character.is_some_and(|letter| "dDsSwWpP".contains(letter))
}

/// Classes do not nest and have no operators, and a `-` that cannot make a range is itself.
fn class(rest: &mut &str, pattern: &mut String, setting: Setting) {
    *pattern += if eat(rest, "^") { "[^" } else { "[" };
    let (start, mut can_start_range, mut in_range) = (pattern.len(), false, false);
    while let Some(character) = next(rest) {
        let ends_range = std::mem::take(&mut in_range);
        let before_several = ["]", "[:", r"\d", r"\s", r"\w", r"\p"].iter().any(|next| rest.starts_with(next));
        let mut is_several = false;
        match character {
            ']' if pattern.len() > start => return pattern.push(']'),
            '-' if can_start_range && !before_several => {
                pattern.push('-');
                in_range = true;
            }
            '\\' if eat(rest, "b") => literal('\x08', pattern),
            '\\' => is_several = escape(rest, pattern),
            '[' if let Some(name) = posix_name(rest) => {
                *rest = &rest[name.len() + 3..];
                match POSIX_CLASSES.iter().find(|(known, _)| !setting.ascii && *known == name.trim_start_matches('^')) {
                    Some((_, class)) => pattern.extend([if name.starts_with('^') { "[^" } else { "[" }, class, "]"]),
                    None => pattern.extend(["[:", name, ":]"]),
                }
                is_several = true;
            }
            _ => literal(character, pattern),
        }
        can_start_range = !(is_several || in_range || ends_range);
    }
}

/// The name in `:alpha:]`.
fn posix_name(rest: &str) -> Option<&str> {
    let inner = rest.strip_prefix(':')?;
    let after = inner.trim_start_matches(|c: char| c == '^' || c.is_ascii_lowercase());
    after.starts_with(":]").then(|| &inner[..inner.len() - after.len()])
}

/// Whether what follows a `{` is `3}`, `3,}` or `3,5}`.
fn is_count(rest: &str) -> bool {
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let after_both = after.strip_prefix(',').unwrap_or(after).trim_start_matches(|c: char| c.is_ascii_digit());
    after.len() < rest.len() && after_both.starts_with('}')
}

fn literal(character: char, pattern: &mut String) {
    if character.is_ascii() && !character.is_ascii_alphanumeric() {
        *pattern += &format!(r"\x{:02X}", u32::from(character));
    } else {
        pattern.push(character);
    }
}

fn through(end: char, rest: &mut &str, pattern: &mut String) {
    let (taken, after) = rest.split_at(rest.find(end).map_or(rest.len(), |at| at + 1));
    *pattern += taken;
    *rest = after;
}

/// Whether a `$` that matches before a final newline finds what a second search, without that newline, would.
pub fn has_only_plain_ends(pattern: &str) -> bool {
    let is_plain = |(at, _): (usize, &str)| {
        let after = pattern[at + 1..].trim_start_matches(')');
        let is_lazy = ["*?", "+?", "??", "}?"].iter().any(|lazy| pattern[..at].trim_end_matches(')').ends_with(lazy));
        pattern[..at].ends_with('\\') || (!is_lazy && (after.is_empty() || after.starts_with('|')))
    };
    pattern.contains('$') && !pattern.contains(r"\z") && pattern.match_indices('$').all(is_plain)
}

/// Whether a match, or a look around one, can be longer than the pattern's [`size`].
pub fn is_unbounded(pattern: &str) -> bool {
    pattern.contains(['*', '+']) || pattern.contains(",}")
}

/// About the size of a pattern with its counted repetitions written out.
pub fn size(pattern: &str) -> usize {
    let (mut size, mut factor) = (pattern.len(), 1usize);
    for (brace, _) in pattern.match_indices('{') {
        let bounds = pattern[brace + 1..].split(|c: char| !c.is_ascii_digit() && !", ".contains(c)).next();
        let count = bounds.unwrap_or_default().split(',').filter_map(|bound| bound.trim().parse().ok()).max();
        let count = count.unwrap_or(1).max(1);
        match pattern[..brace].ends_with([')', '}']) {
            true => factor = factor.saturating_mul(count),
            false => size = size.saturating_add(count),
        }
    }
    size.saturating_mul(factor)
}
