//! Reads the words, symbols and literals of an expression. The parser asks for what the grammar allows next, which
//! settles whether `div` or `*` is an operator.

use std::borrow::Cow;

use super::Dialect;
use super::error::StaticError;
use crate::atomic::{Atomic, Type};
use crate::name::{is_name_char, is_name_start, is_space, is_xml_char};
use crate::{excerpt, nesting};

pub(crate) type Parsed<T> = Result<T, StaticError>;

/// A position in the text, always at the start of a token. A copy looks ahead.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    pub dialect: Dialect,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        let mut scanner = Self { text, rest: text, dialect };
        scanner.advance(0);
        scanner
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// What is left to read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// The same text, with that many bytes read.
    pub fn moved_to(self, offset: usize) -> Self {
        Self { rest: &self.text[offset..], ..self }
    }

    /// Passes some bytes, and no white space after them. That is for the inside of a direct constructor.
    pub fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Goes on from there to the next token.
    pub fn resume(&mut self) {
        self.advance(0);
    }

    /// An error in the grammar.
    pub fn error(&self, message: impl ToString) -> StaticError {
        self.coded("XPST0003", message)
    }

    pub fn coded(&self, code: &str, message: impl ToString) -> StaticError {
        StaticError { offset: self.offset(), code: code.to_owned(), message: message.to_string() }
    }

    pub fn expected(&self, what: &str) -> StaticError {
        match self.rest {
            "" => self.error(format!("expected {what} but the expression ends")),
            rest if rest.starts_with("(:") && !self.dialect.is_1() => self.error("this comment is never closed"),
            rest => self.error(format!("expected {what} but found `{}`", excerpt(rest))),
        }
    }

    /// Whether what only the grammar of 2.0 forbids is refused. An expression that is already deployed has to load.
    pub fn is_strict(&self) -> bool {
        self.dialect == Dialect::XQuery || !(self.dialect.is_1() || nesting::is_lifted())
    }

    /// Refuses a construct in XPath 1.0.
    pub fn require_2(&self, what: &str) -> Parsed<()> {
        match self.dialect {
            Dialect::XPath1 => {
                Err(self.error(format!("{what} is part of XPath 2.0, and this expression is XPath 1.0")))
            }
            _ => Ok(()),
        }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start_matches(is_space);
        while !self.dialect.is_1()
            && let Some(length) = comment_length(self.rest)
        {
            self.rest = self.rest[length..].trim_start_matches(is_space);
        }
        token
    }

    /// Takes a symbol, or a whole word.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token)
            && (!token.starts_with(is_name_start) || name_length(self.rest) == token.len());
        if found {
            self.advance(token.len());
        }
        found
    }

    /// Whether these tokens come next.
    pub fn sees(mut self, tokens: &[&str]) -> bool {
        self.eat_all(tokens)
    }

    /// Takes all of the tokens or none.
    pub fn eat_all(&mut self, tokens: &[&str]) -> bool {
        let mut ahead = *self;
        let found = tokens.iter().all(|token| ahead.eat(token));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes `prefix:local` or `local`, where either part may be `*`. The prefix is empty when there is none.
    pub fn name(&mut self) -> Option<(&'a str, &'a str)> {
        let part = |text: &str| if text.starts_with('*') { 1 } else { name_length(text) };
        let first = Some(part(self.rest)).filter(|&length| length > 0)?;
        let second = self.rest[first..].strip_prefix(':').map_or(0, part);
        let name = self.advance(if second > 0 { first + 1 + second } else { first });
        Some(name.split_once(':').unwrap_or(("", name)))
    }

    /// From 2.0 on, only an exponent makes a double.
    pub fn number(&mut self) -> Parsed<Option<Atomic>> {
        let digits = |from: usize| from + self.rest[from..].bytes().take_while(u8::is_ascii_digit).count();
        let (mut end, mut kind) = (digits(0), Type::Integer);
        if self.rest[end..].starts_with('.') {
            (end, kind) = (digits(end + 1), Type::Decimal);
        }
        if matches!(&self.rest[..end], "" | ".") {
            return Ok(None);
        }
        if !self.dialect.is_1() && self.rest[end..].starts_with(['e', 'E']) {
            let start = end + 1 + usize::from(self.rest[end + 1..].starts_with(['+', '-']));
            (end, kind) = if digits(start) > start { (digits(start), Type::Double) } else { (end, kind) };
        }
        if self.is_strict() && self.rest[end..].starts_with(is_name_start) {
            return Err(self.error("a number needs a space between it and the word that follows"));
        }
        let number = Atomic::parse(&self.rest[..end], if self.dialect.is_1() { Type::Double } else { kind });
        let number = number.map_err(|error| self.coded("FOAR0002", error.message))?;
        self.advance(end);
        Ok(Some(number))
    }

    pub fn string(&mut self) -> Parsed<Option<String>> {
        let Some(quote) = self.peek().filter(|c| matches!(c, '"' | '\'')) else { return Ok(None) };
        let (mut text, mut at) = (String::new(), *self);
        at.take(1);
        loop {
            let end = at.rest.find(|c| c == quote || (c == '&' && self.dialect == Dialect::XQuery));
            text.push_str(at.take(end.ok_or_else(|| self.error("this string is never closed"))?));
            if at.peek() == Some('&') {
                text.push(at.reference()?);
                continue;
            }
            at.take(1);
            if self.dialect.is_1() || at.peek() != Some(quote) {
                self.advance(at.offset() - self.offset());
                return Ok(Some(text));
            }
            text.push_str(at.take(1));
        }
    }

    /// A string literal that gives a URI.
    pub fn uri(&mut self) -> Parsed<String> {
        let text = self.string()?.ok_or_else(|| self.expected("a URI in quotes"))?;
        Ok(Cow::into_owned(crate::atomic::collapse(&text)))
    }

    /// Reads `&amp;`, `&#10;` or the like.
    pub fn reference(&mut self) -> Parsed<char> {
        let length = self.rest[1..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'#').count();
        let name =
            Some(&self.rest[1..=length]).filter(|_| self.rest[1 + length..].starts_with(';')).unwrap_or_default();
        let numbered = |digits: &str, radix| {
            let is_number = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
            is_number
                .then(|| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).filter(|c| is_xml_char(*c)))
        };
        let known = match name {
            "lt" => Some(Some('<')),
            "gt" => Some(Some('>')),
            "amp" => Some(Some('&')),
            "quot" => Some(Some('"')),
            "apos" => Some(Some('\'')),
            _ if let Some(digits) = name.strip_prefix("#x") => numbered(digits, 16),
            _ => name.strip_prefix('#').and_then(|digits| numbered(digits, 10)),
        };
        let known = known.ok_or_else(|| self.error("`&` starts a reference here; write `&amp;` for the character"))?;
        let c = known.ok_or_else(|| self.coded("XQST0090", format!("`&{name};` is not a character of XML")))?;
        self.take(length + 2);
        Ok(c)
    }
}

pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(is_name_start) { text.find(|c| !is_name_char(c)).unwrap_or(text.len()) } else { 0 }
}

/// The length of the `(: comment :)` that `text` starts with. Comments nest.
fn comment_length(text: &str) -> Option<usize> {
    let mut rest = text.as_bytes().strip_prefix(b"(:")?;
    let mut depth = 1_usize;
    while depth > 0 {
        (depth, rest) = match rest {
            [b'(', b':', rest @ ..] => (depth + 1, rest),
            [b':', b')', rest @ ..] => (depth - 1, rest),
            _ => (depth, rest.get(1..)?),
        };
    }
    Some(text.len() - rest.len())
}
