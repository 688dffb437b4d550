//! The durations, dates and times of XML Schema, parsed strictly. Months and years are calendar units, and
//! everything is exact to the millisecond: further digits of a second are dropped.

use std::fmt;

use chrono::{Datelike, FixedOffset, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc};

use crate::{excerpt, name::trim};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a valid {kind}; write it like {example}")]
pub struct TimeError {
    text: String,
    kind: &'static str,
    example: &'static str,
}

fn parse_as<T>(
    text: &str,
    kind: &'static str,
    example: &'static str,
    parse: fn(&str) -> Option<T>,
) -> Result<T, TimeError> {
    parse(trim(text)).ok_or_else(|| TimeError { text: excerpt(text), kind, example })
}

/// An `xsd:duration`. The two parts never have opposite signs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Duration {
    pub months: i64,
    pub millis: i64,
}

impl Duration {
    pub fn parse(text: &str) -> Result<Self, TimeError> {
        parse_as(text, "xsd:duration", "PT30S or P1DT12H", |text| {
            let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
            let body = text.strip_prefix('P').filter(|body| !body.is_empty() && !body.ends_with('T'))?;
            let (mut date, mut time) = body.split_once('T').unwrap_or((body, ""));
            let months = take(&mut date, 'Y', 12)?.checked_add(take(&mut date, 'M', 1)?)?;
            let days = take(&mut date, 'D', 86_400_000)?;
            let clock = take(&mut time, 'H', 3_600_000)?.checked_add(take(&mut time, 'M', 60_000)?)?;
            let seconds = if time.is_empty() { 0 } else { seconds_as_millis(time.strip_suffix('S')?)? };
            let millis = days.checked_add(clock)?.checked_add(seconds)?;
            date.is_empty().then_some(Self { months: sign * months, millis: sign * millis })
        })
    }

    /// The time this long after `local`, or `None` outside the calendar's range. Months are added first,
    /// and a day that the new month lacks becomes its last.
    pub fn add_to(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let months = Months::new(self.months.unsigned_abs().try_into().ok()?);
        let moved = if self.months < 0 { local.checked_sub_months(months) } else { local.checked_add_months(months) };
        moved?.checked_add_signed(TimeDelta::try_milliseconds(self.millis)?)
    }

    pub fn is_negative(self) -> bool {
        self.months < 0 || self.millis < 0
    }
}

/// Takes a number and its unit from the front of `text`, and scales it. A missing unit counts as zero.
fn take(text: &mut &str, unit: char, scale: i64) -> Option<i64> {
    let Some((number, rest)) = text.split_once(unit) else { return Some(0) };
    *text = rest;
    digits(number)?.checked_mul(scale)
}

fn digits(text: &str) -> Option<i64> {
    text.bytes().all(|b| b.is_ascii_digit()).then(|| text.parse().ok())?
}

fn two_digits(text: &str) -> Option<u32> {
    digits(text).filter(|_| text.len() == 2).map(|number| number as u32)
}

fn seconds_as_millis(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    if fraction.is_empty() || !fraction.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    digits(whole)?.checked_mul(1000)?.checked_add(digits(&format!("{fraction:0<3.3}"))?)
}

fn write_fraction(f: &mut fmt::Formatter<'_>, millis: u64) -> fmt::Result {
    if millis == 0 { Ok(()) } else { f.write_str(format!(".{millis:03}").trim_end_matches('0')) }
}

/// The canonical form, such as `P1Y2M` or `PT1M30.5S`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (months, millis) = (self.months.unsigned_abs(), self.millis.unsigned_abs());
        let part =
            |f: &mut fmt::Formatter<'_>, count, unit| if count > 0 { write!(f, "{count}{unit}") } else { Ok(()) };
        f.write_str(if self.is_negative() { "-P" } else { "P" })?;
        part(f, months / 12, 'Y')?;
        part(f, months % 12, 'M')?;
        part(f, millis / 86_400_000, 'D')?;
        let is_zero = months == 0 && millis == 0;
        if millis % 86_400_000 > 0 || is_zero {
            f.write_str("T")?;
        }
        part(f, millis / 3_600_000 % 24, 'H')?;
        part(f, millis / 60_000 % 60, 'M')?;
        if millis % 60_000 > 0 || is_zero {
            write!(f, "{}", millis / 1000 % 60)?;
            write_fraction(f, millis % 1000)?;
            f.write_str("S")?;
        }
        Ok(())
    }
}

/// Which of the three schema types a [`Moment`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MomentKind {
    DateTime,
    Date,
    Time,
}

/// An `xsd:dateTime`, `xsd:date` or `xsd:time`, with its time zone if it was written with one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Moment {
    pub kind: MomentKind,
    pub local: NaiveDateTime,
    pub zone: Option<FixedOffset>,
}

/// The day on which XPath compares times that have no date.
const REFERENCE_DAY: NaiveDate = NaiveDate::from_ymd_opt(1972, 12, 31).expect("this day exists");

impl Moment {
    pub fn parse(text: &str, kind: MomentKind) -> Result<Self, TimeError> {
        let (local, zone) = match kind {
            MomentKind::DateTime => parse_as(text, "xsd:dateTime", "2030-01-31T17:00:00Z", |text| {
                let (text, zone) = split_zone(text)?;
                let (date, time) = text.split_once('T')?;
                Some((at_time(day(date)?, time)?, zone))
            }),
            MomentKind::Date => parse_as(text, "xsd:date", "2030-01-31", |text| {
                split_zone(text).and_then(|(date, zone)| Some((day(date)?.into(), zone)))
            }),
            MomentKind::Time => parse_as(text, "xsd:time", "17:00:00", |text| {
                split_zone(text).and_then(|(time, zone)| Some((at_time(REFERENCE_DAY, time)?, zone)))
            }),
        }?;
        Ok(Self { kind, local, zone }.to_kind(kind))
    }

    /// The same moment without the fields that `kind` lacks.
    pub(crate) fn to_kind(self, kind: MomentKind) -> Self {
        let local = match kind {
            MomentKind::DateTime => self.local,
            MomentKind::Date => self.local.date().into(),
            MomentKind::Time => REFERENCE_DAY.and_time(self.local.time()),
        };
        Self { kind, local, zone: self.zone }
    }

    /// The instant at which this starts. A value without a time zone is in UTC.
    pub fn to_utc(self) -> chrono::DateTime<Utc> {
        self.zone.and_then(|zone| self.local.checked_sub_offset(zone)).unwrap_or(self.local).and_utc()
    }
}

/// Parses an `xsd:dateTime`. A value without a time zone is in UTC.
pub fn parse_date_time(text: &str) -> Result<chrono::DateTime<Utc>, TimeError> {
    Moment::parse(text, MomentKind::DateTime).map(Moment::to_utc)
}

/// Parses an `xsd:date` as the instant at which that day starts.
pub fn parse_date(text: &str) -> Result<chrono::DateTime<Utc>, TimeError> {
    Moment::parse(text, MomentKind::Date).map(Moment::to_utc)
}

/// Parses a deadline, which is an `xsd:dateTime` or an `xsd:date`.
pub fn parse_deadline(text: &str) -> Result<chrono::DateTime<Utc>, TimeError> {
    parse_date(text).or_else(|_| parse_date_time(text))
}

fn split_zone(text: &str) -> Option<(&str, Option<FixedOffset>)> {
    if let Some(rest) = text.strip_suffix('Z') {
        return Some((rest, FixedOffset::east_opt(0)));
    }
    let [.., sign @ (b'+' | b'-'), _, _, b':', _, _] = text.as_bytes() else { return Some((text, None)) };
    let (rest, zone) = text.split_at(text.len() - 6);
    let minutes = two_digits(&zone[1..3])? * 60 + two_digits(&zone[4..]).filter(|&minutes| minutes < 60)?;
    let seconds = minutes as i32 * if *sign == b'-' { -60 } else { 60 };
    (minutes <= 14 * 60).then(|| (rest, FixedOffset::east_opt(seconds)))
}

fn day(text: &str) -> Option<NaiveDate> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    if year.len() < 4 || (year.len() > 4 && year.starts_with('0')) {
        return None;
    }
    let year = i32::try_from(digits(year)?).ok().filter(|&year| year != 0)?;
    NaiveDate::from_ymd_opt(sign * year, two_digits(month)?, two_digits(day)?)
}

fn at_time(day: NaiveDate, text: &str) -> Option<NaiveDateTime> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, seconds) = rest.split_once(':')?;
    let second = two_digits(seconds.split('.').next()?)?;
    match (two_digits(hour)?, two_digits(minute)?, second, (seconds_as_millis(seconds)? % 1000) as u32) {
        (24, 0, 0, 0) => Some(day.succ_opt()?.into()),
        (hour, minute, second, milli) => {
            Some(day.and_time(NaiveTime::from_hms_milli_opt(hour, minute, second, milli)?))
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let local = self.local;
        if self.kind != MomentKind::Time {
            let sign = if local.year() < 0 { "-" } else { "" };
            write!(f, "{sign}{:04}-{:02}-{:02}", local.year().abs(), local.month(), local.day())?;
        }
        if self.kind != MomentKind::Date {
            let separator = if self.kind == MomentKind::DateTime { "T" } else { "" };
            write!(f, "{separator}{:02}:{:02}:{:02}", local.hour(), local.minute(), local.second())?;
            write_fraction(f, u64::from(local.nanosecond() / 1_000_000))?;
        }
        match self.zone {
            Some(zone) if zone.local_minus_utc() == 0 => f.write_str("Z"),
            Some(zone) => write!(f, "{zone}"),
            None => Ok(()),
        }
    }
}
