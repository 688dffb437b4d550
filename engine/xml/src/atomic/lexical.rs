//! Atomic values from their text, and their canonical text.

use std::{borrow::Cow, fmt, sync::Arc};

use base64::{Engine, display::Base64Display, prelude::BASE64_STANDARD};

use super::number::{self, parse_decimal, parse_floating};
use super::{Atomic, Error, Result, Type, error};
use crate::name::{self, is_name_char, is_name_start};
use crate::time::{Duration, Moment, TimeError};
use crate::{QName, excerpt, is_ncname, is_space, trim};

impl Atomic {
    /// Casts text.
    pub fn parse(text: &str, target: Type) -> Result<Self> {
        let token = trim(text);
        let value = match target {
            Type::Untyped | Type::AnyAtomic => Some(Self::untyped(text)),
            Type::String => Some(text.into()),
            Type::Double | Type::Numeric => parse_floating(token).map(Self::Double),
            Type::Float => parse_floating(token).map(Self::Float),
            Type::Decimal => match parse_decimal(token) {
                None if number::split_decimal(token).is_some() => {
                    return Err(number::too_large("FOCA0001", &excerpt(token)));
                }
                number => number.map(Self::Decimal),
            },
            Type::Boolean => parse_boolean(token).map(Self::Boolean),
            Type::AnyUri => is_uri(token).then(|| Self::any_uri(collapse(token))),
            Type::NormalizedString => Some(Self::String(text.replace(is_space, " ").into(), target)),
            Type::Token => Some(Self::String(collapse(text).into(), target)),
            Type::Duration | Type::YearMonthDuration | Type::DayTimeDuration => return duration(token, target),
            Type::HexBinary => hex::decode(token).ok().map(|bytes| Self::Binary(bytes.into(), target)),
            Type::Base64Binary => {
                let bytes = BASE64_STANDARD.decode(token.replace(is_space, ""));
                bytes.ok().map(|bytes| Self::Binary(bytes.into(), target))
            }
            Type::QName | Type::Notation => {
                let message = format!("only a literal can be cast to {target}; use resolve-QName() or QName()");
                return Err(error("XPTY0004", message));
            }
            _ if target.range().is_some() => return integer(token, target),
            _ if let Some(kind) = target.moment_kind() => {
                return Moment::parse(token, kind).map(Self::Moment).map_err(|cause| time_error(&cause, "FODT0001"));
            }
            _ => is_name_of(token, target).then(|| Self::String(token.into(), target)),
        };
        value.ok_or_else(|| invalid(text, target))
    }

    /// `namespace` is given an empty prefix for the default namespace.
    pub fn parse_qname(text: &str, namespace: &dyn Fn(&str) -> Option<Arc<str>>) -> Result<Self> {
        let (prefix, local) = name::split(trim(text)).map_err(|_| invalid(text, Type::QName))?;
        let namespace = namespace(prefix).or_else(|| prefix.is_empty().then(Arc::default));
        let unbound = || error("FONS0004", format!("the prefix `{}` is not declared", excerpt(prefix)));
        Ok(Self::qname(prefix, QName::new(namespace.ok_or_else(unbound)?, local)))
    }
}

pub(super) fn invalid(text: &str, target: Type) -> Box<Error> {
    error("FORG0001", format!("`{}` is not a valid {target}", excerpt(text)))
}

fn time_error(cause: &TimeError, overflow: &'static str) -> Box<Error> {
    error(if cause.is_too_large { overflow } else { "FORG0001" }, cause.to_string())
}

fn parse_boolean(token: &str) -> Option<bool> {
    match token {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

fn integer(token: &str, target: Type) -> Result<Atomic> {
    let number = match token.parse::<i64>() {
        Ok(number) => number.into(),
        Err(_) if token.contains('.') || number::split_decimal(token).is_none() => return Err(invalid(token, target)),
        Err(_) => Atomic::integer(parse_decimal(token).ok_or_else(|| number::too_large("FOCA0003", &excerpt(token)))?),
    };
    number.restricted(target)
}

fn duration(token: &str, target: Type) -> Result<Atomic> {
    let has_other_units = match target {
        Type::YearMonthDuration => token.contains(['D', 'T']),
        Type::DayTimeDuration => token.split('T').next().is_some_and(|date| date.contains(['Y', 'M'])),
        _ => false,
    };
    if has_other_units {
        return Err(invalid(token, target));
    }
    Duration::parse(token)
        .map(|length| Atomic::Duration(length, target))
        .map_err(|cause| time_error(&cause, "FODT0002"))
}

/// XML Schema allows whatever escaping can make a URI of.
fn is_uri(token: &str) -> bool {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    !token.starts_with(':') && token.split('%').skip(1).all(is_escape)
}

fn is_name_of(token: &str, target: Type) -> bool {
    let is_nmtoken = || !token.is_empty() && token.chars().all(|c| c == ':' || is_name_char(c));
    match target {
        Type::Language => token.split('-').enumerate().all(|(at, part)| {
            (1..=8).contains(&part.len())
                && part.bytes().all(|b| b.is_ascii_alphabetic() || (at > 0 && b.is_ascii_digit()))
        }),
        Type::NmToken => is_nmtoken(),
        Type::Name => token.starts_with(|c| c == ':' || is_name_start(c)) && is_nmtoken(),
        _ => is_ncname(token),
    }
}

/// `text` with single spaces between its words.
pub fn collapse(text: &str) -> Cow<'_, str> {
    let text = trim(text);
    if !text.contains(['\t', '\n', '\r']) && !text.contains("  ") {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for word in text.split(is_space).filter(|word| !word.is_empty()) {
        out.extend([if out.is_empty() { "" } else { " " }, word]);
    }
    out.into()
}

/// What a cast to `xs:string` gives.
impl fmt::Display for Atomic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untyped(text) | Self::String(text, _) | Self::AnyUri(text) => f.write_str(text),
            Self::Boolean(boolean) => boolean.fmt(f),
            Self::Integer(number, _) => number.fmt(f),
            Self::BigInteger(number, _) | Self::Decimal(number) => number.normalize().fmt(f),
            Self::Float(number) => number::write_floating(f, *number, 1e-6),
            Self::Double(number) => number::write_floating(f, *number, 1e-6),
            Self::Duration(length, Type::YearMonthDuration) if length.months() == 0 => f.write_str("P0M"),
            Self::Duration(length, _) => length.fmt(f),
            Self::Moment(moment) => moment.fmt(f),
            Self::QName(name) => name.fmt(f),
            Self::Binary(bytes, Type::HexBinary) => f.write_str(&hex::encode_upper(bytes)),
            Self::Binary(bytes, _) => Base64Display::new(bytes, &BASE64_STANDARD).fmt(f),
        }
    }
}
