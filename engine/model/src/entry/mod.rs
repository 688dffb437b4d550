//! The typed values of maps, streams and properties, and their JSON.
//!
//! Bytes are a string in base64, and a number that JSON lacks is the string `NaN`, `Infinity` or `-Infinity`. Together
//! with its [`Type`], the JSON gives the value back exactly.

mod types;

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use jaq_json::{Num, Val};
use serde::{Deserialize, Serialize};

pub use self::types::{Types, list_of};
use crate::{excerpt, json};

/// How many maps and lists may lie inside one another, the body included.
pub const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// A UTF-16 code unit.
    Char(u16),
    String(String),
    Bytes(Bytes),
    List(Vec<Entry>),
    Map(Vec<(String, Entry)>),
}

/// Java's type of a single value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Char,
    String,
    Bytes,
}

impl Type {
    /// The error lists the types.
    pub fn named(name: &str) -> Result<Self, String> {
        let all = <Self as strum::VariantNames>::VARIANTS;
        name.parse().map_err(|_| format!("expected one of the types {}, found `{}`", all.join(", "), excerpt(&name)))
    }

    /// A value as this type, if it is one without loss. Null stays null.
    pub fn read(self, value: &Val) -> Result<Entry, String> {
        let text = json::text(value);
        let entry = match (self, value) {
            (_, Val::Null) => Some(Entry::Null),
            (_, Val::Arr(_) | Val::Obj(_)) => None,
            (Self::Boolean, _) => text.parse().ok().map(Entry::Boolean),
            (Self::Byte, _) => whole(&text).map(Entry::Byte),
            (Self::Short, _) => whole(&text).map(Entry::Short),
            (Self::Int, _) => whole(&text).map(Entry::Int),
            (Self::Long, _) => whole(&text).map(Entry::Long),
            (Self::Float, _) => fractional(&text).map(Entry::Float),
            (Self::Double, _) => fractional(&text).map(Entry::Double),
            (Self::Char, Val::Num(_)) => whole(&text).map(Entry::Char),
            (Self::Char, _) => text.parse::<char>().ok().and_then(|only| u16::try_from(only).ok()).map(Entry::Char),
            (Self::String, _) => Some(Entry::String(text)),
            (Self::Bytes, Val::BStr(bytes)) => Some(Entry::Bytes((**bytes).clone())),
            (Self::Bytes, Val::TStr(_)) => STANDARD.decode(text).ok().map(|bytes| Entry::Bytes(bytes.into())),
            (Self::Bytes, _) => None,
        };
        entry.ok_or_else(|| format!("{} does not fit the type `{self}`", excerpt(value)))
    }
}

/// `5.0` is whole too.
fn whole<T: FromStr>(text: &str) -> Option<T> {
    match text.split_once('.') {
        Some((digits, fraction)) if fraction.bytes().all(|digit| digit == b'0') => digits.parse().ok(),
        _ => text.parse().ok(),
    }
}

/// A number that is too large for the type is not infinity.
fn fractional<T: FromStr + Copy + Into<f64>>(text: &str) -> Option<T> {
    let is_named = matches!(text, "NaN" | "Infinity" | "-Infinity");
    text.parse().ok().filter(|number: &T| is_named || (*number).into().is_finite())
}

/// With the fewest digits that give the number back, and always with a point or an exponent.
fn fractional_json<T: fmt::Debug + Copy + Into<f64>>(number: T) -> Val {
    match number.into() {
        f64::INFINITY => json::string("Infinity"),
        f64::NEG_INFINITY => json::string("-Infinity"),
        wide if wide.is_nan() => json::string("NaN"),
        _ => Val::Num(Num::Dec(format!("{number:?}").into())),
    }
}

impl Entry {
    pub fn json(&self) -> Val {
        let integer = |number: i64| Val::Num(Num::from_integral(number));
        match self {
            Self::Null => Val::Null,
            Self::Boolean(flag) => Val::Bool(*flag),
            Self::Byte(number) => integer((*number).into()),
            Self::Short(number) => integer((*number).into()),
            Self::Int(number) => integer((*number).into()),
            Self::Long(number) => integer(*number),
            Self::Float(number) => fractional_json(*number),
            Self::Double(number) => fractional_json(*number),
            // Half of a surrogate pair is no text.
            Self::Char(unit) => char::from_u32((*unit).into()).map_or_else(|| integer((*unit).into()), json::string),
            Self::String(text) => json::string(text),
            Self::Bytes(bytes) => Val::utf8_str(STANDARD.encode(bytes)),
            Self::List(items) => items.iter().map(Self::json).collect(),
            Self::Map(entries) => {
                Val::obj(entries.iter().map(|(name, entry)| (json::string(name), entry.json())).collect())
            }
        }
    }

    /// `None` for a null, a list or a map.
    pub fn java_type(&self) -> Option<Type> {
        match self {
            Self::Boolean(_) => Some(Type::Boolean),
            Self::Int(_) => Some(Type::Int),
            Self::Long(_) => Some(Type::Long),
            Self::Double(_) => Some(Type::Double),
            Self::String(_) => Some(Type::String),
            other => other.hidden_type(),
        }
    }

    /// Its type, unless that is what [`Self::from_json`] would give its JSON anyway.
    pub fn hidden_type(&self) -> Option<Type> {
        match self {
            Self::Byte(_) => Some(Type::Byte),
            Self::Short(_) => Some(Type::Short),
            Self::Long(number) if i32::try_from(*number).is_ok() => Some(Type::Long),
            Self::Float(_) => Some(Type::Float),
            Self::Double(number) if !number.is_finite() => Some(Type::Double),
            Self::Char(_) => Some(Type::Char),
            Self::Bytes(_) => Some(Type::Bytes),
            _ => None,
        }
    }

    /// What `types` does not name is a string, a boolean, an int, a long if it is too large for that, or a double.
    pub fn from_json(value: &Val, types: &Types) -> Result<Self, String> {
        Self::read(value, Some(types), MAX_DEPTH)
    }

    fn read(value: &Val, types: Option<&Types>, levels: usize) -> Result<Self, String> {
        let inner = |name: &str, value| {
            let entry = Self::read(value, types.and_then(|types| types.of(name)), levels - 1);
            entry.map_err(|cause| format!("at `{}`: {cause}", excerpt(&name)))
        };
        Ok(match (value, types) {
            (Val::Arr(_) | Val::Obj(_), _) if levels == 0 => {
                return Err(format!("expected at most {MAX_DEPTH} levels of objects and arrays inside one another"));
            }
            // The type of a list is that of each item.
            (Val::Arr(items), Some(Types::One(_))) => {
                Self::List(items.iter().map(|item| Self::read(item, types, levels - 1)).collect::<Result<_, _>>()?)
            }
            (_, Some(Types::One(wanted))) => wanted.read(value)?,
            (Val::Arr(items), _) => {
                let items = items.iter().enumerate().map(|(index, item)| inner(&index.to_string(), item));
                Self::List(items.collect::<Result<_, _>>()?)
            }
            (Val::Obj(entries), _) => {
                let entries = entries.iter().map(|(name, value)| (json::text(name), value));
                let entries = entries.map(|(name, value)| inner(&name, value).map(|entry| (name, entry)));
                Self::Map(entries.collect::<Result<_, _>>()?)
            }
            (Val::Null, _) => Self::Null,
            (Val::Bool(flag), _) => Self::Boolean(*flag),
            (Val::TStr(_), _) => Self::String(json::text(value)),
            (Val::BStr(bytes), _) => Self::Bytes((**bytes).clone()),
            (Val::Num(number), _) => {
                let digits = number.to_string();
                let entry = match number {
                    Num::Int(_) | Num::BigInt(_) => digits.parse().ok().map(Self::integer),
                    Num::Float(_) | Num::Dec(_) => fractional(&digits).map(Self::Double),
                };
                // Java can read a number from a string, and no digit is lost.
                entry.unwrap_or(Self::String(digits))
            }
        })
    }

    pub(crate) fn integer(number: i64) -> Self {
        i32::try_from(number).map_or(Self::Long(number), Self::Int)
    }

    pub(crate) fn is_deeper_than(&self, levels: usize) -> bool {
        match self {
            Self::List(items) => levels == 0 || items.iter().any(|item| item.is_deeper_than(levels - 1)),
            Self::Map(entries) => levels == 0 || entries.iter().any(|(_, entry)| entry.is_deeper_than(levels - 1)),
            _ => false,
        }
    }
}
