//! `xsd:dateTime`, and the types that have only some of its fields. The missing fields are always those of the day on
//! which XPath compares such values, so two of one kind compare as instants.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc};

use super::{TimeError, digits, offset, split_fraction, write_fraction};
use crate::trim;

/// Which schema type a [`Moment`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MomentKind {
    DateTime,
    Date,
    Time,
    GYearMonth,
    GYear,
    GMonthDay,
    GDay,
    GMonth,
}

impl MomentKind {
    fn name_and_example(self) -> (&'static str, &'static str) {
        match self {
            Self::DateTime => ("dateTime", "2030-01-31T17:00:00Z"),
            Self::Date => ("date", "2030-01-31"),
            Self::Time => ("time", "17:00:00"),
            Self::GYearMonth => ("gYearMonth", "2030-01"),
            Self::GYear => ("gYear", "2030"),
            Self::GMonthDay => ("gMonthDay", "--01-31"),
            Self::GDay => ("gDay", "---31"),
            Self::GMonth => ("gMonth", "--01"),
        }
    }
}

/// A date, a time or both, with its time zone if it was written with one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Moment {
    pub kind: MomentKind,
    pub local: NaiveDateTime,
    /// In minutes east of Greenwich.
    pub zone: Option<i16>,
}

const REFERENCE_DAY: NaiveDate = NaiveDate::from_ymd_opt(1972, 12, 31).expect("this day exists");
/// A little short of the calendar's end, so that any moment can be moved to another time zone.
const LAST_YEAR: u32 = 262_000;

impl Moment {
    pub(crate) const MAX_ZONE: i16 = 14 * 60;

    /// Without the fields that `kind` lacks. `None` if the year is too far away.
    pub(crate) fn new(kind: MomentKind, local: NaiveDateTime, zone: Option<i16>) -> Option<Self> {
        (local.year().unsigned_abs() <= LAST_YEAR).then(|| Self { kind, local, zone }.to_kind(kind))
    }

    pub fn parse(text: &str, kind: MomentKind) -> Result<Self, TimeError> {
        let mut is_too_large = false;
        let (name, example) = kind.name_and_example();
        match read(trim(text), kind, &mut is_too_large) {
            Some(moment) if !is_too_large => Ok(moment),
            moment => Err(TimeError::new(text, name, example, moment.is_some())),
        }
    }

    /// The same moment without the fields that `kind` lacks.
    pub(crate) fn to_kind(self, kind: MomentKind) -> Self {
        let at = self.local;
        let day = |year, month, day| NaiveDate::from_ymd_opt(year, month, day).map_or(at, NaiveDateTime::from);
        let local = match kind {
            MomentKind::DateTime => at,
            MomentKind::Date => at.date().into(),
            MomentKind::Time => REFERENCE_DAY.and_time(at.time()),
            MomentKind::GYearMonth => day(at.year(), at.month(), 1),
            MomentKind::GYear => day(at.year(), 1, 1),
            MomentKind::GMonthDay => day(REFERENCE_DAY.year(), at.month(), at.day()),
            MomentKind::GDay => day(REFERENCE_DAY.year(), REFERENCE_DAY.month(), at.day()),
            MomentKind::GMonth => day(REFERENCE_DAY.year(), at.month(), 1),
        };
        Self { kind, local, zone: self.zone }
    }

    /// The instant at which this starts. A value without a time zone is in UTC.
    pub fn to_utc(self) -> DateTime<Utc> {
        let moved = self.zone.and_then(|zone| self.local.checked_sub_signed(TimeDelta::minutes(zone.into())));
        moved.unwrap_or(self.local).and_utc()
    }

    /// The same instant in another time zone. A moment without a zone keeps its fields, as does one that loses it.
    pub(crate) fn in_zone(self, zone: Option<i16>) -> Option<Self> {
        let minutes = self.zone.zip(zone).map_or(0, |(from, to)| to - from);
        Self::new(self.kind, self.local.checked_add_signed(TimeDelta::minutes(minutes.into()))?, zone)
    }

    /// As it is written. XML Schema 1.0 has no year 0, so the year before 1 is -1.
    pub(crate) fn year(self) -> i32 {
        self.local.year() - i32::from(self.local.year() <= 0)
    }
}

fn read(text: &str, kind: MomentKind, is_too_large: &mut bool) -> Option<Moment> {
    let (mut rest, zone) = split_zone(text)?;
    let rest = &mut rest;
    let mut year = |rest: &mut &str| year(rest, is_too_large);
    let (year, month, day) = match kind {
        MomentKind::DateTime | MomentKind::Date => (year(rest)?, field(rest, "-")?, field(rest, "-")?),
        MomentKind::Time => (REFERENCE_DAY.year(), 1, 1),
        MomentKind::GYearMonth => (year(rest)?, field(rest, "-")?, 1),
        MomentKind::GYear => (year(rest)?, 1, 1),
        MomentKind::GMonthDay => (REFERENCE_DAY.year(), field(rest, "--")?, field(rest, "-")?),
        MomentKind::GDay => (REFERENCE_DAY.year(), 1, field(rest, "---")?),
        MomentKind::GMonth => (REFERENCE_DAY.year(), field(rest, "--")?, 1),
    };
    let day = NaiveDate::from_ymd_opt(year, month, day)?;
    let local = match kind {
        MomentKind::DateTime => at_time(day, rest.strip_prefix('T')?)?,
        MomentKind::Time => at_time(day, rest)?,
        _ => rest.is_empty().then(|| day.into())?,
    };
    Moment::new(kind, local, zone)
}

fn split_zone(text: &str) -> Option<(&str, Option<i16>)> {
    if let Some(rest) = text.strip_suffix('Z') {
        return Some((rest, Some(0)));
    }
    let [.., sign @ (b'+' | b'-'), _, _, b':', _, _] = text.as_bytes() else { return Some((text, None)) };
    let zone = &mut &text[text.len() - 5..];
    let minutes = (field(zone, "")? * 60 + field(zone, ":").filter(|&minutes| minutes < 60)?) as i16;
    (minutes <= Moment::MAX_ZONE)
        .then(|| (&text[..text.len() - 6], Some(if *sign == b'-' { -minutes } else { minutes })))
}

/// Takes `start` and two digits.
fn field(rest: &mut &str, start: &str) -> Option<u32> {
    let (number, after) = rest.strip_prefix(start)?.split_at_checked(2)?;
    *rest = after;
    digits(number).map(|number| number as u32)
}

fn year(rest: &mut &str, is_too_large: &mut bool) -> Option<i32> {
    let is_negative = crate::scan::eat(rest, "-");
    let (text, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    let is_padded = text.len() == 4 || (text.len() > 4 && !text.starts_with('0'));
    let year = digits(text).filter(|&year| is_padded && year != 0)?;
    *is_too_large = year > LAST_YEAR.into();
    // The rest of the text is still checked, in a leap year.
    Some(if *is_too_large {
        REFERENCE_DAY.year()
    } else if is_negative {
        1 - year as i32
    } else {
        year as i32
    })
}

fn at_time(day: NaiveDate, text: &str) -> Option<NaiveDateTime> {
    let (mut rest, nanos) = split_fraction(text)?;
    match (field(&mut rest, "")?, field(&mut rest, ":")?, field(&mut rest, ":")?, nanos) {
        _ if !rest.is_empty() => None,
        (24, 0, 0, 0) => Some(day.succ_opt()?.into()),
        (hour, minute, second, _) => Some(day.and_time(NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?)),
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (at, year, sign) = (self.local, self.year().abs(), if self.year() < 0 { "-" } else { "" });
        let (month, day) = (at.month(), at.day());
        match self.kind {
            MomentKind::DateTime => write!(f, "{sign}{year:04}-{month:02}-{day:02}T"),
            MomentKind::Date => write!(f, "{sign}{year:04}-{month:02}-{day:02}"),
            MomentKind::Time => Ok(()),
            MomentKind::GYearMonth => write!(f, "{sign}{year:04}-{month:02}"),
            MomentKind::GYear => write!(f, "{sign}{year:04}"),
            MomentKind::GMonthDay => write!(f, "--{month:02}-{day:02}"),
            MomentKind::GDay => write!(f, "---{day:02}"),
            MomentKind::GMonth => write!(f, "--{month:02}"),
        }?;
        if matches!(self.kind, MomentKind::DateTime | MomentKind::Time) {
            write!(f, "{:02}:{:02}:{:02}", at.hour(), at.minute(), at.second())?;
            write_fraction(f, at.nanosecond())?;
        }
        match self.zone {
            Some(0) => f.write_str("Z"),
            Some(zone) => f.write_str(&offset(zone, ":")),
            None => Ok(()),
        }
    }
}
