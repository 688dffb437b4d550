//! The functions on strings, which compare by code point.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::{Arguments, CODEPOINT_COLLATION, Function, collated, function};
use crate::atomic::{Atomic, Type};
use crate::name::is_xml_char;
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Item, Sequence};
use crate::{excerpt, trim};

pub(super) static FUNCTIONS: &[Function] = &[
    collated("starts-with", 2, starts_with),
    collated("ends-with", 2, |a| Ok(a.string(0)?.ends_with(&*a.string(1)?).into())),
    collated("contains", 2, contains),
    collated("substring-before", 2, before),
    collated("substring-after", 2, after),
    collated("compare", 2, |a| {
        Ok(a.optional_string(0)?.zip(a.optional_string(1)?).map(|(a, b)| a.cmp(&b) as i64).into())
    }),
    function("codepoint-equal", 2, 2, |a| {
        Ok(a.optional_string(0)?.zip(a.optional_string(1)?).map(|(a, b)| a == b).into())
    }),
    function("default-collation", 0, 0, |_| Ok(CODEPOINT_COLLATION.into())),
    function("upper-case", 1, 1, |a| Ok(a.string(0)?.to_uppercase().into())),
    function("lower-case", 1, 1, |a| Ok(a.string(0)?.to_lowercase().into())),
    function("normalize-unicode", 1, 2, normalize),
    function("string-join", 2, 2, join),
    function("string-to-codepoints", 1, 1, |a| {
        let text = a.string(0)?;
        a.fuel.burn(text.len() * 4)?;
        Ok(text.chars().map(|c| c as i64).collect())
    }),
    function("codepoints-to-string", 1, 1, |a| {
        let number = |item: Item| a.fuel.burn(item.text_weight()).and_then(|()| item.convert(Type::Integer, a.dialect));
        Ok(a.values[0].iter().map(|item| character(&number(item)?)).collect::<Outcome<String>>()?.into())
    }),
];

/// Processes may leave out the separator.
pub(super) static COMPATIBLE: &[Function] = &[function("string-join", 1, 2, join)];

pub(super) fn starts_with(arguments: &Arguments<'_>) -> Outcome {
    Ok(arguments.string(0)?.starts_with(&*arguments.string(1)?).into())
}

pub(super) fn contains(arguments: &Arguments<'_>) -> Outcome {
    Ok(arguments.string(0)?.contains(&*arguments.string(1)?).into())
}

pub(super) fn before(arguments: &Arguments<'_>) -> Outcome {
    Ok(arguments.string(0)?.split_once(&*arguments.string(1)?).unwrap_or_default().0.into())
}

pub(super) fn after(arguments: &Arguments<'_>) -> Outcome {
    Ok(arguments.string(0)?.split_once(&*arguments.string(1)?).unwrap_or_default().1.into())
}

/// The bytes that so many characters take, or all of them.
pub(super) fn offset(text: &str, characters: usize) -> usize {
    if characters >= text.len() {
        text.len()
    } else {
        text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
    }
}

pub(super) fn translate(arguments: &Arguments<'_>) -> Outcome {
    let (text, from, to) = (arguments.string(0)?, arguments.required_string(1)?, arguments.required_string(2)?);
    arguments.fuel.burn((text.len() + from.len()) / 4)?;
    let (mut ascii, mut others, mut to) = ([None; 128], HashMap::new(), to.chars());
    for c in from.chars() {
        match ascii.get_mut(c as usize) {
            Some(replacement) => replacement.get_or_insert(to.next()),
            None => others.entry(c).or_insert(to.next()),
        };
    }
    let replacement = |c: char| ascii.get(c as usize).copied().unwrap_or_else(|| others.get(&c).copied());
    Ok(text.chars().filter_map(|c| replacement(c).unwrap_or(Some(c))).collect::<String>().into())
}

fn join(arguments: &Arguments<'_>) -> Outcome {
    let separator = if arguments.has(1) { arguments.required_string(1)? } else { "".into() };
    arguments.fuel.burn_text(arguments.values[0].len().saturating_mul(separator.len()))?;
    let mut out = String::new();
    for (at, item) in arguments.items(0)?.enumerate() {
        if !item.is_text() && super::is_strict(arguments) {
            return Err(item.is_not("an xs:string"));
        }
        out.extend([if at == 0 { "" } else { &separator }, &item.string()]);
    }
    Ok(out.into())
}

fn character(number: &Atomic) -> Outcome<char> {
    let c = number.as_i64().and_then(|number| char::from_u32(number.try_into().ok()?)).filter(|&c| is_xml_char(c));
    c.ok_or_else(|| EvalError::new("FOCH0001", format!("{number} is not the code point of an XML character")))
}

fn normalize(arguments: &Arguments<'_>) -> Outcome {
    let (text, form) =
        (arguments.string(0)?, if arguments.has(1) { arguments.required_string(1)? } else { "NFC".into() });
    let normalize: fn(&str) -> String = match trim(&form).to_ascii_uppercase().as_str() {
        "" => return Ok(text.into()),
        "NFC" => |text| text.nfc().collect(),
        "NFD" => |text| text.nfd().collect(),
        "NFKC" => |text| text.nfkc().collect(),
        "NFKD" => |text| text.nfkd().collect(),
        _ => return Err(EvalError::new("FOCH0003", format!("`{}` is not NFC, NFD, NFKC or NFKD", excerpt(&form)))),
    };
    if text.is_ascii() {
        return Ok(text.into());
    }
    arguments.fuel.burn(text.len() * 2).map(|()| Sequence::from(normalize(&text)))
}
