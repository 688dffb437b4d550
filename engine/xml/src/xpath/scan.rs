//! Reads the words, symbols and literals of an expression. The parser asks for what the grammar allows next, which
//! settles whether `div` or `*` is an operator.

use super::{Dialect, SyntaxError, Value, decimal};
use crate::{
    excerpt,
    name::{is_name_char, is_name_start, is_space},
};

/// A position in the text, always at the start of a token. A copy looks ahead.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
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

    pub fn error(&self, message: impl ToString) -> SyntaxError {
        SyntaxError {
            offset: self.text[..self.text.len() - self.rest.len()].chars().count(),
            message: message.to_string(),
        }
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        match self.rest {
            "" => self.error(format!("expected {what} but the expression ends")),
            rest => self.error(format!("expected {what} but found `{}`", excerpt(rest))),
        }
    }

    /// Refuses a construct in XPath 1.0.
    pub fn require_2(&self, what: &str) -> Result<(), SyntaxError> {
        match self.dialect {
            Dialect::XPath1 => {
                Err(self.error(format!("{what} is part of XPath 2.0, and this expression is XPath 1.0")))
            }
            Dialect::XPath2 => Ok(()),
        }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start_matches(is_space);
        while self.dialect == Dialect::XPath2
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

    /// Takes all of the tokens or none.
    pub fn eat_all(&mut self, tokens: &[&str]) -> bool {
        let mut ahead = *self;
        let found = tokens.iter().all(|token| ahead.eat(token));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), SyntaxError> {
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

    /// In the 2.0 dialect, only an exponent makes a double.
    pub fn number(&mut self) -> Result<Option<Value>, SyntaxError> {
        let digits = |from: usize| from + self.rest[from..].bytes().take_while(u8::is_ascii_digit).count();
        let mut end = digits(0);
        if self.rest[end..].starts_with('.') {
            end = digits(end + 1);
        }
        if self.dialect == Dialect::XPath2 && self.rest[end..].starts_with(['e', 'E']) {
            let start = end + 1 + usize::from(self.rest[end + 1..].starts_with(['+', '-']));
            end = if digits(start) > start { digits(start) } else { end };
        }
        let text = &self.rest[..end];
        let number = if self.dialect == Dialect::XPath2 && decimal::is_decimal(text) {
            Value::decimal(text).ok_or_else(|| self.error(decimal::too_large("this number")))?
        } else {
            let Ok(number) = text.parse() else { return Ok(None) };
            Value::Number(number)
        };
        self.advance(end);
        Ok(Some(number))
    }

    pub fn string(&mut self) -> Result<Option<String>, SyntaxError> {
        let Some(quote) = self.peek().filter(|c| matches!(c, '"' | '\'')) else { return Ok(None) };
        let (mut text, mut rest) = (String::new(), self.rest);
        loop {
            let (piece, after) =
                rest[1..].split_once(quote).ok_or_else(|| self.error("this string is never closed"))?;
            text.push_str(piece);
            rest = after;
            if self.dialect == Dialect::XPath1 || !rest.starts_with(quote) {
                self.advance(self.rest.len() - rest.len());
                return Ok(Some(text));
            }
            text.push(quote);
        }
    }
}

fn name_length(text: &str) -> usize {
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
