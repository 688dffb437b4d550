//! Parses text into a tree. quick-xml finds where each piece of markup ends; this module adds the rules of
//! well-formedness and of namespaces that it leaves to its caller.

use std::{borrow::Cow, ops::Range};

use quick_xml::{
    Reader,
    errors::{Error, IllFormedError},
    events::Event,
};

use super::{
    BuildError, Document, MAX_BYTES, NodeKind, ParseError, Position,
    arena::{Arena, NO_NAMESPACE, Text},
    prolog,
};
use crate::{
    excerpt,
    name::{self, QNameError, is_space},
};

/// An error at a byte offset.
pub(super) struct ParseFailure(usize, String);

pub(super) fn fail<T>(offset: usize, message: impl ToString) -> Result<T, ParseFailure> {
    Err(ParseFailure(offset, message.to_string()))
}

const BARE_AMPERSAND: &str = "`&` must start a reference that ends with `;`; write a plain ampersand as &amp;";

pub(super) fn parse(source: &str) -> Result<Document, ParseError> {
    let parse = || {
        if source.len() > MAX_BYTES {
            return fail(0, BuildError::TooLarge(MAX_BYTES));
        }
        if let Some((offset, c)) = name::forbidden_char(source) {
            return fail(offset, BuildError::InvalidCharacter(c));
        }
        if source.starts_with('\u{FEFF}') {
            return fail(0, "the text starts with two byte-order marks; remove one");
        }
        let arena = Arena::new(source);
        Parser { source, arena, attributes: Vec::new(), has_root: false, has_doctype: false }.run()
    };
    parse().map_err(|ParseFailure(offset, message)| ParseError { position: Position::of(source, offset), message })
}

struct Parser<'a> {
    source: &'a str,
    arena: Arena,
    attributes: Vec<Attribute<'a>>,
    has_root: bool,
    has_doctype: bool,
}

impl<'a> Parser<'a> {
    fn run(mut self) -> Result<Document, ParseFailure> {
        let mut reader = Reader::from_str(self.source);
        reader.config_mut().check_comments = true;
        loop {
            let start = reader.buffer_position() as usize;
            let event =
                reader.read_event().or_else(|error| fail(reader.error_position() as usize, describe(&error)))?;
            let end = reader.buffer_position() as usize;
            match event {
                Event::Start(_) => self.start_tag(start + 1..end - 1)?,
                Event::Empty(_) => {
                    self.start_tag(start + 1..end - 2)?;
                    self.arena.close();
                }
                Event::End(_) => self.arena.close(),
                Event::Text(_) => self.characters(start..end)?,
                Event::CData(_) => self.text(Text::Source(start + 9..end - 3), start)?,
                Event::GeneralRef(_) => {
                    let c = reference(&self.source[start + 1..end - 1], start)?;
                    self.text(Text::New(c.encode_utf8(&mut [0; 4])), start)?;
                }
                Event::Comment(_) => {
                    self.arena.leaf(NodeKind::Comment, NO_NAMESPACE, "", Text::Source(start + 4..end - 3), start);
                }
                Event::Decl(_) if name::trim(&self.source[..start]).is_empty() => {
                    prolog::check_declaration(&self.source[start + 5..end - 2], start + 5)?;
                }
                Event::Decl(_) | Event::PI(_) => self.instruction(start..end)?,
                Event::DocType(_) if self.has_root || self.has_doctype => {
                    return fail(start, "a DOCTYPE may appear only once, before the root element");
                }
                Event::DocType(_) => {
                    self.has_doctype = true;
                    prolog::check_doctype(&self.source[start..end], start)?;
                }
                Event::Eof => return self.finish(),
            }
        }
    }

    fn finish(self) -> Result<Document, ParseFailure> {
        if self.arena.depth() > 0 {
            let open = self.arena.current();
            let name = excerpt(&self.arena.tree.name(open).local);
            return fail(open.offset as usize, format!("the element `{name}` is never closed"));
        }
        if !self.has_root {
            return fail(self.source.len(), "there is no root element");
        }
        Ok(self.arena.finish())
    }

    fn characters(&mut self, range: Range<usize>) -> Result<(), ParseFailure> {
        let (start, text) = (range.start, &self.source[range.clone()]);
        if self.arena.depth() == 0 {
            return text.find(|c| !is_space(c)).map_or(Ok(()), |at| self.text(Text::Source(range), start + at));
        }
        if text.contains("]]>") {
            return fail(start + text.find("]]>").unwrap_or(0), "`]]>` is not allowed in text; write it as ]]&gt;");
        }
        self.text(Text::Source(range), start)
    }

    fn text(&mut self, text: Text<'_>, offset: usize) -> Result<(), ParseFailure> {
        if self.arena.depth() == 0 {
            return fail(offset, "text is not allowed outside the root element");
        }
        self.arena.text(text, offset);
        Ok(())
    }

    fn instruction(&mut self, range: Range<usize>) -> Result<(), ParseFailure> {
        let body = self.source.get(range.start + 2..range.end - 2).unwrap_or_default();
        let (target, data) = body.split_once(is_space).unwrap_or((body, ""));
        if target.eq_ignore_ascii_case("xml") {
            return fail(range.start, "the XML declaration must come first, and be written `<?xml`");
        }
        if !name::is_ncname(target) {
            return fail(range.start + 2, QNameError::Malformed(excerpt(target)));
        }
        let data = range.end - 2 - data.trim_start_matches(is_space).len()..range.end - 2;
        self.arena.leaf(NodeKind::ProcessingInstruction, NO_NAMESPACE, target, Text::Source(data), range.start);
        Ok(())
    }

    /// Reads a tag, given the range inside its angle brackets.
    fn start_tag(&mut self, range: Range<usize>) -> Result<(), ParseFailure> {
        let offset = range.start - 1;
        if self.arena.depth() == 0 && std::mem::replace(&mut self.has_root, true) {
            return fail(offset, "there is a second root element; wrap both in one element");
        }
        let tag = &self.source[range.clone()];
        let (name, rest) = tag.split_at(tag.bytes().position(|b| b <= b' ').unwrap_or(tag.len()));
        let (prefix, local) = name::split(name).or_else(|error| fail(range.start, error))?;
        self.arena.open(offset).or_else(|error| fail(offset, error))?;
        let mut attributes = std::mem::take(&mut self.attributes);
        attributes.clear();
        for attribute in (Attributes { rest, end: range.end }) {
            attributes.push(attribute?);
        }
        for attribute in &attributes {
            if let Some(prefix) = attribute.declared_prefix()? {
                let declared = self.arena.declare(prefix, &attribute.unescaped()?, attribute.offset);
                declared.or_else(|error| fail(attribute.offset, error))?;
            }
        }
        let binding = self.binding(prefix, offset)?;
        self.arena.name_element(binding, local);
        let first = self.arena.tree.records.len();
        attributes.iter().try_for_each(|attribute| self.attribute(attribute))?;
        self.arena.start_content();
        self.check_distinct(&mut attributes, first)?;
        self.attributes = attributes;
        Ok(())
    }

    fn binding(&self, prefix: &str, offset: usize) -> Result<u32, ParseFailure> {
        self.arena.lookup(prefix).map_or_else(|| fail(offset, QNameError::UnboundPrefix(excerpt(prefix))), Ok)
    }

    fn attribute(&mut self, attribute: &Attribute<'a>) -> Result<(), ParseFailure> {
        let binding = match attribute.split()? {
            ("xmlns", _) | ("", "xmlns") => return Ok(()),
            ("", local) => (NO_NAMESPACE, local),
            (prefix, local) => (self.binding(prefix, attribute.offset)?, local),
        };
        let value = attribute.unescaped()?;
        let text = match &value {
            Cow::Borrowed(plain) => Text::Source(attribute.value_offset..attribute.value_offset + plain.len()),
            Cow::Owned(unescaped) => Text::New(unescaped),
        };
        self.arena.leaf(NodeKind::Attribute, binding.0, binding.1, text, attribute.offset);
        Ok(())
    }

    /// Attributes must differ as written, and also once their prefixes are resolved.
    fn check_distinct(&self, attributes: &mut [Attribute<'a>], first: usize) -> Result<(), ParseFailure> {
        let twice = |offset, name: &str| fail(offset, format!("the attribute `{}` appears twice", excerpt(name)));
        attributes.sort_unstable_by_key(|attribute| (attribute.name, attribute.offset));
        if let Some(pair) = attributes.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return twice(pair[1].offset, pair[1].name);
        }
        let tree = &self.arena.tree;
        let names = tree.records[first..].iter().map(|record| (tree.name(*record), record.offset));
        let mut qualified: Vec<_> = names.filter(|(name, _)| !name.namespace.is_empty()).collect();
        qualified.sort_unstable_by_key(|&(name, offset)| (&name.local, &name.namespace, offset));
        match qualified.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => twice(pair[1].1 as usize, &pair[1].0.to_string()),
            None => Ok(()),
        }
    }
}

fn describe(error: &Error) -> String {
    match error {
        Error::IllFormed(IllFormedError::MismatchedEndTag { expected, found }) => {
            format!("expected </{}> but found </{}>", excerpt(expected), excerpt(found))
        }
        Error::IllFormed(IllFormedError::UnmatchedEndTag(name)) => format!("</{}> closes no element", excerpt(name)),
        Error::IllFormed(IllFormedError::UnclosedReference) => BARE_AMPERSAND.to_owned(),
        Error::IllFormed(error) => error.to_string(),
        Error::Syntax(error) => error.to_string(),
        error => error.to_string(),
    }
}

/// The character that `&name;` stands for.
fn reference(name: &str, offset: usize) -> Result<char, ParseFailure> {
    let (digits, radix) = match name {
        "lt" => return Ok('<'),
        "gt" => return Ok('>'),
        "amp" => return Ok('&'),
        "apos" => return Ok('\''),
        "quot" => return Ok('"'),
        _ if name.starts_with("#x") => (&name[2..], 16),
        _ if name.starts_with('#') => (&name[1..], 10),
        _ if name::is_ncname(name) => {
            let name = excerpt(name);
            return fail(offset, format!("the entity &{name}; is not defined; write the character itself, or &#N;"));
        }
        _ => return fail(offset, BARE_AMPERSAND),
    };
    match u32::from_str_radix(digits, radix).ok().and_then(char::from_u32) {
        Some(c) if name::is_xml_char(c) && !digits.starts_with('+') => Ok(c),
        _ => fail(offset, format!("&{}; is not a character that XML allows", excerpt(name))),
    }
}

pub(super) struct Attribute<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub offset: usize,
    value_offset: usize,
}

impl<'a> Attribute<'a> {
    fn split(&self) -> Result<(&'a str, &'a str), ParseFailure> {
        name::split(self.name).or_else(|error| fail(self.offset, error))
    }

    fn declared_prefix(&self) -> Result<Option<&'a str>, ParseFailure> {
        Ok(match self.name {
            "xmlns" => Some(""),
            name if name.starts_with("xmlns:") => Some(self.split()?.1),
            _ => None,
        })
    }

    fn unescaped(&self) -> Result<Cow<'a, str>, ParseFailure> {
        let mut out = String::new();
        let mut rest = self.value;
        while let Some(at) = rest.bytes().position(|b| matches!(b, b'&' | b'<' | b'\n' | b'\t')) {
            let offset = self.value_offset + self.value.len() - rest.len() + at;
            out.push_str(&rest[..at]);
            let special = rest.as_bytes()[at];
            rest = &rest[at + 1..];
            match special {
                b'<' => return fail(offset, "`<` is not allowed in an attribute value; write it as &lt;"),
                b'&' => {
                    let Some((name, after)) = rest.split_once(';') else { return fail(offset, BARE_AMPERSAND) };
                    out.push(reference(name, offset)?);
                    rest = after;
                }
                _ => out.push(' '),
            }
        }
        Ok(if out.is_empty() { rest.into() } else { (out + rest).into() })
    }
}

/// The attributes in the rest of a tag, which ends at offset `end`.
pub(super) struct Attributes<'a> {
    pub rest: &'a str,
    pub end: usize,
}

impl<'a> Iterator for Attributes<'a> {
    type Item = Result<Attribute<'a>, ParseFailure>;

    fn next(&mut self) -> Option<Self::Item> {
        let spaced = std::mem::take(&mut self.rest);
        let text = spaced.trim_ascii_start();
        if text.is_empty() {
            return None;
        }
        let offset = self.end - text.len();
        if text.len() == spaced.len() {
            return Some(fail(offset, "attributes must be separated by a space"));
        }
        let attribute = text.split_once('=').and_then(|(name, rest)| {
            let rest = rest.trim_ascii_start();
            let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
            let (value, after) = rest[1..].split_once(quote)?;
            self.rest = after;
            Some(Attribute { name: name.trim_ascii_end(), value, offset, value_offset: self.end - rest.len() + 1 })
        });
        Some(attribute.map_or_else(|| fail(offset, "an attribute must be written name=\"value\""), Ok))
    }
}
