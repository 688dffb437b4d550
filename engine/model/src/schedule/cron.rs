//! Cron expressions with Unix's meaning, or with Quartz's numbers for weekdays where they have Quartz's shape.
//!
//! It is our own because no library gives the ticks that the manual promises. `croner` refuses `22-2`, `L-2` and
//! `monday`, takes `*/2 * FRI` for either day, and reads `*/90` as hourly. `cron` counts Sunday as 1, wants both day
//! and weekday to match, loses a time in the spring gap and repeats one in autumn.

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, TimeDelta, Timelike, Utc};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const LAST_YEAR: i32 = 2100;

const SECOND: Field = Field { name: "second", values: "0 to 59", least: 0, most: 59 };
const MINUTE: Field = Field { name: "minute", ..SECOND };
const HOUR: Field = Field { name: "hour", values: "0 to 23", least: 0, most: 23 };
const DAY: Field = Field { name: "day of the month", values: "1 to 31, L or L-2", least: 1, most: 31 };
const MONTH: Field = Field { name: "month", values: "1 to 12 or JAN to DEC", least: 1, most: 12 };

#[derive(Clone, Debug)]
pub struct Cron {
    /// Each in order.
    seconds: Vec<u32>,
    minutes: Vec<u32>,
    hours: Vec<u32>,
    months: Vec<u32>,
    days: Vec<Day>,
    weekdays: Vec<Weekday>,
    /// Both day fields are restricted, so that either one is enough.
    either: bool,
    /// It has no fixed hour to make up for after the spring gap.
    any_hour: bool,
    /// It fires in both passes of the repeated autumn hour.
    wildcard: bool,
}

#[derive(Clone, Copy, Debug)]
enum Day {
    Numbered(u32),
    BeforeLast(u32),
}

/// Sunday is 0.
#[derive(Clone, Copy, Debug)]
enum Weekday {
    Every(u32),
    Nth(u32, u32),
    Last(u32),
}

impl Cron {
    pub fn parse(text: &str) -> Result<Self, String> {
        let [second, minute, hour, day, month, weekday] = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            [second, minute, hour, day, month, weekday] => [second, minute, hour, day, month, weekday],
            ref fields => {
                return Err(format!(
                    "expected five fields (minute, hour, day, month, weekday), or six with seconds first, found {}",
                    fields.len()
                ));
            }
        };
        let (seconds, minutes, hours) = (SECOND.parse(second)?, MINUTE.parse(minute)?, HOUR.parse(hour)?);
        let is_open = |text: &str| text.starts_with(['*', '?']);
        let any_hour = is_open(hour) || hours.len() == 24;
        let cron = Self {
            seconds,
            minutes,
            hours,
            months: MONTH.parse(month)?,
            days: day.split(',').map(days).collect::<Result<Vec<_>, _>>()?.concat(),
            weekdays: weekday
                .split(',')
                .map(|item| weekdays(item, has_quartz_numbers(text), day == "?"))
                .collect::<Result<Vec<_>, _>>()?
                .concat(),
            either: !is_open(day) && !is_open(weekday),
            any_hour,
            wildcard: any_hour || is_open(minute),
        };
        match cron.local_after(NaiveDateTime::default()) {
            Some(_) => Ok(cron),
            None => Err("none of its months has such a day, so it would never fire".to_owned()),
        }
    }

    pub fn after(&self, time: DateTime<Utc>, zone: &TimeZone) -> Option<DateTime<Utc>> {
        let time = time.max(DateTime::UNIX_EPOCH);
        let local = time.naive_utc() + shift(zone.to_offset(jiff::Timestamp::from_second(time.timestamp()).ok()?));
        let ahead = self.locals(local).find_map(|tick| {
            let instants = match resolve(tick, zone)? {
                LocalTime::Once(only) => [Some(only), None],
                LocalTime::Twice(first, second) => [Some(first), self.wildcard.then_some(second)],
                LocalTime::Skipped { until } => [(!self.any_hour).then_some(until), None],
            };
            instants.into_iter().flatten().find(|instant| *instant > time)
        });
        let repeated = match resolve(local, zone) {
            // The clock is about to go back, so times that it has passed come again.
            Some(LocalTime::Twice(first, second)) if self.wildcard && first == time => {
                let mut passed = self.locals(local - (second - first)).take_while(|tick| *tick <= local);
                passed.find_map(|tick| match resolve(tick, zone)? {
                    LocalTime::Twice(_, again) if again > time => Some(again),
                    _ => None,
                })
            }
            _ => None,
        };
        ahead.into_iter().chain(repeated).min()
    }

    fn locals(&self, after: NaiveDateTime) -> impl Iterator<Item = NaiveDateTime> {
        std::iter::successors(self.local_after(after), |tick| self.local_after(*tick))
    }

    fn local_after(&self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        let dates = time.date().iter_days().take_while(|date| date.year() <= LAST_YEAR);
        dates.filter(|date| self.months.contains(&date.month()) && self.includes(*date)).find_map(|date| {
            let passed = (date == time.date()).then(|| (time.hour(), time.minute(), time.second()));
            let minutes = self.hours.iter().flat_map(|hour| self.minutes.iter().map(move |minute| (*hour, *minute)));
            let minutes = minutes.filter(|(hour, minute)| Some((*hour, *minute, 59)) > passed);
            let mut times = minutes.flat_map(|(hour, minute)| self.seconds.iter().map(move |it| (hour, minute, *it)));
            let (hour, minute, second) = times.find(|time| Some(*time) > passed)?;
            date.and_hms_opt(hour, minute, second)
        })
    }

    fn includes(&self, date: NaiveDate) -> bool {
        let (today, left) = (date.weekday().num_days_from_sunday(), u32::from(date.num_days_in_month()) - date.day());
        let by_day = self.days.iter().any(|day| match *day {
            Day::Numbered(number) => number == date.day(),
            Day::BeforeLast(days) => days == left,
        });
        let by_weekday = self.weekdays.iter().any(|weekday| match *weekday {
            Weekday::Every(day) => day == today,
            Weekday::Nth(day, nth) => day == today && nth == date.day0() / 7 + 1,
            Weekday::Last(day) => day == today && left < 7,
        });
        if self.either { by_day || by_weekday } else { by_day && by_weekday }
    }
}

/// When a zone's clocks show a time.
enum LocalTime {
    Once(DateTime<Utc>),
    Twice(DateTime<Utc>, DateTime<Utc>),
    Skipped { until: DateTime<Utc> },
}

fn shift(offset: Offset) -> TimeDelta {
    TimeDelta::seconds(offset.seconds().into())
}

fn resolve(local: NaiveDateTime, zone: &TimeZone) -> Option<LocalTime> {
    let instant = |offset| local.and_utc() - shift(offset);
    let whole_seconds = |time: DateTime<Utc>| jiff::Timestamp::from_second(time.timestamp()).ok();
    let shown = Offset::UTC.to_datetime(whole_seconds(local.and_utc())?);
    Some(match zone.to_ambiguous_timestamp(shown).offset() {
        AmbiguousOffset::Unambiguous { offset } => LocalTime::Once(instant(offset)),
        AmbiguousOffset::Fold { before, after } => LocalTime::Twice(instant(before), instant(after)),
        AmbiguousOffset::Gap { after, .. } => {
            let change = zone.following(whole_seconds(instant(after))?).next()?;
            LocalTime::Skipped { until: DateTime::from_timestamp(change.timestamp().as_second(), 0)? }
        }
    })
}

/// Whether it numbers weekdays as Quartz does, from Sunday as 1. Quartz has six fields, wants `?` as the day of the
/// month when a weekday is given, and has no weekday 0.
pub fn has_quartz_numbers(text: &str) -> bool {
    let [_, _, _, "?", _, weekday] = text.split_whitespace().collect::<Vec<_>>()[..] else { return false };
    let days = weekday.split(',').flat_map(|item| item.split(['/', '#']).next()).flat_map(|range| range.split('-'));
    let numbers: Vec<u32> = days.filter_map(|day| day.trim_end_matches(['L', 'l']).parse().ok()).collect();
    !numbers.is_empty() && !numbers.contains(&0)
}

struct Field {
    name: &'static str,
    /// What it takes, for an error.
    values: &'static str,
    least: u32,
    most: u32,
}

impl Field {
    /// The values that a list names, in order.
    fn parse(&self, text: &str) -> Result<Vec<u32>, String> {
        let Self { name, values, least, most } = *self;
        let Some(items) = text.split(',').map(|item| self.item(item)).collect::<Option<Vec<_>>>() else {
            let is_long = text.rsplit_once('/').is_some_and(|(_, step)| step.parse().is_ok_and(|it: u32| it > most));
            let hint = if is_long { "; for a longer step, use an interval such as `@every 90m`" } else { "" };
            return Err(format!(
                "expected {values} as the {name}, or `*`, a list, a range or a step, found `{text}`{hint}"
            ));
        };
        Ok((least..=most).filter(|value| items.iter().any(|item| item.contains(value))).collect())
    }

    fn item(&self, item: &str) -> Option<Vec<u32>> {
        let Self { least, most, .. } = *self;
        let value = |text: &str| {
            let month = text.parse::<Month>().ok().filter(|_| self.name == MONTH.name).map(|it| it.number_from_month());
            month.or_else(|| text.parse().ok()).filter(|value| (least..=most).contains(value))
        };
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (value(first)?, value(last)?),
            None if range == "*" => (least, most),
            None => (value(range)?, if item.contains('/') { most } else { value(range)? }),
        };
        let size = most - least + 1;
        let step = step.parse::<u32>().ok().filter(|step| (1..=size).contains(step))?;
        let values = (first..=if last < first { last + size } else { last }).step_by(step as usize);
        Some(values.map(|value| least + (value - least) % size).collect())
    }
}

fn days(item: &str) -> Result<Vec<Day>, String> {
    let before_last = match item.strip_prefix(['L', 'l']) {
        Some("") => Some(0),
        Some(rest) => rest.strip_prefix('-').and_then(|days| days.parse().ok()).filter(|days| *days < 31),
        None => None,
    };
    match before_last {
        Some(days) => Ok(vec![Day::BeforeLast(days)]),
        None => Ok(DAY.parse(&item.replace('?', "*"))?.into_iter().map(Day::Numbered).collect()),
    }
}

fn weekdays(item: &str, is_quartz: bool, has_no_day: bool) -> Result<Vec<Weekday>, String> {
    let weekday = |text: &str| weekday(text, is_quartz);
    // Where a step such as `MON/2` stops. Quartz's week ends on Saturday, and Unix's with Sunday as 7.
    let week_end = if is_quartz || has_no_day && item.starts_with(char::is_alphabetic) { 6 } else { 7 };
    let read = |item: &str| {
        if let Some(day) = item.strip_suffix("#l").or_else(|| item.strip_suffix('l')) {
            return Some(vec![Weekday::Last(weekday(day)? % 7)]);
        }
        if let Some((day, nth)) = item.split_once('#') {
            return Some(vec![Weekday::Nth(weekday(day)? % 7, nth.parse().ok().filter(|nth| (1..=5).contains(nth))?)]);
        }
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (weekday(first)?, weekday(last)?),
            None if matches!(range, "*" | "?") => (0, 6),
            None => (weekday(range)?, if item.contains('/') { week_end } else { weekday(range)? }),
        };
        let days = (first..=if last < first { last + 7 } else { last }).map(|day| Weekday::Every(day % 7));
        Some(days.step_by(step.parse().ok().filter(|step| *step > 0)?).collect())
    };
    read(&item.to_ascii_lowercase()).ok_or_else(|| {
        format!("expected 0 to 7 or SUN to SAT as the weekday, or a form such as MON-FRI, FRI#3 or 5L, found `{item}`")
    })
}

/// Gives Unix's number, in which Sunday is 0 or 7.
fn weekday(text: &str, is_quartz: bool) -> Option<u32> {
    let named = (0..).zip(WEEKDAYS).find(|(_, name)| text.len() >= 3 && name.starts_with(text));
    let numbered = || text.parse::<u32>().ok().filter(|number| *number <= 7)?.checked_sub(is_quartz.into());
    named.map(|(number, _)| number).or_else(numbered)
}
