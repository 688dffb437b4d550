//! How long something is kept before it is deleted. Here `6m` is refused: it means minutes, where people who speak of
//! retention mean months.

use std::{fmt, str::FromStr};

use baton_model::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeptFor(pub Span);

/// The number in a duration such as `6m`.
fn bare_minutes(text: &str) -> Option<&str> {
    let number = text.trim().strip_suffix(['m', 'M'])?.trim_end();
    number.parse::<f64>().is_ok().then_some(number)
}

impl FromStr for KeptFor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = crate::excerpt(text);
        if let Some(number) = bare_minutes(text).map(crate::excerpt) {
            return Err(format!("expected P{number}M for months or PT{number}M for minutes, found {found:?}"));
        }
        match text.parse::<Span>().map_err(|error| error.to_string())? {
            span if span.is_positive() || span == Span::ZERO => Ok(Self(span)),
            _ => Err(format!("expected a duration that is not negative, found {found:?}")),
        }
    }
}

impl fmt::Display for KeptFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.to_string();
        match bare_minutes(&text) {
            Some(number) => write!(f, "PT{number}M"),
            None => f.write_str(text.strip_suffix("T0.000S").unwrap_or(&text)),
        }
    }
}
