//! Dates and times. They are strings, and the clock is in UTC.

use std::sync::Arc;

use baton_model::Fault;
use baton_xml::{
    date_format::java::Pattern,
    time::{Duration, Moment, MomentKind},
    trim,
    xpath::{Atomic, Value as Outcome},
};
use chrono::{Datelike, Timelike};

use super::{
    Answer,
    Body::{Placed, Plain},
    Bound, Row, evaluate, unfit, xpath_2,
};
use crate::bpel::data::function::Invocation;

const DATE: &str = "%Y-%m-%d";
const TIME: &str = "%H:%M:%S%:z";
const DATE_TIME: &str = "%Y-%m-%dT%H:%M:%S%:z";

pub const ROWS: &[Row] = &[
    ("current-date", 0, 0, Plain(|call| clock(call, DATE))),
    ("current-time", 0, 0, Plain(|call| clock(call, TIME))),
    ("current-dateTime", 0, 0, Plain(|call| clock(call, DATE_TIME))),
    ("getCurrentDate", 0, 1, Plain(|call| clock(call, DATE))),
    ("getCurrentTime", 0, 1, Plain(|call| clock(call, TIME))),
    ("getCurrentDateTime", 0, 1, Plain(|call| clock(call, DATE_TIME))),
    ("implicit-timezone", 0, 0, Plain(|_| Ok(zone(0).into()))),
    ("year-from-dateTime", 1, 1, Plain(|call| field(call, |it| f64::from(it.local.year())))),
    ("month-from-dateTime", 1, 1, Plain(|call| field(call, |it| f64::from(it.local.month())))),
    ("day-from-dateTime", 1, 1, Plain(|call| field(call, |it| f64::from(it.local.day())))),
    ("hours-from-dateTime", 1, 1, Plain(|call| field(call, |it| f64::from(it.local.hour())))),
    ("minutes-from-dateTime", 1, 1, Plain(|call| field(call, |it| f64::from(it.local.minute())))),
    ("seconds-from-dateTime", 1, 1, Plain(|call| field(call, |it| f64::from(it.local.second())))),
    ("timezone-from-dateTime", 1, 1, Plain(|call| field(call, |it| zone(it.zone.unwrap_or(0))))),
    ("add-dayTimeDuration-to-dateTime", 2, 2, Plain(|call| shift(call, false))),
    ("subtract-dayTimeDuration-from-dateTime", 2, 2, Plain(|call| shift(call, true))),
    ("format-dateTime", 2, 2, Placed(|_, _, _| by_picture())),
    ("formatDate", 2, 2, Plain(|call| moment(call)?.map_or(Ok("".into()), |it| by_pattern(it, &call.text(1))))),
];

/// An argument is a pattern of Java's.
fn clock(call: &Invocation<'_>, format: &str) -> Answer {
    let now = call.execution()?.now;
    match call.arguments {
        [] => Ok(now.format(format).to_string().into()),
        _ => by_pattern(Moment { kind: MomentKind::DateTime, local: now.naive_utc(), zone: Some(0) }, &call.text(0)),
    }
}

fn by_pattern(moment: Moment, pattern: &str) -> Answer {
    Pattern::new(pattern).map(|pattern| pattern.format(moment).into()).or_else(unfit)
}

/// The first argument, in which a date stands for its start. `None` if it is empty.
fn moment(call: &Invocation<'_>) -> Result<Option<Moment>, Fault> {
    let text = call.text(0);
    let parse = |kind| Moment::parse(trim(&text), kind);
    match parse(MomentKind::DateTime).or_else(|error| parse(MomentKind::Date).map_err(|_| error)) {
        Ok(moment) => Ok(Some(Moment { kind: MomentKind::DateTime, ..moment })),
        Err(_) if trim(&text).is_empty() => Ok(None),
        Err(error) => unfit(error),
    }
}

fn field<T: Into<Outcome>>(call: &Invocation<'_>, read: fn(Moment) -> T) -> Answer {
    Ok(moment(call)?.map_or("".into(), |moment| read(moment).into()))
}

fn zone(minutes: i16) -> String {
    format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
}

fn shift(call: &Invocation<'_>, is_back: bool) -> Answer {
    let (Some(moment), text) = (moment(call)?, call.text(1)) else { return Ok("".into()) };
    let signed = match trim(&text) {
        text if is_back => text.strip_prefix('-').map_or_else(|| format!("-{text}"), str::to_owned),
        text => text.to_owned(),
    };
    match Duration::parse(&signed).or_else(unfit)?.add_to(moment.local) {
        Some(local) => Ok(Moment { local, ..moment }.to_string().into()),
        None => unfit(format!("`{moment}` and `{signed}` give a time that is out of range")),
    }
}

fn by_picture() -> Bound {
    let xpath = xpath_2("format-dateTime($a, $b)")?;
    Ok(Arc::new(move |call| match moment(call)? {
        Some(moment) => evaluate(&xpath, [Outcome::Atomic(Atomic::Moment(moment)), call.text(1).into()]),
        None => Ok("".into()),
    }))
}
