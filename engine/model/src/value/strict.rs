//! Keeps values to JSON proper. jaq reads and writes a superset of it, and its parser recurses.

use base64::Engine;
use baton_xml::Position;
use bytes::Bytes;
use jaq_json::{Num, Val};
use serde::de::IgnoredAny;

use super::{
    BodyError,
    number::{self, MAX_DIGITS},
};
use crate::nesting;

/// Checks UTF-8 text against RFC 8259 and the limits, without recursion.
///
/// The escape of half a surrogate pair, which a sender leaves when it cuts a text in the middle of an emoji, is sound
/// JSON but no character. In the text that comes back it is that of U+FFFD, the replacement character.
pub fn checked(json: Bytes) -> Result<Bytes, BodyError> {
    let text = &json[..];
    let position = |offset| Position::START.after(text.get(..offset).unwrap_or(text));
    let failure = |offset, cause: &str| BodyError(format!("expected JSON, but at {}: {cause}", position(offset)));
    if let Err(error) = serde_json::from_slice::<IgnoredAny>(text) {
        let lines = text.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
        let offset = lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        return Err(failure(offset, message.split(" at line ").next().unwrap_or_default()));
    }
    let halves = check_limits(text).map_err(|(offset, cause)| failure(offset, &cause))?;
    if halves.is_empty() {
        return Ok(json);
    }
    let mut repaired = text.to_vec();
    halves.into_iter().for_each(|offset| repaired[offset..offset + 6].copy_from_slice(br"\ufffd"));
    Ok(repaired.into())
}

/// Takes text whose syntax is sound, and gives the offsets of its halves of surrogate pairs.
fn check_limits(text: &[u8]) -> Result<Vec<usize>, (usize, String)> {
    let (deepest, mut halves) = (nesting::limit(), Vec::new());
    let (mut offset, mut depth, mut digits) = (0, 0usize, 0);
    while let Some(byte) = text.get(offset) {
        digits = if byte.is_ascii_digit() { digits + 1 } else { 0 };
        match byte {
            b'"' => offset = closing_quote(text, offset + 1, &mut halves),
            b'[' | b'{' if depth == deepest => {
                return Err((offset, format!("it nests deeper than the limit of {deepest} levels")));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ if digits > MAX_DIGITS => {
                return Err((offset, "a number has more than the limit of 1,000 digits".into()));
            }
            _ => {}
        }
        offset += 1;
    }
    Ok(halves)
}

fn closing_quote(text: &[u8], mut offset: usize, halves: &mut Vec<usize>) -> usize {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    loop {
        offset += match text.get(offset) {
            None | Some(b'"') => return offset,
            Some(b'\\') => match unit(offset) {
                Some(0xD800..=0xDBFF) if matches!(unit(offset + 6), Some(0xDC00..=0xDFFF)) => 12,
                Some(0xD800..=0xDFFF) => {
                    halves.push(offset);
                    6
                }
                _ => 2,
            },
            Some(_) => 1,
        };
    }
}

/// Whether the value reads back the same from its JSON text.
pub fn is_proper(json: &Val) -> bool {
    match json {
        Val::Null | Val::Bool(_) | Val::Num(Num::Int(_) | Num::BigInt(_)) => true,
        Val::Num(Num::Float(number)) => number.is_finite(),
        // jq's literals may have leading zeros.
        Val::Num(Num::Dec(digits)) => {
            matches!(digits.trim_start_matches('-').as_bytes(), [b'1'..=b'9', ..] | [b'0', b'.' | b'e' | b'E', ..])
        }
        Val::TStr(text) => std::str::from_utf8(text).is_ok(),
        Val::BStr(_) => false,
        Val::Arr(items) => items.iter().all(is_proper),
        Val::Obj(entries) => {
            entries.iter().all(|(k, item)| matches!(k, Val::TStr(_)) && is_proper(k) && is_proper(item))
        }
    }
}

/// The nearest JSON: bytes as base64, keys as text, and as in jq NaN as null and infinity as the largest number.
pub fn proper(json: &Val) -> Val {
    match json {
        Val::Arr(items) => items.iter().map(proper).collect(),
        Val::Obj(entries) => {
            let key = |key| Val::utf8_str(crate::json::text(&proper(key)));
            Val::obj(entries.iter().map(|(name, item)| (key(name), proper(item))).collect())
        }
        _ if is_proper(json) => json.clone(),
        Val::BStr(bytes) => Val::utf8_str(base64::engine::general_purpose::STANDARD.encode(&**bytes)),
        Val::TStr(_) => Val::utf8_str(crate::json::text(json)),
        Val::Num(Num::Dec(digits)) => number::parse(digits).map_or(Val::Null, Val::Num),
        Val::Num(Num::Float(number)) if number.is_infinite() => Val::from(f64::MAX.copysign(*number)),
        _ => Val::Null,
    }
}
