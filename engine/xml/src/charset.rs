//! Turns text into the bytes of a named charset, or fails.
//!
//! Browsers take many names for a larger set, such as ISO-8859-1 and US-ASCII for Windows-1252. That is kind when
//! reading, but what is written keeps to the set that was named, since a strict reader will go by that name.

use std::borrow::Cow;
use std::collections::HashMap;

use encoding_rs::{EUC_KR, Encoding, GBK, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE};

use crate::encoding::{declaration, declared_range};
use crate::excerpt;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CharsetError {
    #[error("the charset `{0}` is not supported; use UTF-8")]
    Unknown(String),
    #[error("`{character}` (U+{:04X}) cannot be written as {charset}; replace it, or use UTF-8", u32::from(*character))]
    Lacks { charset: String, character: char },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Charset {
    name: String,
    encoding: &'static Encoding,
    subset: Subset,
}

/// The part of the browsers' encoding that the name stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subset {
    All,
    Ascii,
    /// Without what a Windows code page has at 0x80 to 0x9F.
    Iso,
    /// Without the pairs that Windows adds below 0xA1.
    Euc,
    /// Without the vendors' rows of Shift JIS.
    Jis,
}

impl Charset {
    pub fn named(label: &str) -> Result<Self, CharsetError> {
        let label = label.trim();
        let encoding = Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| CharsetError::Unknown(excerpt(label)))?;
        let lower = label.to_ascii_lowercase();
        let subset = match lower.as_str() {
            "ascii" | "us-ascii" | "ansi_x3.4-1968" => Subset::Ascii,
            _ if ["windows", "cp12", "x-", "dos", "ms", "gbk"].iter().any(|own| lower.starts_with(own)) => Subset::All,
            _ if encoding.name().starts_with("windows") => Subset::Iso,
            _ if encoding == GBK || encoding == EUC_KR => Subset::Euc,
            _ if encoding == SHIFT_JIS => Subset::Jis,
            _ => Subset::All,
        };
        let can_be_declared = label.starts_with(char::is_alphabetic) && !label.contains(':');
        let name = if can_be_declared && encoding != UTF_8 { label } else { encoding.name() };
        Ok(Self { name: name.to_owned(), encoding, subset })
    }

    pub fn ascii() -> Self {
        Self { name: "US-ASCII".to_owned(), encoding: encoding_rs::WINDOWS_1252, subset: Subset::Ascii }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_utf_8(&self) -> bool {
        self.encoding == UTF_8
    }

    pub fn is_utf_16(&self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    /// Plain `UTF-16` leaves the order of bytes to a mark.
    fn is_marked(&self) -> bool {
        self.is_utf_16() && !self.name.eq_ignore_ascii_case(self.encoding.name())
    }

    /// Whether the name is a true one for `bytes`, which are in `encoding`.
    pub fn describes(&self, bytes: &[u8], encoding: &'static Encoding) -> bool {
        let are_alike = || self.encoding.is_ascii_compatible() && encoding.is_ascii_compatible() && bytes.is_ascii();
        match self.subset {
            Subset::Ascii => are_alike(),
            _ => self.encoding == encoding || (self.is_marked() && encoding == UTF_16BE) || are_alike(),
        }
    }

    fn holds(&self, character: char) -> bool {
        let mut space = [0; 4];
        let text = &*character.encode_utf8(&mut space);
        let (bytes, _, is_lacking) = self.encoding.encode(text);
        let is_within = match (self.subset, &*bytes) {
            (Subset::All, _) | (_, [0..=0x7F]) => true,
            (Subset::Iso, [0xA0..=0xFF]) | (Subset::Euc, [0xA1..=0xFF, 0xA1..=0xFF]) => true,
            (Subset::Jis, [first, ..]) => !matches!(first, 0x87 | 0xED..),
            _ => false,
        };
        // Some encoders put a look-alike in the place of what they lack, such as `\` for `¥`.
        !is_lacking && is_within && self.encoding.decode_without_bom_handling(&bytes).0 == text
    }

    /// A test for the characters that it lacks, which asks the encoder once about each.
    pub(crate) fn lacks(&self) -> impl FnMut(char) -> bool {
        let has_all = self.is_utf_8() || self.is_utf_16();
        let mut known = HashMap::new();
        move |c| !has_all && !(' '..='~').contains(&c) && *known.entry(c).or_insert_with(|| !self.holds(c))
    }

    pub fn encode<'t>(&self, text: &'t str) -> Result<Cow<'t, [u8]>, CharsetError> {
        if self.is_utf_16() {
            let mark = (self.is_marked() && !text.starts_with('\u{FEFF}')).then_some(0xFEFF);
            let order = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
            return Ok(mark.into_iter().chain(text.encode_utf16()).flat_map(order).collect());
        }
        match text.matches(self.lacks()).flat_map(str::chars).next() {
            Some(character) => Err(CharsetError::Lacks { charset: self.name.clone(), character }),
            None => Ok(self.encoding.encode(text).0),
        }
    }

    /// The text with what `instead` makes of each character that the charset lacks.
    pub fn replace_lacking(&self, text: &str, instead: impl Fn(char) -> String) -> String {
        let (mut lacks, mut out) = (self.lacks(), String::with_capacity(text.len()));
        text.chars().for_each(|c| if lacks(c) { out.push_str(&instead(c)) } else { out.push(c) });
        out
    }

    /// XML with a reference for each character that the charset lacks. Those in names, comments and instructions
    /// cannot be written so, and stay.
    pub fn with_references(&self, xml: &str) -> String {
        let (mut lacks, mut out, mut place) = (self.lacks(), String::with_capacity(xml.len()), MarkupContext::Text);
        for (at, c) in xml.char_indices() {
            place = place.at(&xml[at..]);
            match place {
                MarkupContext::Text | MarkupContext::Quoted(_) if lacks(c) => {
                    out.push_str(&format!("&#{};", u32::from(c)))
                }
                MarkupContext::Until(CDATA_END) if lacks(c) => {
                    out.push_str(&format!("]]>&#{};<![CDATA[", u32::from(c)))
                }
                _ => out.push(c),
            }
        }
        out
    }

    /// XML whose declaration, if it has one, agrees with this charset.
    pub fn declared_in<'x>(&self, xml: &'x str) -> Cow<'x, str> {
        let Some(whole) = declaration(xml.as_bytes()) else { return xml.into() };
        match declared_range(xml.as_bytes()) {
            Some(label) if xml[label.clone()].eq_ignore_ascii_case(&self.name) => xml.into(),
            Some(label) => [&xml[..label.start], &self.name, &xml[label.end..]].concat().into(),
            None if self.is_utf_8() => xml.into(),
            None => {
                let after_version = xml[whole.clone()].match_indices(['"', '\'']).nth(1);
                let (before, after) = xml.split_at(after_version.map_or(whole.end, |(at, _)| whole.start + at + 1));
                [before, " encoding=\"", &self.name, "\"", after].concat().into()
            }
        }
    }
}

const CDATA_END: &str = "]]>";

/// Where in XML text a character stands.
#[derive(Clone, Copy)]
enum MarkupContext {
    Text,
    Tag,
    Quoted(char),
    /// In a comment, an instruction, a DOCTYPE or CDATA, which ends with this.
    Until(&'static str),
}

impl MarkupContext {
    /// The place of the character with which `rest` begins, if the one before it is here.
    fn at(self, rest: &str) -> Self {
        match self {
            Self::Text if rest.starts_with('<') => {
                let kinds = [("<!--", "-->"), ("<![CDATA[", CDATA_END), ("<?", "?>"), ("<!", ">")];
                kinds.iter().find(|(start, _)| rest.starts_with(start)).map_or(Self::Tag, |(_, end)| Self::Until(end))
            }
            Self::Tag => match rest.chars().next() {
                Some(quote @ ('"' | '\'')) => Self::Quoted(quote),
                Some('>') => Self::Text,
                _ => self,
            },
            Self::Quoted(quote) if rest.starts_with(quote) => Self::Tag,
            Self::Until(end) if rest.starts_with(end) => Self::Text,
            _ => self,
        }
    }
}
