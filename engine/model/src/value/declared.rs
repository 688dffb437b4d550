//! Turns a value into bytes that agree with all that is said of them: the `charset` of their content type, and an XML
//! declaration among them. Every body that a process sends or writes passes through here.

use std::borrow::Cow;

use baton_xml::{Charset, CharsetError, declared_encoding, has_declaration};
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use jaq_json::Val;

use super::{BodyError, Format, Value, is_form, text};

/// How a body goes into a file.
#[derive(Clone, Copy)]
pub struct Filing {
    pub appends: bool,
    pub ends_line: bool,
    /// The process chose the body's charset, and not whoever sent the body.
    pub is_chosen: bool,
}

impl From<CharsetError> for BodyError {
    fn from(error: CharsetError) -> Self {
        Self(error.to_string())
    }
}

/// A content type with this `charset` in the place of any that it has.
pub fn with_charset(content_type: &str, charset: Option<&str>) -> String {
    let is_charset = |part: &&str| part.split('=').next().is_some_and(|it| it.trim().eq_ignore_ascii_case("charset"));
    let kept = content_type.split(';').filter(|part| !is_charset(part)).collect::<Vec<_>>().join(";");
    charset.map_or_else(|| kept.clone(), |charset| format!("{kept}; charset={charset}"))
}

impl Value {
    /// UTF-8 text as a body, in the content type's charset, or else in that of the text's own XML declaration.
    pub fn encoded(utf8: Bytes, content_type: &str) -> Result<Self, BodyError> {
        let (format, named) = (Format::of(content_type), text::charset(content_type));
        let Some(label) = named.or_else(|| declared_encoding(&utf8)) else {
            return Ok(Self::from_body(content_type, utf8));
        };
        let (charset, text) = (Charset::named(label)?, String::from_utf8_lossy(&utf8));
        let text = charset.declared_in(&text);
        let text: Cow<str> = match format {
            _ if charset.is_utf_8() => text,
            Format::Json => charset.replace_lacking(&text, json_escape).into(),
            _ if format == Format::Xml || has_declaration(&utf8) => charset.with_references(&text).into(),
            _ => text,
        };
        let bytes = charset.encode(&text)?.into_owned();
        // A reader that goes by the content type alone needs the name too.
        let is_plain = bytes.is_ascii() && !bytes.contains(&0);
        Ok(match named {
            None if format != Format::Bytes && !is_plain => {
                Self::from_body(&with_charset(content_type, Some(&charset.name().to_ascii_lowercase())), bytes)
            }
            _ => Self::from_body(content_type, bytes),
        })
    }

    /// Bytes as they are, which must be text in any charset that the content type names.
    pub fn labelled(bytes: Bytes, content_type: &str) -> Result<Self, BodyError> {
        let body = Self::from_body(content_type, bytes);
        if body.charset().is_some_and(|label| Charset::named(label).is_ok()) && body.format() != Format::Bytes {
            body.text()?;
        }
        body.agreeing()
    }

    /// The same value, unless it is XML that came with a false name for its encoding, which is then put right.
    pub fn agreeing(self) -> Result<Self, BodyError> {
        if self.format() != Format::Xml {
            return Ok(self);
        }
        let (content_type, bytes) = self.body();
        let is_utf_8 = |label: Option<&str>| label.is_none_or(|label| label.eq_ignore_ascii_case("utf-8"));
        let is_wide = text::marked_or_wide(&bytes).is_some_and(|encoding| encoding != UTF_8);
        if !is_wide && is_utf_8(self.charset()) && is_utf_8(declared_encoding(&bytes)) {
            return Ok(self);
        }
        // One that cannot be read is not Baton's to change.
        let (Some(encoding), Ok(text)) = (self.encoding(), self.text()) else { return Ok(self) };
        let is_true = |label: &&str| Charset::named(label).is_ok_and(|charset| charset.describes(&bytes, encoding));
        if self.charset().iter().chain(&declared_encoding(text)).all(is_true) {
            return Ok(self);
        }
        let label = self.charset().into_iter().chain(declared_encoding(text)).find(is_true).unwrap_or(encoding.name());
        Self::encoded(text.clone(), &with_charset(content_type, Some(label)))
    }

    /// The body to go with a `Content-Type` header that takes the place of its own content type.
    pub fn under_header(self, content_type: &str) -> Result<Self, BodyError> {
        if is_form(content_type)
            && self.format() == Format::Json
            && let Ok(Val::Obj(fields)) = self.json()
        {
            return Self::form(fields, content_type);
        }
        let is_own = |named: &str| self.charset().is_some_and(|own| own.eq_ignore_ascii_case(named));
        match text::charset(content_type) {
            _ if self.format() == Format::Bytes => Ok(self),
            Some(named) if is_own(named) && self.format() == Format::of(content_type) => Ok(self),
            Some(_) => {
                let encoded = Self::encoded(self.body_text()?, content_type)?;
                Ok(if encoded.body().1 == self.body().1 { self } else { encoded })
            }
            None if Format::of(content_type) == Format::Xml => self.self_describing(),
            None => Ok(self),
        }
    }

    /// The body for a file, which keeps no content type.
    pub fn for_file(self, filing: Filing) -> Result<Self, BodyError> {
        if self.format() == Format::Bytes {
            return Ok(self);
        }
        let body = match self.body_text() {
            Err(_) => self,
            Ok(text) if filing.appends && declared_encoding(&text).is_none() => self.for_append(text, filing)?,
            Ok(_) => self.self_describing()?,
        };
        Ok(if filing.ends_line { body.with_line_end() } else { body })
    }

    /// Bodies from many senders make one file, so they are all put in UTF-8 unless the process says otherwise.
    fn for_append(self, text: Bytes, filing: Filing) -> Result<Self, BodyError> {
        let (content_type, bytes) = self.body();
        // An indented document would spoil a file of JSON Lines.
        let is_indented = Format::of(content_type) == Format::Json && text.trim_ascii_end().contains(&b'\n');
        let content_type = with_charset(content_type, self.charset().filter(|_| filing.is_chosen));
        if is_indented && filing.ends_line {
            Self::encoded(self.json()?.to_string().into(), &content_type)
        } else if filing.is_chosen || text == bytes {
            Ok(self)
        } else {
            Self::encoded(text, &content_type)
        }
    }

    /// XML that is read rightly without its content type's `charset`. Anything else stays as it is.
    fn self_describing(self) -> Result<Self, BodyError> {
        let (content_type, text) = (self.body().0, self.body_text()?);
        let has_declaration = has_declaration(&text);
        if self.format() != Format::Xml && !has_declaration {
            return Ok(self);
        }
        let alone = Self::from_body(super::XML, self.body().1);
        let is_same = |read: &Bytes| read.iter().eq(text.iter().filter(|byte| **byte != b'\r')) || *read == text;
        if alone.text().is_ok_and(is_same) {
            return alone.agreeing();
        }
        match declared_encoding(&text) {
            Some(_) => Self::encoded(text, &with_charset(content_type, None)),
            None if has_declaration => Self::encoded(text, content_type),
            None => Self::encoded([&b"<?xml version=\"1.0\"?>\n"[..], &text[..]].concat().into(), content_type),
        }
    }

    fn with_line_end(self) -> Self {
        let (content_type, bytes) = self.body();
        let end: &[u8] = match self.encoding() {
            Some(encoding) if encoding == UTF_16LE => b"\n\0",
            Some(encoding) if encoding == UTF_16BE => b"\0\n",
            _ => b"\n",
        };
        if bytes.ends_with(end) { self } else { Self::from_body(content_type, [&bytes[..], end].concat()) }
    }

    /// The bytes to append to a file that is so long. Only at its start is a byte-order mark one.
    pub fn appended_at(&self, length: u64) -> Bytes {
        let bytes = self.body().1;
        let mark = Encoding::for_bom(&bytes).filter(|_| length > 0 && self.format() != Format::Bytes);
        bytes.slice(mark.map_or(0, |(_, length)| length)..)
    }

    /// Text must agree with the byte-order mark or the XML declaration at the `head` of the file that it is appended to.
    /// A document with a declaration of its own speaks for itself.
    pub fn check_appended_to(&self, head: &[u8]) -> Result<(), BodyError> {
        let bytes = self.body().1;
        let Some(own) = self.encoding().filter(|_| self.format() != Format::Bytes) else { return Ok(()) };
        let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding.name());
        let label = marked.or_else(|| declared_encoding(head).filter(|_| !has_declaration(&bytes)));
        match label.and_then(|label| Charset::named(label).ok()) {
            // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
            Some(charset) if !charset.describes(&bytes, own) && (marked.is_some() || !charset.is_utf_16()) => {
                let name = charset.name();
                Err(BodyError(format!(
                    "its start declares {name}, and the text is in {}; give the write a contentType with `charset={name}`",
                    own.name()
                )))
            }
            _ => Ok(()),
        }
    }

    /// What [`Self::body`] says, as UTF-8.
    fn body_text(&self) -> Result<Bytes, BodyError> {
        if self.is_computed() { Ok(self.body().1) } else { self.text().cloned() }
    }

    /// The one in which its bytes are read.
    fn encoding(&self) -> Option<&'static Encoding> {
        let bytes = self.stored().1;
        match self.format() {
            _ if self.is_computed() => Some(UTF_8),
            Format::Xml => baton_xml::encoding_of(bytes, self.charset()).ok(),
            Format::Json => text::marked_or_wide(bytes).or_else(|| text::by_label(self.charset()).ok()),
            _ => Encoding::for_bom(bytes).map(|(marked, _)| marked).or_else(|| text::by_label(self.charset()).ok()),
        }
    }
}

/// Beyond ASCII, JSON has characters only in its strings.
fn json_escape(character: char) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}
