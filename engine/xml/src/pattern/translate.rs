//! Parses a pattern by XML Schema's grammar, and writes it again for the `regex` crate.
//!
//! Nothing of the written text is passed through, so no sign can mean there what it does not here. What the grammar
//! forbids but can mean only one thing, such as `\/`, `[\w-.]` or `(?:`, is taken to mean that.

use std::{fmt::Write, ops::RangeInclusive};

use super::sets::Tables;
use crate::{excerpt, is_space, scan};

/// Of classes that are subtracted from each other.
const MAX_SUBTRACTIONS: usize = 32;
/// Of groups. The `regex` crate takes no more.
const MAX_DEPTH: usize = 250;
/// Of a set such as `\w`, which has hundreds of ranges.
const SET_WORK: usize = 3_000;

pub(super) struct Parser<'p> {
    rest: &'p str,
    /// Absent in a schema, where `^` and `$` are characters like any other.
    search_flags: Option<&'p str>,
    tables: Tables,
    /// How many are open.
    classes: usize,
    pub groups: Groups,
    /// What it will cost to work out its classes. To ignore case, every character in them is looked at.
    pub work: usize,
}

/// A back-reference is written as a group of its own, so the translation numbers its groups differently.
#[derive(Default)]
pub(super) struct Groups {
    /// For each group as written, its number in the translation.
    pub numbers: Vec<usize>,
    /// The group that stands for a back-reference, and the group that it refers to.
    pub references: Vec<(usize, usize)>,
    /// Those that are not yet closed, by their numbers as written. `(?:` has none.
    open: Vec<Option<usize>>,
}

impl Groups {
    fn next_number(&self) -> usize {
        1 + self.numbers.len() + self.references.len()
    }
}

enum Item {
    Char(char),
    /// A class in brackets.
    Set(String),
}

impl<'p> Parser<'p> {
    pub fn new(pattern: &'p str, search_flags: Option<&'p str>, tables: Tables) -> Self {
        Self { rest: pattern, search_flags, tables, classes: 0, groups: Groups::default(), work: 0 }
    }

    /// The class and the count, if the pattern is no more than those.
    pub fn counted_class(mut self) -> Option<(String, String)> {
        let class = match self.next()? {
            '[' => self.class().ok()?,
            '\\' if let Ok(Item::Set(set)) = self.escape() => set,
            _ => return None,
        };
        let count = self.eat("{").then(|| self.quantity().ok())??;
        self.rest.is_empty().then_some((class, count))
    }

    fn has_flag(&self, flag: char) -> bool {
        self.search_flags.is_some_and(|flags| flags.contains(flag))
    }

    fn skip_space(&mut self) {
        if self.classes == 0 && self.has_flag('x') {
            self.rest = self.rest.trim_start_matches(is_space);
        }
    }

    fn next(&mut self) -> Option<char> {
        self.skip_space();
        scan::next(&mut self.rest)
    }

    fn eat(&mut self, start: &str) -> bool {
        self.skip_space();
        scan::eat(&mut self.rest, start)
    }

    /// Takes a further digit of the number that starts as `number`, if the result is allowed.
    fn digit(&mut self, number: usize, allowed: RangeInclusive<usize>) -> Option<usize> {
        self.skip_space();
        let longer = number * 10 + self.rest.chars().next()?.to_digit(10)? as usize;
        allowed.contains(&longer).then(|| self.next().map(|_| longer))?
    }

    /// After its first digit. It is written as a group that matches only the empty string, but might match more for
    /// all that the `regex` crate knows, so that a repetition of it is kept.
    fn reference(&mut self, mut group: usize) -> Result<&'static str, String> {
        while let Some(longer) = self.digit(group, 1..=self.groups.numbers.len()) {
            group = longer;
        }
        let closed = self.groups.numbers.get(group - 1).filter(|_| !self.groups.open.contains(&Some(group)));
        let referred = *closed.ok_or_else(|| format!("`\\{group}` must come after the end of group {group}"))?;
        self.groups.references.push((self.groups.next_number(), referred));
        Ok(r"((?-u:\xFF)?)")
    }

    fn open(&mut self) -> Result<&'static str, String> {
        if self.groups.open.len() == MAX_DEPTH {
            return Err(format!("it nests groups more than {MAX_DEPTH} deep"));
        }
        if self.eat("?:") {
            self.groups.open.push(None);
            return Ok("(?:");
        }
        if self.eat("?") {
            return Err("XML Schema has no look-around, and no flags in `(?`".to_owned());
        }
        self.groups.numbers.push(self.groups.next_number());
        self.groups.open.push(Some(self.groups.numbers.len()));
        Ok("(")
    }

    pub fn translate(&mut self) -> Result<String, String> {
        let (mut out, mut after_atom) = (String::new(), false);
        while let Some(c) = self.next() {
            let is_quantifier = matches!(c, '?' | '*' | '+') || (c == '{' && after_atom);
            match c {
                _ if is_quantifier && !after_atom => {
                    return Err(format!("`{c}` has nothing to repeat; for the character, write `\\{c}`"));
                }
                '{' if is_quantifier => out.push_str(&self.quantity()?),
                '(' => out.push_str(self.open()?),
                ')' if self.groups.open.pop().is_none() => {
                    return Err("a `)` closes no group; for the character, write `\\)`".to_owned());
                }
                '?' | '*' | '+' | ')' | '|' => out.push(c),
                '\\' if self.search_flags.is_some()
                    && let Some(group) = self.digit(0, 1..=9) =>
                {
                    out.push_str(self.reference(group)?);
                }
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
            after_atom = !is_quantifier && !matches!(c, '(' | '|');
        }
        if self.groups.open.is_empty() { Ok(out) } else { Err("a `(` is never closed".to_owned()) }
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
            '1'..='9' => return Err("a back-reference is allowed only in XPath, and not in a class".to_owned()),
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
        self.work += if self.classes > 0 && self.has_flag('i') { 10 * SET_WORK } else { SET_WORK };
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
        self.work += usize::from(self.has_flag('i') && class.contains("--")) * char::MAX as usize / 4;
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
                Item::Char(last) if last >= first => {
                    self.work += usize::from(self.has_flag('i')) * (last as usize - first as usize) / 4;
                    push_char(class, last);
                }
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
