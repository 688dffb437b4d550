//! The durations, dates and times of XML Schema, parsed strictly. Months and years are calendar units, and
//! everything is exact to the nanosecond: further digits of a second are dropped.

mod duration;
mod moment;

use std::fmt;

use chrono::{DateTime, SubsecRound, Utc};

use crate::excerpt;
pub use duration::Duration;
pub use moment::{Moment, MomentKind};

pub(crate) const SECOND: i128 = 1_000_000_000;
pub(crate) const MINUTE: i128 = 60 * SECOND;
pub(crate) const HOUR: i128 = 60 * MINUTE;
pub(crate) const DAY: i128 = 24 * HOUR;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is {} xsd:{kind}; write it like {example}", if *.is_too_large { "too large for an" } else { "not a valid" })]
pub struct TimeError {
    text: String,
    kind: &'static str,
    example: &'static str,
    /// It is rightly written, but beyond what can be held.
    pub(crate) is_too_large: bool,
}

impl TimeError {
    fn new(text: &str, kind: &'static str, example: &'static str, is_too_large: bool) -> Self {
        Self { text: excerpt(text), kind, example, is_too_large }
    }
}

/// Parses an `xsd:dateTime`, to the millisecond. A value without a time zone is in UTC.
pub fn parse_date_time(text: &str) -> Result<DateTime<Utc>, TimeError> {
    Moment::parse(text, MomentKind::DateTime).map(|moment| moment.to_utc().trunc_subsecs(3))
}

/// Parses an `xsd:date` as the instant at which that day starts.
pub fn parse_date(text: &str) -> Result<DateTime<Utc>, TimeError> {
    Moment::parse(text, MomentKind::Date).map(Moment::to_utc)
}

/// Parses a deadline, which is an `xsd:dateTime` or an `xsd:date`.
pub fn parse_deadline(text: &str) -> Result<DateTime<Utc>, TimeError> {
    parse_date(text).or_else(|_| parse_date_time(text))
}

/// A number too large for the type is read as the largest.
pub(crate) fn digits(text: &str) -> Option<u64> {
    let add = |sum: u64, b: u8| b.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add((b - b'0').into()));
    text.bytes().try_fold(0, add).filter(|_| !text.is_empty())
}

/// The digits of whole seconds, and the nanoseconds after them.
fn split_fraction(seconds: &str) -> Option<(&str, u32)> {
    let Some((whole, fraction)) = seconds.split_once('.') else { return Some((seconds, 0)) };
    digits(fraction)?;
    let kept = &fraction[..fraction.len().min(9)];
    Some((whole, digits(kept)? as u32 * 10_u32.pow(9 - kept.len() as u32)))
}

fn write_fraction(f: &mut fmt::Formatter<'_>, mut nanos: u32) -> fmt::Result {
    if nanos == 0 {
        return Ok(());
    }
    let mut width = 9;
    while nanos.is_multiple_of(10) {
        (nanos, width) = (nanos / 10, width - 1);
    }
    write!(f, ".{nanos:0width$}")
}

/// A time zone as `+01:00`, or with another separator.
pub(crate) fn offset(zone: i16, separator: &str) -> String {
    format!("{}{:02}{separator}{:02}", if zone < 0 { '-' } else { '+' }, zone.abs() / 60, zone.abs() % 60)
}
