//! The date, time and duration functions that 2.0 adds. The implicit time zone is UTC.

use chrono::{Datelike, FixedOffset, NaiveDateTime, Timelike};
use rust_decimal::Decimal;

use super::{Arguments, Function, function};
use crate::time::MomentKind::{self, Date, DateTime, Time};
use crate::time::{Duration, Moment};
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Value, cast};

const UTC: FixedOffset = FixedOffset::east_opt(0).expect("zero is a valid offset");

pub(super) static FUNCTIONS: &[Function] = &[
    function("current-dateTime", 0, 0, |a| now(a, DateTime)),
    function("current-date", 0, 0, |a| now(a, Date)),
    function("current-time", 0, 0, |a| now(a, Time)),
    function("implicit-timezone", 0, 0, |_| Ok(Value::Duration(Duration::default()))),
    function("dateTime", 2, 2, combine),
    function("year-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.year().into())),
    function("month-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.month().into())),
    function("day-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.day().into())),
    function("hours-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.hour().into())),
    function("minutes-from-dateTime", 1, 1, |a| field(a, DateTime, |at| at.minute().into())),
    function("seconds-from-dateTime", 1, 1, |a| field(a, DateTime, seconds)),
    function("year-from-date", 1, 1, |a| field(a, Date, |at| at.year().into())),
    function("month-from-date", 1, 1, |a| field(a, Date, |at| at.month().into())),
    function("day-from-date", 1, 1, |a| field(a, Date, |at| at.day().into())),
    function("hours-from-time", 1, 1, |a| field(a, Time, |at| at.hour().into())),
    function("minutes-from-time", 1, 1, |a| field(a, Time, |at| at.minute().into())),
    function("seconds-from-time", 1, 1, |a| field(a, Time, seconds)),
    function("timezone-from-dateTime", 1, 1, |a| zone(a, DateTime)),
    function("timezone-from-date", 1, 1, |a| zone(a, Date)),
    function("timezone-from-time", 1, 1, |a| zone(a, Time)),
    function("adjust-dateTime-to-timezone", 1, 2, |a| adjust(a, DateTime)),
    function("adjust-date-to-timezone", 1, 2, |a| adjust(a, Date)),
    function("adjust-time-to-timezone", 1, 2, |a| adjust(a, Time)),
    function("years-from-duration", 1, 1, |a| part(a, |length| (length.months / 12).into())),
    function("months-from-duration", 1, 1, |a| part(a, |length| (length.months % 12).into())),
    function("days-from-duration", 1, 1, |a| part(a, |length| (length.millis / 86_400_000).into())),
    function("hours-from-duration", 1, 1, |a| part(a, |length| (length.millis / 3_600_000 % 24).into())),
    function("minutes-from-duration", 1, 1, |a| part(a, |length| (length.millis / 60_000 % 60).into())),
    function("seconds-from-duration", 1, 1, |a| part(a, |length| Decimal::new(length.millis % 60_000, 3))),
];

fn now(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    let now = arguments.host.now().ok_or_else(|| EvalError::Invalid("the time is not known here".to_owned()))?;
    let local = chrono::SubsecRound::trunc_subsecs(now.naive_utc(), 3);
    Ok(Value::Moment(Moment { kind, local, zone: Some(UTC) }.to_kind(kind)))
}

fn seconds(at: NaiveDateTime) -> Decimal {
    Decimal::new((at.second() * 1000 + at.nanosecond() / 1_000_000).into(), 3)
}

fn field(arguments: &Arguments<'_>, kind: MomentKind, read: fn(NaiveDateTime) -> Decimal) -> Outcome {
    arguments.map(|value| Ok(Value::Decimal(read(cast::moment(value, kind)?.local))))
}

fn part(arguments: &Arguments<'_>, read: fn(Duration) -> Decimal) -> Outcome {
    arguments.map(|value| Ok(Value::Decimal(read(cast::duration(value)?))))
}

fn zone(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    arguments.map(|value| {
        let millis = cast::moment(value, kind)?.zone.map(|zone| i64::from(zone.local_minus_utc()) * 1000);
        Ok(millis.map_or(Value::EMPTY, |millis| Value::Duration(Duration { months: 0, millis })))
    })
}

fn combine(arguments: &Arguments<'_>) -> Outcome {
    arguments.map(|date| {
        let (date, time) = (cast::moment(date, Date)?, cast::moment(arguments.read(1)?, Time)?);
        if date.zone.zip(time.zone).is_some_and(|(a, b)| a != b) {
            return Err(EvalError::Invalid(format!("{date} and {time} are in different time zones")));
        }
        let local = date.local.date().and_time(time.local.time());
        Ok(Value::Moment(Moment { kind: DateTime, local, zone: date.zone.or(time.zone) }))
    })
}

fn adjust(arguments: &Arguments<'_>, kind: MomentKind) -> Outcome {
    let zone = match arguments.values.get(1) {
        None => Some(UTC),
        Some(offset) if offset.count() == 0 => None,
        Some(offset) => {
            let Duration { months, millis } = cast::duration(offset)?;
            let is_valid = months == 0 && millis % 60_000 == 0 && millis.abs() <= 14 * 3_600_000;
            let zone = FixedOffset::east_opt((millis / 1000) as i32).filter(|_| is_valid);
            Some(zone.ok_or_else(|| offset.is_not("a time zone between -PT14H and PT14H"))?)
        }
    };
    arguments.map(|value| {
        let moment = cast::moment(value, kind)?;
        let local = match moment.zone.and(zone) {
            Some(zone) => moment.to_utc().naive_utc().checked_add_offset(zone),
            None => Some(moment.local),
        };
        let local = local.ok_or_else(|| value.is_not("a date within the calendar"))?;
        Ok(Value::Moment(Moment { kind, local, zone }.to_kind(kind)))
    })
}
