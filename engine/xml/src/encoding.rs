//! Turns bytes into text. The first bytes decide where they can, then the transport's charset, then the XML
//! declaration. Bytes that do not fit the encoding are an error, never a replacement character.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::excerpt;
use crate::{ParseError, Position};

/// The text of an XML file or message, without its byte-order mark and with every line ending as `\n`.
pub fn decode(bytes: &[u8], charset: Option<&str>) -> Result<String, ParseError> {
    Ok(normalise(&read(bytes, charset)?.0).into_owned())
}

pub(crate) fn normalise(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// The encoding in which [`decode`] reads these bytes.
pub fn encoding_of(bytes: &[u8], charset: Option<&str>) -> Result<&'static Encoding, ParseError> {
    read(bytes, charset).map(|(_, encoding)| encoding)
}

pub(crate) fn read<'a>(
    bytes: &'a [u8],
    charset: Option<&str>,
) -> Result<(Cow<'a, str>, &'static Encoding), ParseError> {
    let decode_as = |encoding, bytes| decode_as(encoding, bytes).map(|text| (text, encoding));
    if let Some((encoding, length)) = Encoding::for_bom(bytes) {
        return decode_as(encoding, &bytes[length..]);
    }
    match bytes {
        [0, 1..=0x7F, ..] => return decode_as(UTF_16BE, bytes),
        [1..=0x7F, 0, ..] => return decode_as(UTF_16LE, bytes),
        _ => {}
    }
    let declared = || decode_as(declared_encoding(bytes).map_or(Ok(UTF_8), by_label)?, bytes);
    match charset {
        // Clients often send a fixed charset whatever the file says, so a declaration that fits gets its turn.
        Some(label) => decode_as(by_label(label)?, bytes).or_else(|error| declared().map_err(|_| error)),
        None => declared(),
    }
}

fn by_label(label: &str) -> Result<&'static Encoding, ParseError> {
    let label = label.trim().trim_matches('"');
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| ParseError {
        position: Position::START,
        message: format!("the encoding `{}` is not supported; use UTF-8", excerpt(label)),
    })?;
    // Real UTF-16 was recognised by its first bytes. This is text that was re-saved and kept its old label.
    Ok(encoding.output_encoding())
}

/// Where the XML declaration is, less its `?>`, in text that begins as ASCII.
pub(crate) fn declaration(bytes: &[u8]) -> Option<Range<usize>> {
    let head = &bytes[..bytes.len().min(512)];
    let rest = head.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(head).trim_ascii_start();
    rest.strip_prefix(b"<?xml")?.first().filter(|next| next.is_ascii_whitespace())?;
    let start = head.len() - rest.len();
    Some(start..start + rest.windows(2).position(|two| two == b"?>")?)
}

pub(crate) fn declared_range(bytes: &[u8]) -> Option<Range<usize>> {
    let whole = declaration(bytes)?;
    let (_, after) = std::str::from_utf8(&bytes[whole.clone()]).ok()?.split_once("encoding")?;
    let mut quotes = after.match_indices(['"', '\'']).map(|(at, _)| whole.end - after.len() + at);
    Some(quotes.next()? + 1..quotes.next()?)
}

pub fn has_declaration(bytes: &[u8]) -> bool {
    declaration(bytes).is_some()
}

/// The name of the encoding in an XML declaration, in text that begins as ASCII.
pub fn declared_encoding(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(&bytes[declared_range(bytes)?]).ok()
}

fn decode_as<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> Result<Cow<'a, str>, ParseError> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        let (lossy, _) = encoding.decode_without_bom_handling(bytes);
        ParseError {
            position: Position::of(&lossy, lossy.find('\u{FFFD}').unwrap_or(0)),
            message: format!(
                "these bytes are not valid {}; save the text as UTF-8, or name its encoding in the XML declaration",
                encoding.name()
            ),
        }
    })
}
