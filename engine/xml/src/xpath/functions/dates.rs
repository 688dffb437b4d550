//! The functions on dates, times and durations. The implicit time zone is UTC.

use chrono::{Datelike, SubsecRound, Timelike};
use rust_decimal::Decimal;

use super::{Arguments, Function, function};
use crate::atomic::{Atomic, Type};
use crate::date_format::picture;
use crate::time::MomentKind::{self, Date, DateTime, Time};
use crate::time::{DAY, Duration, HOUR, MINUTE, Moment};
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Sequence};

pub(super) static FUNCTIONS: &[Function] = &[
    function("current-dateTime", 0, 0, |a| now(a, DateTime)).impure(),
    function("current-date", 0, 0, |a| now(a, Date)).impure(),
    function("current-time", 0, 0, |a| now(a, Time)).impure(),
    function("implicit-timezone", 0, 0, |_| Ok(offset(0).into())),
    function("dateTime", 2, 2, combine),
    function("year-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.year().into())),
    function("month-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.local.month().into())),
    function("day-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.local.day().into())),
    function("hours-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.local.hour().into())),
    function("minutes-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.local.minute().into())),
    function("seconds-from-dateTime", 1, 1, |a| Ok(moment(a, 0, DateTime)?.map(seconds).into())),
    function("year-from-date", 1, 1, |a| field(a, Date, |at| at.year().into())),
    function("month-from-date", 1, 1, |a| field(a, Date, |at| at.local.month().into())),
    function("day-from-date", 1, 1, |a| field(a, Date, |at| at.local.day().into())),
    function("hours-from-time", 1, 1, |a| field(a, Time, |at| at.local.hour().into())),
    function("minutes-from-time", 1, 1, |a| field(a, Time, |at| at.local.minute().into())),
    function("seconds-from-time", 1, 1, |a| Ok(moment(a, 0, Time)?.map(seconds).into())),
    function("timezone-from-dateTime", 1, 1, |a| zone(a, DateTime)),
    function("timezone-from-date", 1, 1, |a| zone(a, Date)),
    function("timezone-from-time", 1, 1, |a| zone(a, Time)),
    function("adjust-dateTime-to-timezone", 1, 2, |a| adjust(a, DateTime)),
    function("adjust-date-to-timezone", 1, 2, |a| adjust(a, Date)),
    function("adjust-time-to-timezone", 1, 2, |a| adjust(a, Time)),
    function("years-from-duration", 1, 1, |a| part(a, |length| (length.months() / 12).into())),
    function("months-from-duration", 1, 1, |a| part(a, |length| (length.months() % 12).into())),
    function("days-from-duration", 1, 1, |a| part(a, |length| length.nanos() / DAY)),
    function("hours-from-duration", 1, 1, |a| part(a, |length| length.nanos() / HOUR % 24)),
    function("minutes-from-duration", 1, 1, |a| part(a, |length| length.nanos() / MINUTE % 60)),
    function("seconds-from-duration", 1, 1, |a| {
        let nanos = duration(a, 0, Type::Duration)?.map(|length| (length.nanos() % MINUTE) as i64);
        Ok(nanos.map(|nanos| Atomic::Decimal(Decimal::new(nanos, 9).normalize())).into())
    }),
    function("format-dateTime", 2, 5, |a| format(a, DateTime)),
    function("format-date", 2, 5, |a| format(a, Date)),
    function("format-time", 2, 5, |a| format(a, Time)),
];

pub(super) fn moment(arguments: &Arguments<'_>, index: usize, kind: MomentKind) -> Outcome<Option<Moment>> {
    Ok(if let Some(Atomic::Moment(moment)) = arguments.optional(index, kind.into())? { Some(moment) } else { None })
}

fn duration(arguments: &Arguments<'_>, index: usize, of: Type) -> Outcome<Option<Duration>> {
    Ok(if let Some(Atomic::Duration(length, _)) = arguments.optional(index, of)? { Some(length) } else { None })
}

fn now(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    let now = arguments.host.now().and_then(|now| Moment::new(kind, now.naive_utc().trunc_subsecs(3), Some(0)));
    Ok(Atomic::Moment(now.ok_or_else(|| EvalError::Invalid("the time is not known here".to_owned()))?).into())
}

fn seconds(at: Moment) -> Atomic {
    Decimal::new(i64::from(at.local.second()) * 1_000_000_000 + i64::from(at.local.nanosecond()), 9).normalize().into()
}

fn field(arguments: &Arguments<'_>, kind: MomentKind, read: fn(Moment) -> i64) -> Outcome {
    Ok(moment(arguments, 0, kind)?.map(read).into())
}

fn part(arguments: &Arguments<'_>, read: fn(Duration) -> i128) -> Outcome {
    Ok(duration(arguments, 0, Type::Duration)?.map(|length| read(length) as i64).into())
}

fn offset(minutes: i16) -> Atomic {
    Atomic::Duration(Duration::new(0, i128::from(minutes) * MINUTE).unwrap_or_default(), Type::DayTimeDuration)
}

fn zone(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    Ok(moment(arguments, 0, kind)?.and_then(|moment| moment.zone).map(offset).into())
}

fn combine(arguments: &Arguments<'_>) -> Outcome {
    let Some((date, time)) = moment(arguments, 0, Date)?.zip(moment(arguments, 1, Time)?) else {
        return Ok(Sequence::Empty);
    };
    if date.zone.zip(time.zone).is_some_and(|(a, b)| a != b) {
        return Err(EvalError::new("FORG0008", format!("{date} and {time} are in different time zones")));
    }
    let local = date.local.date().and_time(time.local.time());
    Ok(Atomic::Moment(Moment { kind: DateTime, local, zone: date.zone.or(time.zone) }).into())
}

fn adjust(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    let zone = match duration(arguments, 1, Type::DayTimeDuration)? {
        None => (!arguments.has(1)).then_some(0),
        Some(zone) if zone.nanos() % MINUTE == 0 && zone.nanos().abs() / MINUTE <= Moment::MAX_ZONE.into() => {
            Some((zone.nanos() / MINUTE) as i16)
        }
        Some(zone) => {
            return Err(EvalError::new("FODT0003", format!("{zone} is not a time zone between -PT14H and PT14H")));
        }
    };
    let Some(moment) = moment(arguments, 0, kind)? else { return Ok(Sequence::Empty) };
    let adjusted = moment.in_zone(zone).map(|moment| Atomic::Moment(moment).into());
    adjusted.ok_or_else(|| EvalError::new("FODT0001", format!("{moment} would leave the calendar")))
}

/// As XSLT has it, the result says so if it is not in the language or the calendar that was asked for.
fn format(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    if matches!(arguments.values.len(), 3 | 4) {
        return Err(EvalError::new("XPST0017", "give either two arguments or five"));
    }
    let Some(moment) = moment(arguments, 0, kind)? else { return Ok(Sequence::Empty) };
    let (picture, language, calendar) = (arguments.required_string(1)?, arguments.string(2)?, arguments.string(3)?);
    arguments.fuel.burn(8 + 2 * picture.len())?;
    let is_english =
        language.is_empty() || language.split('-').next().is_some_and(|tag| tag.eq_ignore_ascii_case("en"));
    let language = if is_english { "" } else { "[Language: en]" };
    let calendar = if matches!(&*calendar, "" | "AD" | "ISO") { "" } else { "[Calendar: AD]" };
    Ok([language, calendar, &picture::format(moment, &picture)?].concat().into())
}
