//! Cuts a selector into tokens, one at a time. What makes no token is left for the parser to blame.

use std::ops::Range;

use jaq_core::ops::{Cmp, Math};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Identifier,
    String,
    /// A string with no closing quote.
    Unclosed,
    /// Anything that starts like a number.
    Number,
    Comparison(Cmp),
    Arithmetic(Math),
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    False,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    True,
    Unknown,
    End,
}

const KEYWORDS: [(&str, Kind); 11] = [
    ("AND", Kind::And),
    ("BETWEEN", Kind::Between),
    ("ESCAPE", Kind::Escape),
    ("FALSE", Kind::False),
    ("IN", Kind::In),
    ("IS", Kind::Is),
    ("LIKE", Kind::Like),
    ("NOT", Kind::Not),
    ("NULL", Kind::Null),
    ("OR", Kind::Or),
    ("TRUE", Kind::True),
];

/// A symbol comes before any that it starts with.
const SYMBOLS: [(&str, Kind); 16] = [
    ("<>", Kind::Comparison(Cmp::Ne)),
    ("<=", Kind::Comparison(Cmp::Le)),
    (">=", Kind::Comparison(Cmp::Ge)),
    ("!=", Kind::Unknown),
    ("==", Kind::Unknown),
    ("<", Kind::Comparison(Cmp::Lt)),
    (">", Kind::Comparison(Cmp::Gt)),
    ("=", Kind::Comparison(Cmp::Eq)),
    ("+", Kind::Arithmetic(Math::Add)),
    ("-", Kind::Arithmetic(Math::Sub)),
    ("*", Kind::Arithmetic(Math::Mul)),
    ("/", Kind::Arithmetic(Math::Div)),
    ("%", Kind::Arithmetic(Math::Rem)),
    ("(", Kind::Open),
    (")", Kind::Close),
    (",", Kind::Comma),
];

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

impl Token {
    /// The first token at or after the byte offset `from`.
    pub fn at(text: &str, from: usize) -> Self {
        let rest = text[from..].trim_start();
        let start = text.len() - rest.len();
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('\'') => string(rest),
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => number(rest),
            Some(first) if is_word(first) => word(rest),
            Some(first) => SYMBOLS
                .iter()
                .find(|(symbol, _)| rest.starts_with(symbol))
                .map_or((Kind::Unknown, first.len_utf8()), |(symbol, kind)| (*kind, symbol.len())),
        };
        Self { kind, start, end: start + length }
    }

    pub fn span(self) -> Range<usize> {
        self.start..self.end
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn word(text: &str) -> (Kind, usize) {
    let word = text.split(|c| !is_word(c)).next().unwrap_or(text);
    let keyword = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
    (keyword.map_or(Kind::Identifier, |(_, kind)| *kind), word.len())
}

fn number(text: &str) -> (Kind, usize) {
    let hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    let ends = |&(at, c): &(usize, char)| match c {
        '+' | '-' => hexadecimal || !text[..at].ends_with(['e', 'E']),
        _ => !is_word(c) && c != '.',
    };
    (Kind::Number, text.char_indices().find(ends).map_or(text.len(), |(at, _)| at))
}

fn string(text: &str) -> (Kind, usize) {
    let mut rest = text;
    // A doubled quote reads as one string ending where the next begins.
    while let Some(opened) = rest.strip_prefix('\'') {
        let Some((_, after)) = opened.split_once('\'') else { return (Kind::Unclosed, text.len()) };
        rest = after;
    }
    (Kind::String, text.len() - rest.len())
}
