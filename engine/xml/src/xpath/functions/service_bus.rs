//! The functions of Oracle Service Bus, written with the prefix `fn-bea`. Those that would need I/O are refused by name.

use super::{Arguments, Function, Prepared, dates, function, strings};
use crate::atomic::{Atomic, number};
use crate::date_format::java::Pattern;
use crate::picture::DecimalFormat;
use crate::serialize::Serializer;
use crate::time::MomentKind::{self, Date, DateTime, Time};
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Item, Sequence};
use crate::{Document, excerpt, has_declaration, is_space, trim};

pub(crate) const BEA_NAMESPACE: &str = "http://www.bea.com/xquery/xquery-functions";

static FUNCTIONS: &[Function] = &[
    function("fn-bea:dateTime-to-string-with-format", 2, 2, |a| write(a, DateTime)).prepared_by(prepare),
    function("fn-bea:date-to-string-with-format", 2, 2, |a| write(a, Date)).prepared_by(prepare),
    function("fn-bea:time-to-string-with-format", 2, 2, |a| write(a, Time)).prepared_by(prepare),
    function("fn-bea:dateTime-from-string-with-format", 2, 2, |a| read(a, DateTime)).prepared_by(prepare).impure(),
    function("fn-bea:date-from-string-with-format", 2, 2, |a| read(a, Date)).prepared_by(prepare).impure(),
    function("fn-bea:time-from-string-with-format", 2, 2, |a| read(a, Time)).prepared_by(prepare).impure(),
    function("fn-bea:date-from-dateTime", 1, 1, |a| part(a, Date)),
    function("fn-bea:time-from-dateTime", 1, 1, |a| part(a, Time)),
    function("fn-bea:format-number", 2, 2, format_number),
    function("fn-bea:trim", 1, 1, |a| trimmed(a, trim)),
    function("fn-bea:trim-left", 1, 1, |a| trimmed(a, |text| text.trim_start_matches(is_space))),
    function("fn-bea:trim-right", 1, 1, |a| trimmed(a, |text| text.trim_end_matches(is_space))),
    function("fn-bea:pad-left", 2, 3, |a| pad(a, |text, padding| [padding, text].concat())),
    function("fn-bea:pad-right", 2, 3, |a| pad(a, |text, padding| [text, padding].concat())),
    function("fn-bea:inlinedXML", 1, 1, inlined_xml).impure(),
    function("fn-bea:serialize", 1, 1, serialize),
    function("fn-bea:uuid", 0, 0, uuid).impure(),
];

pub(super) fn find(local: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name.strip_prefix("fn-bea:") == Some(local))
}

/// Why a function that Service Bus has is not here, and what to do instead.
pub(crate) fn refusal(namespace: &str, local: &str) -> Option<String> {
    let instead = match local {
        "execute-sql" => "a query does no I/O; run the statement with <sql> first, and pass its rows to the query",
        "lookupBasicCredentials" => "a query cannot read secrets; give them to the endpoint in the configuration",
        "isUserInGroup" | "isUserInRole" | "is-user-in-group" | "is-user-in-role" | "is-access-allowed" | "userid" => {
            "a query does not know its caller; pass what it needs as a variable"
        }
        "get-property" => "a query cannot read settings; pass the value as a variable",
        "binary-to-text" | "text-to-binary" => "a query cannot reach stored content; pass the text as a variable",
        "async" | "timeout" | "timeout-with-label" => "a query waits for nothing; write the expression by itself",
        _ if local.starts_with("fail-over") => "write try { ... } catch * { ... }",
        _ => return None,
    };
    (namespace == BEA_NAMESPACE).then(|| format!("fn-bea:{local}() is not supported: {instead}"))
}

fn prepare(_: &Function, literals: &[Option<&str>]) -> Outcome<Option<Prepared>> {
    Ok(literals[0].map(Pattern::new).transpose()?.map(Prepared::DatePattern))
}

fn with_pattern(arguments: &Arguments<'_>, apply: impl FnOnce(&Pattern) -> Outcome) -> Outcome {
    let Some(text) = arguments.optional_string(0)? else { return Ok(Sequence::Empty) };
    arguments.fuel.burn(8 + 2 * text.len())?;
    match arguments.prepared {
        Some(Prepared::DatePattern(pattern)) => apply(pattern),
        _ => apply(&Pattern::new(&text)?),
    }
}

fn write(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    with_pattern(arguments, |pattern| {
        Ok(dates::moment(arguments, 1, kind)?.map(|moment| pattern.format(moment)).into())
    })
}

fn read(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    with_pattern(arguments, |pattern| {
        let now = arguments.host.now().map(|now| now.naive_utc());
        let moment = arguments.optional_string(1)?.map(|text| pattern.parse(&text, kind, now)).transpose()?;
        Ok(moment.map(Atomic::Moment).into())
    })
}

fn part(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    Ok(dates::moment(arguments, 0, DateTime)?.map(|moment| Atomic::Moment(moment.to_kind(kind))).into())
}

/// Service Bus takes a double, and so rounds 2.675 down. Only a decimal that has more digits than a double stays one.
fn format_number(arguments: &Arguments<'_>) -> Outcome {
    let (Some(value), picture) = (arguments.numeric(0)?, arguments.required_string(1)?) else {
        return Ok(Sequence::Empty);
    };
    arguments.fuel.burn(16 + picture.len())?;
    let invalid = |message| EvalError::new("FODF1310", message);
    if picture.contains('\u{A4}') {
        return Err(invalid(
            "the currency sign stands for a server's own currency; write the symbol itself".to_owned(),
        ));
    }
    let format = DecimalFormat { infinity: "\u{221E}".to_owned(), ..DecimalFormat::default() };
    let exact = value.as_decimal().filter(|&exact| number::from_double(value.number()) != Some(exact));
    // Java always writes the point of `.##` and of `#.`.
    let picture = match (picture.strip_prefix(".#"), picture.strip_suffix('.')) {
        (Some(rest), _) => format!(".0{rest}").into(),
        (_, Some(rest)) if !rest.contains('.') => format!("{rest}'.'").into(),
        _ => picture,
    };
    let text = match without_exponent(value.number(), &picture) {
        Some((mantissa, picture)) => format.format(mantissa, None, &picture),
        None => format.format(value.number(), exact, &picture),
    };
    let text = text.map_err(invalid)?;
    arguments.fuel.burn(2 * text.len()).map(|()| text.into())
}

/// For a picture such as `0.00E0`: the mantissa, and a picture for it that has the exponent as plain text.
fn without_exponent(number: f64, picture: &str) -> Option<(f64, String)> {
    let (digits, after) = picture.split_once('E')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_plain = whole == "#" || (!whole.is_empty() && whole.bytes().all(|b| b == b'0'));
    if !is_plain
        || !fraction.bytes().all(|b| matches!(b, b'0' | b'#'))
        || !after.starts_with('0')
        || picture.len() > 100
    {
        return None;
    }
    let suffix = after.trim_start_matches('0');
    let written = format!("{number:.*e}", whole.len() + fraction.len() - 1);
    let Some((mantissa, exponent)) = written.split_once('e') else {
        return Some((number, format!("{digits}{suffix}")));
    };
    let shift = if number == 0.0 { 0 } else { whole.len() as i32 - 1 };
    let (exponent, width) = (exponent.parse::<i32>().ok()? - shift, after.len() - suffix.len());
    let picture = format!("{digits}'E{}{:0width$}'{suffix}", if exponent < 0 { "-" } else { "" }, exponent.abs());
    Some((format!("{mantissa}e{shift}").parse().ok()?, picture))
}

fn trimmed(arguments: &Arguments<'_>, trim: fn(&str) -> &str) -> Outcome {
    Ok(arguments.optional_string(0)?.as_deref().map(trim).into())
}

/// The result has exactly the size that is asked for, so a longer text loses its end.
fn pad(arguments: &Arguments<'_>, join: fn(&str, &str) -> String) -> Outcome {
    let filler = if arguments.has(2) { arguments.optional_string(2)? } else { Some(" ".into()) };
    let (Some(text), Some(filler), false) = (arguments.optional_string(0)?, filler, arguments.values[1].is_empty())
    else {
        return Ok(Sequence::Empty);
    };
    let size = usize::try_from(arguments.integer(1)?).ok().filter(|_| !filler.is_empty());
    let size =
        size.ok_or_else(|| EvalError::new("FORG0001", "the size must not be negative, nor the padding empty"))?;
    arguments.fuel.burn(size / 4)?;
    let padding: String = filler.chars().cycle().take(size.saturating_sub(text.chars().count())).collect();
    Ok(join(&text[..strings::offset(&text, size)], &padding).into())
}

/// Text with an XML declaration gives a document, and other text its element.
fn inlined_xml(arguments: &Arguments<'_>) -> Outcome {
    let text = arguments.string(0)?;
    let text = trim(&text);
    if text.is_empty() {
        return Ok(Sequence::Empty);
    }
    arguments.fuel.burn(64 + text.len())?;
    let document = Document::parse_str(text);
    let document =
        document.map_err(|cause| EvalError::new("FODC0006", format!("`{}` is not XML: {cause}", excerpt(text))))?;
    Ok(if has_declaration(text.as_bytes()) { document.node() } else { document.root_element() }.into())
}

fn serialize(arguments: &Arguments<'_>) -> Outcome {
    let items: Vec<Item> = arguments.items(0)?.collect();
    let text = Serializer::default().write(&items)?;
    arguments.fuel.burn_text(text.len()).map(|()| text.into())
}

/// Of version 4.
fn uuid(arguments: &Arguments<'_>) -> Outcome {
    let random =
        arguments.host.random().ok_or_else(|| EvalError::Invalid("there are no random numbers here".to_owned()))?;
    let digits = format!("{:032x}", random & !(0xF << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
    Ok([&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-").into())
}
