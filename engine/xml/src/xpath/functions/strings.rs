//! The string functions that 2.0 adds. Strings compare by code point.

use super::{Arguments, Function, function};
use crate::name::is_xml_char;
use crate::xpath::eval::Outcome;
use crate::xpath::{Value, cast};

pub(super) static FUNCTIONS: &[Function] = &[
    function("upper-case", 1, 1, |a| Ok(a.string(0)?.to_uppercase().into())),
    function("lower-case", 1, 1, |a| Ok(a.string(0)?.to_lowercase().into())),
    function("ends-with", 2, 2, |a| Ok(a.string(0)?.ends_with(&*a.string(1)?).into())),
    function("compare", 2, 2, |a| a.map(|first| Ok(Value::from(first.string().cmp(&a.string(1)?) as i64)))),
    function("codepoint-equal", 2, 2, |a| a.map(|first| Ok((first.string() == a.string(1)?).into()))),
    function("string-join", 1, 2, |a| {
        let (items, separator) = (a.items(0)?, a.string(1)?);
        a.fuel.burn_text(items.len().saturating_mul(separator.len()))?;
        Ok(items.iter().map(Value::string).collect::<Vec<_>>().join(&separator).into())
    }),
    function("string-to-codepoints", 1, 1, |a| {
        let text = a.string(0)?;
        a.fuel.burn(text.len() * 4)?;
        Ok(text.chars().map(|c| Value::from(c as i64)).collect())
    }),
    function("codepoints-to-string", 1, 1, |a| {
        a.items(0)?.iter().map(character).collect::<Outcome<_>>().map(Value::String)
    }),
    function("encode-for-uri", 1, 1, |a| escape(a, |b| b.is_ascii_alphanumeric() || b"-_.~".contains(&b))),
    function("iri-to-uri", 1, 1, |a| escape(a, |b| b.is_ascii_graphic() && !b"<>\"{}|\\^`".contains(&b))),
    function("escape-html-uri", 1, 1, |a| escape(a, |b| b.is_ascii_graphic() || b == b' ')),
];

fn character(item: &Value) -> Outcome<char> {
    let c = u32::try_from(cast::integer(item)?).ok().and_then(char::from_u32);
    c.filter(|&c| is_xml_char(c)).ok_or_else(|| item.is_not("the code point of an XML character"))
}

fn escape(arguments: &Arguments<'_>, is_kept: fn(u8) -> bool) -> Outcome {
    let text = arguments.string(0)?;
    arguments.fuel.burn(text.len())?;
    let escaped = text.bytes().map(|b| if is_kept(b) { char::from(b).to_string() } else { format!("%{b:02X}") });
    Ok(Value::String(escaped.collect()))
}
