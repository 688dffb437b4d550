//! Turns bytes into text. The first bytes decide where they can, then the transport's charset, then the XML
//! declaration. Bytes that do not fit the encoding are an error, never a replacement character.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::name::excerpt;
use crate::{ParseError, Position};

/// The text of an XML file or message, without its byte-order mark and with every line ending as `\n`.
pub fn decode(bytes: &[u8], charset: Option<&str>) -> Result<String, ParseError> {
    Ok(normalise(&decode_raw(bytes, charset)?).into_owned())
}

pub(crate) fn normalise(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

pub(crate) fn decode_raw<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, ParseError> {
    if let Some((encoding, length)) = Encoding::for_bom(bytes) {
        return decode_as(encoding, &bytes[length..]);
    }
    match bytes {
        [0, 1..=0x7F, ..] => return decode_as(UTF_16BE, bytes),
        [1..=0x7F, 0, ..] => return decode_as(UTF_16LE, bytes),
        _ => {}
    }
    let declared = || decode_as(declared_label(bytes).map_or(Ok(UTF_8), by_label)?, bytes);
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

fn declared_label(bytes: &[u8]) -> Option<&str> {
    let head = bytes[..bytes.len().min(512)].trim_ascii_start().strip_prefix(b"<?xml")?;
    let declaration = std::str::from_utf8(head.split(|&b| b == b'>').next()?).ok()?;
    declaration.strip_prefix(crate::is_space)?.split_once("encoding")?.1.split(['"', '\'']).nth(1)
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
