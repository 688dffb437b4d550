//! Names and character classes, as XML 1.0 (fifth edition) and Namespaces in XML define them.

use std::{fmt, sync::Arc};

use crate::excerpt;

pub const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";
pub const XSD_NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema";
pub const XSI_NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema-instance";
pub(crate) const XMLNS_NAMESPACE: &str = "http://www.w3.org/2000/xmlns/";

/// An expanded name. An empty namespace means none.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QName {
    pub namespace: Arc<str>,
    pub local: Arc<str>,
}

impl QName {
    pub fn new(namespace: impl Into<Arc<str>>, local: impl Into<Arc<str>>) -> Self {
        Self { namespace: namespace.into(), local: local.into() }
    }

    pub fn is(&self, namespace: &str, local: &str) -> bool {
        &*self.local == local && &*self.namespace == namespace
    }
}

/// `{namespace}local`, or `local` alone when there is no namespace.
impl fmt::Display for QName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.write_str(&self.local)
        } else {
            write!(f, "{{{}}}{}", self.namespace, self.local)
        }
    }
}

impl fmt::Debug for QName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum QNameError {
    #[error("`{0}` is not a valid XML name")]
    Malformed(String),
    #[error("the prefix `{0}` is not declared; add xmlns:{0}=\"...\" to this element or one around it")]
    UnboundPrefix(String),
}

/// Splits `prefix:local`. The prefix is empty when there is none.
pub(crate) fn split(name: &str) -> Result<(&str, &str), QNameError> {
    match name.split_once(':') {
        Some((prefix, local)) if is_ncname(prefix) && is_ncname(local) => Ok((prefix, local)),
        None if is_ncname(name) => Ok(("", name)),
        _ => Err(QNameError::Malformed(excerpt(name))),
    }
}

/// Whether `name` is a valid XML name without a colon.
pub fn is_ncname(name: &str) -> bool {
    if let [b'a'..=b'z' | b'A'..=b'Z', rest @ ..] = name.as_bytes()
        && rest.iter().all(u8::is_ascii_alphanumeric)
    {
        return true;
    }
    let mut chars = name.chars();
    chars.next().is_some_and(is_name_start) && chars.all(is_name_char)
}

pub(crate) fn is_name_start(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphabetic() || c == '_';
    }
    matches!(c as u32, 0xC0..=0xD6 | 0xD8..=0xF6 | 0xF8..=0x2FF | 0x370..=0x37D | 0x37F..=0x1FFF | 0x200C..=0x200D
        | 0x2070..=0x218F | 0x2C00..=0x2FEF | 0x3001..=0xD7FF | 0xF900..=0xFDCF | 0xFDF0..=0xFFFD | 0x10000..=0xEFFFF)
}

pub(crate) fn is_name_char(c: char) -> bool {
    is_name_start(c) || matches!(c, '0'..='9' | '-' | '.' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}' | '\u{2040}')
}

/// Whether `c` is one of XML's four whitespace characters.
pub fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}

/// `text` without XML whitespace at either end.
pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub(crate) fn is_xml_char(c: char) -> bool {
    is_space(c) || (c >= ' ' && c != '\u{FFFE}' && c != '\u{FFFF}')
}

/// The first character that XML cannot carry, with its offset.
pub(crate) fn forbidden_char(text: &str) -> Option<(usize, char)> {
    // A fold without an early exit vectorises. 0xEF leads both U+FFFE and U+FFFF.
    let suspect = |b: u8| ((b < 0x20) & (b != b'\n') & (b != b'\t') & (b != b'\r')) | (b == 0xEF);
    if !text.bytes().fold(false, |found, b| found | suspect(b)) {
        return None;
    }
    text.char_indices().find(|&(_, c)| !is_xml_char(c))
}
