//! `xsd:duration`: a number of months and a number of nanoseconds, which never have opposite signs.

use std::fmt;

use chrono::{Months, NaiveDateTime, TimeDelta};

use super::{DAY, HOUR, MINUTE, SECOND, TimeError, digits, split_fraction, write_fraction};
use crate::trim;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Duration {
    months: i32,
    // Two fields are smaller than one `i128`, which would also make every atomic value larger.
    seconds: i64,
    nanos: i32,
}

impl Duration {
    /// `None` if it is too long, or the signs differ. Any that is made can be negated.
    pub(crate) fn new(months: i128, nanos: i128) -> Option<Self> {
        let fits = months.abs() <= i32::MAX.into() && (nanos / SECOND).abs() <= i64::MAX.into();
        (fits && months.signum() * nanos.signum() >= 0).then_some(Self {
            months: months as i32,
            seconds: (nanos / SECOND) as i64,
            nanos: (nanos % SECOND) as i32,
        })
    }

    pub fn parse(text: &str) -> Result<Self, TimeError> {
        let error = |is_too_large| TimeError::new(text, "duration", "PT30S or P1DT12H", is_too_large);
        let (months, nanos) = read(trim(text)).ok_or_else(|| error(false))?;
        Self::new(months, nanos).ok_or_else(|| error(true))
    }

    pub fn months(self) -> i32 {
        self.months
    }

    /// All of it but the months.
    pub(crate) fn nanos(self) -> i128 {
        i128::from(self.seconds) * SECOND + i128::from(self.nanos)
    }

    /// All of it but the months, in whole milliseconds.
    pub fn millis(self) -> Option<i64> {
        (self.nanos() / 1_000_000).try_into().ok()
    }

    pub(crate) fn only_months(self) -> Self {
        Self { months: self.months, ..Self::default() }
    }

    pub(crate) fn without_months(self) -> Self {
        Self { months: 0, ..self }
    }

    pub(crate) fn negated(self) -> Self {
        Self { months: -self.months, seconds: -self.seconds, nanos: -self.nanos }
    }

    /// The time this long after `local`, or `None` outside the calendar's range. Months are added first,
    /// and a day that the new month lacks becomes its last.
    pub fn add_to(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let months = Months::new(self.months.unsigned_abs());
        let moved = if self.months < 0 { local.checked_sub_months(months) } else { local.checked_add_months(months) };
        let rest = TimeDelta::try_seconds(self.seconds)?.checked_add(&TimeDelta::nanoseconds(self.nanos.into()))?;
        moved?.checked_add_signed(rest)
    }

    pub fn is_negative(self) -> bool {
        self.months < 0 || self.nanos() < 0
    }
}

/// Months and nanoseconds.
fn read(text: &str) -> Option<(i128, i128)> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let body = text.strip_prefix('P').filter(|body| !body.is_empty() && !body.ends_with('T'))?;
    let (mut date, mut time) = body.split_once('T').unwrap_or((body, ""));
    let months = take(&mut date, 'Y')? * 12 + take(&mut date, 'M')?;
    let mut nanos = take(&mut date, 'D')? * DAY + take(&mut time, 'H')? * HOUR + take(&mut time, 'M')? * MINUTE;
    if !time.is_empty() {
        let (seconds, fraction) = split_fraction(time.strip_suffix('S')?)?;
        nanos += i128::from(digits(seconds)?) * SECOND + i128::from(fraction);
    }
    date.is_empty().then_some((sign * months, sign * nanos))
}

/// Takes a number and its unit from the front of `text`. A missing unit counts as zero.
fn take(text: &mut &str, unit: char) -> Option<i128> {
    let Some((number, rest)) = text.split_once(unit) else { return Some(0) };
    *text = rest;
    digits(number).map(i128::from)
}

/// The canonical form, such as `P1Y2M` or `PT1M30.5S`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (months, nanos) = (i128::from(self.months).abs(), self.nanos().abs());
        let part =
            |f: &mut fmt::Formatter<'_>, count, unit| if count > 0 { write!(f, "{count}{unit}") } else { Ok(()) };
        f.write_str(if self.is_negative() { "-P" } else { "P" })?;
        part(f, months / 12, 'Y')?;
        part(f, months % 12, 'M')?;
        part(f, nanos / DAY, 'D')?;
        let is_zero = months == 0 && nanos == 0;
        if nanos % DAY > 0 || is_zero {
            f.write_str("T")?;
        }
        part(f, nanos / HOUR % 24, 'H')?;
        part(f, nanos / MINUTE % 60, 'M')?;
        if nanos % MINUTE > 0 || is_zero {
            write!(f, "{}", nanos / SECOND % 60)?;
            write_fraction(f, self.nanos.unsigned_abs())?;
            f.write_str("S")?;
        }
        Ok(())
    }
}
