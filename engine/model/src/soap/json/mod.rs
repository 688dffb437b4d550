//! An element as JSON, and JSON as an element, by the element's type.
//!
//! A child is a key by its local name, and an array if it may repeat. An attribute is `@name`, the text beside
//! attributes is `#text`, and a derived type is named by `xsi:type`. Names, namespaces and order come from the schema,
//! so a value can only ever be text.

mod read;
mod write;

use std::str::FromStr;

use bigdecimal::BigDecimal;
pub(super) use read::Reading;

use super::types::{Field, Scalar, Type};
use crate::{diagnostic::hint, excerpt, value::BodyError};

const TEXT: &str = "#text";
const TYPE: &str = "xsi:type";
/// Of a number's text, and of its exponent.
const MOST_DIGITS: usize = 400;

/// What does not fit, and the path to it.
pub(super) struct Misfit {
    path: String,
    cause: String,
}

impl Misfit {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { path: String::new(), cause: cause.into() }
    }

    pub fn inside(self, key: &str, index: Option<usize>) -> Self {
        let index = index.map(|index| format!("[{index}]")).unwrap_or_default();
        let dot = if key.is_empty() && !index.is_empty() { "" } else { "." };
        Self { path: format!("{dot}{}{index}{}", excerpt(key), self.path), ..self }
    }

    pub fn unknown<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> Self {
        Self::new(format!("the WSDL has no `{}` here; {}", excerpt(key), hint(key, &Vec::from_iter(known))))
    }

    fn missing(key: &str) -> Self {
        Self::new(format!("expected `{key}`, which the WSDL requires, found none"))
    }
}

impl From<Misfit> for BodyError {
    fn from(Misfit { path, cause }: Misfit) -> Self {
        Self(if path.is_empty() { cause } else { format!("at {path}: {cause}") })
    }
}

/// The spelling of a number or a boolean that JSON and XML Schema share. `None` for text.
fn literal(scalar: Scalar, text: &str) -> Result<Option<String>, Misfit> {
    let number = |text: &str| {
        let is_plain = text.len() <= MOST_DIGITS && text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte));
        let number = BigDecimal::from_str(Some(text).filter(|_| is_plain)?).ok()?;
        let scale = Some(number.fractional_digit_count()).filter(|it| it.unsigned_abs() <= MOST_DIGITS as u64)?;
        let kept = number.with_scale(if scalar == Scalar::Integer { 0 } else { scale.max(0) });
        (kept == number).then(|| kept.to_plain_string())
    };
    let (found, wanted) = match (scalar, text.trim()) {
        (Scalar::Text, _) | (Scalar::Double, "INF" | "-INF" | "NaN") => return Ok(None),
        (Scalar::Boolean, "true" | "1") => (Some("true".to_owned()), ""),
        (Scalar::Boolean, "false" | "0") => (Some("false".to_owned()), ""),
        (Scalar::Boolean, _) => (None, "true or false"),
        (Scalar::Integer, text) => (number(text), "a whole number"),
        (Scalar::Decimal | Scalar::Double, text) => (number(text), "a number"),
    };
    found.map(Some).ok_or_else(|| Misfit::new(format!("expected {wanted}, found `{}`", excerpt(text))))
}

fn keys(of: &Type) -> impl Iterator<Item = &str> {
    of.fields.iter().map(|field| field.key.as_str())
}

/// Children that repeat together are arrays side by side, so only their places tell which belong together.
fn check_groups<'f>(counts: impl Iterator<Item = (&'f Field, usize)>) -> Result<(), Misfit> {
    let grouped = Vec::from_iter(counts.filter(|(field, count)| field.group.is_some() && *count > 0));
    match grouped.windows(2).find(|pair| pair[0].0.group == pair[1].0.group && pair[0].1 != pair[1].1) {
        Some([(one, _), (other, _)]) => Err(Misfit::new(format!(
            "`{}` and `{}` repeat together, but not equally often, which JSON cannot show; use XML, with as=\"xml\"",
            one.key, other.key
        ))),
        _ => Ok(()),
    }
}
