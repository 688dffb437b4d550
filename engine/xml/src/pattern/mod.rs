//! XML Schema's regular expressions (Part 2, appendix F), for `xsd:pattern` and for XPath, which adds anchors and flags.
//!
//! A pattern is parsed by that grammar and written again for the `regex` crate, which never backtracks and so has no
//! back-references. Nothing of the written text is passed through, so no sign can mean there what it does not here.
//! What the grammar forbids but can mean only one thing, such as `\/`, `[\w-.]` or `(?:`, is taken to mean that.

mod sets;

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

use self::sets::Tables;
use crate::{excerpt, is_space, nesting, scan};

/// Of classes that are subtracted from each other.
const MAX_SUBTRACTIONS: usize = 32;

/// For XPath's functions, with their flags.
pub(crate) fn for_search(pattern: &str, flags: &str) -> Result<Regex, String> {
    if let Some(flag) = flags.chars().find(|&flag| !"smix".contains(flag)) {
        return Err(format!("`{flag}` is not a flag of regular expressions; use s, m, i or x"));
    }
    let parser = Parser { rest: pattern, search_flags: Some(flags), tables: Tables::Current, classes: 0 };
    let compiled = RegexBuilder::new(&parser.translate().or_else(|cause| refuse(pattern, &cause))?)
        .multi_line(flags.contains('m'))
        .case_insensitive(flags.contains('i'))
        .build();
    compiled.map_err(|error| refusal(pattern, error.to_string().rsplit("error: ").next().unwrap_or_default()))
}

/// For a schema's facet, as the text that the validating library is to be given. It adds the anchors.
pub(crate) fn for_facet(pattern: &str) -> Result<String, String> {
    let translate = |tables| Parser { rest: pattern, search_flags: None, tables, classes: 0 }.translate();
    let translated = translate(Tables::Current).or_else(|cause| refuse(pattern, &cause))?;
    let smaller =
        translate(Tables::Validator).ok().filter(|smaller| *smaller != translated && is_too_large(&translated));
    Ok(format!("(?:{})", smaller.unwrap_or(translated)))
}

/// For a facet that repeats one class more often than can be compiled, such as `\w{1,500}`: two small patterns that
/// together say the same, one for the characters and one for their number.
pub(crate) fn split_facet(pattern: &str) -> Option<(String, String)> {
    let mut parser = Parser { rest: pattern, search_flags: None, tables: Tables::Current, classes: 0 };
    let class = match parser.next()? {
        '[' => parser.class().ok()?,
        '\\' if let Ok(Item::Set(set)) = parser.escape() => set,
        _ => return None,
    };
    let count = parser.eat("{").then(|| parser.quantity().ok())??;
    // Each has the other's half too, with no effect, so that an error can be traced to the pattern as written.
    (parser.rest.is_empty() && is_too_large(&format!("{class}{count}")))
        .then(|| (format!("(?:{class}*(?:){count})"), format!("(?:{class}{{0}}(?s:.){count})")))
}

fn is_too_large(translated: &str) -> bool {
    matches!(Regex::new(translated), Err(regex::Error::CompiledTooBig(_)))
}

/// A definition that is already deployed has to load, so its pattern is left for the `regex` crate to read.
fn refuse(pattern: &str, cause: &str) -> Result<String, String> {
    if nesting::is_lifted() { Ok(pattern.to_owned()) } else { Err(refusal(pattern, cause)) }
}

fn refusal(pattern: &str, cause: &str) -> String {
    format!("the regular expression `{}` is refused: {cause}", excerpt(pattern))
}

struct Parser<'p> {
    rest: &'p str,
    /// Absent in a schema, where `^` and `$` are characters like any other.
    search_flags: Option<&'p str>,
    tables: Tables,
    /// How many are open.
    classes: usize,
}

enum Item {
    Char(char),
    /// A class in brackets.
    Set(String),
}

impl Parser<'_> {
    fn has_flag(&self, flag: char) -> bool {
        self.search_flags.is_some_and(|flags| flags.contains(flag))
    }

    fn next(&mut self) -> Option<char> {
        if self.classes == 0 && self.has_flag('x') {
            self.rest = self.rest.trim_start_matches(is_space);
        }
        scan::next(&mut self.rest)
    }

    fn eat(&mut self, start: &str) -> bool {
        scan::eat(&mut self.rest, start)
    }

    fn translate(mut self) -> Result<String, String> {
        let (mut out, mut groups, mut after_atom) = (String::new(), 0_usize, false);
        while let Some(c) = self.next() {
            let is_quantifier = matches!(c, '?' | '*' | '+') || (c == '{' && after_atom);
            match c {
                _ if is_quantifier && !after_atom => {
                    return Err(format!("`{c}` has nothing to repeat; for the character, write `\\{c}`"));
                }
                '{' if is_quantifier => out.push_str(&self.quantity()?),
                '(' if self.eat("?:") => out.push_str("(?:"),
                '(' if self.eat("?") => return Err("XML Schema has no look-around, and no flags in `(?`".to_owned()),
                ')' if groups == 0 => return Err("a `)` closes no group; for the character, write `\\)`".to_owned()),
                '?' | '*' | '+' | '(' | ')' | '|' => out.push(c),
                '^' | '$' if self.search_flags.is_some() => out.push(c),
                '.' => out.push_str(if self.has_flag('s') { "(?s:.)" } else { r"[^\n\r]" }),
                '[' => out.push_str(&self.class()?),
                '\\' => match self.escape()? {
                    Item::Char(c) => push_char(&mut out, c),
                    // The flag `i` does not make `\p{Lu}` match small letters.
                    Item::Set(set) => out.extend(["(?-i:", &set, ")"]),
                },
                _ => push_char(&mut out, c),
            }
            if is_quantifier && self.eat("?") {
                out.push('?');
            }
            groups = groups + usize::from(c == '(') - usize::from(c == ')');
            after_atom = !is_quantifier && !matches!(c, '(' | '|');
        }
        if groups > 0 { Err("a `(` is never closed".to_owned()) } else { Ok(out) }
    }

    /// Up to the next `}`, which is passed over.
    fn braced(&mut self) -> Option<String> {
        let mut inside = String::new();
        loop {
            match self.next()? {
                '}' => return Some(inside),
                c => inside.push(c),
            }
        }
    }

    fn quantity(&mut self) -> Result<String, String> {
        let count = |digits: &str| digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+'));
        let is_valid = |inside: &String| match inside.split_once(',') {
            None => count(inside).is_some(),
            Some((least, "")) => count(least).is_some(),
            Some((least, most)) => count(least).zip(count(most)).is_some_and(|(least, most)| least <= most),
        };
        let inside = self.braced().filter(is_valid);
        Ok(format!("{{{}}}", inside.ok_or("write a count as {2}, {2,} or {2,5}, and the character as `\\{`")?))
    }

    /// After a backslash.
    fn escape(&mut self) -> Result<Item, String> {
        let letter = self.next().ok_or("it ends in a backslash")?;
        let set = match letter {
            'n' => return Ok(Item::Char('\n')),
            'r' => return Ok(Item::Char('\r')),
            't' => return Ok(Item::Char('\t')),
            '1'..='9' => return Err("backreferences are not supported".to_owned()),
            _ if letter.is_ascii_punctuation() || letter == ' ' => return Ok(Item::Char(letter)),
            'p' | 'P' => {
                let name = if self.eat("{") { self.braced() } else { None };
                let name = name.ok_or("write a category as \\p{Lu}, and a block as \\p{IsBasicLatin}")?;
                let unknown = || format!("`{}` is no category such as Lu, or block such as IsGreek", excerpt(&name));
                self.tables.property(&name).ok_or_else(unknown)?
            }
            _ => self.tables.escape(letter.to_ascii_lowercase()).ok_or_else(|| {
                format!("XML Schema has no `\\{letter}`; write a character as itself, or as a reference such as &#xE9;")
            })?,
        };
        Ok(Item::Set(format!("[{}{set}]", if letter.is_ascii_uppercase() { "^" } else { "" })))
    }

    /// After a `[`.
    fn class(&mut self) -> Result<String, String> {
        self.classes += 1;
        if self.classes > MAX_SUBTRACTIONS {
            return Err(format!("it subtracts classes more than {MAX_SUBTRACTIONS} deep"));
        }
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        self.member(&mut class)?;
        while !self.rest.starts_with(']') && !self.rest.starts_with("-[") {
            self.member(&mut class)?;
        }
        class.push(']');
        if self.eat("-[") {
            class = format!("[{class}--{}]", self.class()?);
        }
        self.classes -= 1;
        if self.eat("]") { Ok(class) } else { Err("a subtraction must come last in its class".to_owned()) }
    }

    /// A character, a range or an escape within a class.
    fn member(&mut self, class: &mut String) -> Result<(), String> {
        let first = match self.item()? {
            Item::Char(first) => first,
            Item::Set(set) => {
                class.push_str(&set);
                return Ok(());
            }
        };
        push_char(class, first);
        if !["-]", "-[", "--["].iter().any(|end| self.rest.starts_with(end)) && self.eat("-") {
            class.push('-');
            match self.item()? {
                Item::Char(last) if last >= first => push_char(class, last),
                _ => return Err(format!("the range from `{first}` must end in a later character; write `\\-`")),
            }
        }
        Ok(())
    }

    fn item(&mut self) -> Result<Item, String> {
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(),
            bracket @ ('[' | ']') => Err(format!("within a class, write `{bracket}` as `\\{bracket}`")),
            c => Ok(Item::Char(c)),
        }
    }
}

fn push_char(out: &mut String, c: char) {
    if c.is_alphanumeric() { out.push(c) } else { _ = write!(out, "\\x{{{:X}}}", u32::from(c)) }
}
