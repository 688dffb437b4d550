//! Cron expressions with Unix's meaning, or with Quartz's numbers for weekdays where they have Quartz's shape.
//!
//! The `cron` crate steps through months and times of day on a clock that never jumps. The choice of days and the
//! mapping to a time zone are made here, because there it differs from Unix: it counts Sunday as 1, wants both day and
//! weekday to match, loses a time in the spring gap and repeats one in autumn.

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use cron::{Schedule, TimeUnitSpec};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
/// The fields that the crate reads, in its order, with what each takes.
const FIELDS: [(&str, &str); 5] = [
    ("second", "0 to 59"),
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day of the month", "1 to 31, L or L-2"),
    ("month", "1 to 12 or JAN to DEC"),
];
/// The least and the greatest value of each.
const BOUNDS: [(u32, u32); 5] = [(0, 59), (0, 59), (0, 23), (1, 31), (1, 12)];
const MONTH: usize = 4;

#[derive(Clone, Debug)]
pub struct Cron {
    /// Of every day in the chosen months.
    times: Schedule,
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
        let stepped = [(0, second), (1, minute), (2, hour), (MONTH, month)];
        for (place, text) in stepped {
            field(place, text)?;
        }
        let [seconds, minutes, hours, months] = stepped.map(|(place, text)| spelled_out(place, text));
        let times: Schedule =
            format!("{seconds} {minutes} {hours} * {months} *").parse().map_err(|e| format!("{e}"))?;
        let is_open = |text: &str| text.starts_with(['*', '?']);
        let any_hour = is_open(hour) || times.hours().is_all();
        let cron = Self {
            times,
            days: day.split(',').map(days).collect::<Result<Vec<_>, _>>()?.concat(),
            weekdays: weekday
                .split(',')
                .map(|item| weekdays(item, has_quartz_numbers(text)))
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
            let instants = match reading(tick, zone)? {
                Reading::Once(only) => [Some(only), None],
                Reading::Twice(first, second) => [Some(first), self.wildcard.then_some(second)],
                Reading::Skipped { until } => [(!self.any_hour).then_some(until), None],
            };
            instants.into_iter().flatten().find(|instant| *instant > time)
        });
        let repeated = match reading(local, zone) {
            // The clock is about to go back, so times that it has passed come again.
            Some(Reading::Twice(first, second)) if self.wildcard && first == time => {
                let mut passed = self.locals(local - (second - first)).take_while(|tick| *tick <= local);
                passed.find_map(|tick| match reading(tick, zone)? {
                    Reading::Twice(_, again) if again > time => Some(again),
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

    fn local_after(&self, mut time: NaiveDateTime) -> Option<NaiveDateTime> {
        loop {
            let tick = self.times.after(&time.and_utc()).next()?.naive_utc();
            if self.includes(tick.date()) {
                return Some(tick);
            }
            time = tick.date().and_hms_opt(23, 59, 59)?;
        }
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
enum Reading {
    Once(DateTime<Utc>),
    Twice(DateTime<Utc>, DateTime<Utc>),
    Skipped { until: DateTime<Utc> },
}

fn shift(offset: Offset) -> TimeDelta {
    TimeDelta::seconds(offset.seconds().into())
}

fn reading(local: NaiveDateTime, zone: &TimeZone) -> Option<Reading> {
    let instant = |offset| local.and_utc() - shift(offset);
    let whole_seconds = |time: DateTime<Utc>| jiff::Timestamp::from_second(time.timestamp()).ok();
    let shown = Offset::UTC.to_datetime(whole_seconds(local.and_utc())?);
    Some(match zone.to_ambiguous_timestamp(shown).offset() {
        AmbiguousOffset::Unambiguous { offset } => Reading::Once(instant(offset)),
        AmbiguousOffset::Fold { before, after } => Reading::Twice(instant(before), instant(after)),
        AmbiguousOffset::Gap { after, .. } => {
            let change = zone.following(whole_seconds(instant(after))?).next()?;
            Reading::Skipped { until: DateTime::from_timestamp(change.timestamp().as_second(), 0)? }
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

/// A schedule that restricts this field alone, so that an error can name the field.
fn field(place: usize, text: &str) -> Result<Schedule, String> {
    let spelled = spelled_out(place, text);
    let mut fields = ["*"; 6];
    fields[place] = spelled.as_str();
    let (name, values) = FIELDS[place];
    let step = text.rsplit_once('/').and_then(|(_, step)| step.parse::<u32>().ok()).unwrap_or(1);
    let hint = if step > BOUNDS[place].1 { "; for a longer step, use an interval such as `@every 90m`" } else { "" };
    let refusal =
        || format!("expected {values} as the {name}, or `*`, a list, a range or a step, found `{text}`{hint}");
    // The crate needs no space between fields, so it would read `5*` as two of them, and the last as a year.
    format!("{} *", fields.join(" ")).parse().map_err(|_| refusal())
}

/// With a list in place of what the crate refuses: a range that wraps round, such as `22-2`, a step from a
/// name, such as `JAN/3`, and `*/60` or `*/24`.
fn spelled_out(place: usize, text: &str) -> String {
    let (least, most) = BOUNDS[place];
    let value = |text: &str| {
        let month = text.parse::<Month>().ok().filter(|_| place == MONTH).map(|month| month.number_from_month());
        month.or_else(|| text.parse::<u32>().ok()).filter(|value| (least..=most).contains(value))
    };
    let list = |item: &str| -> Option<String> {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let step = step.parse::<u32>().ok().filter(|step| (1..=most - least + 1).contains(step))?;
        if range == "*" && step > most {
            return Some(least.to_string());
        }
        let Some((first, last)) = range.split_once('-') else {
            return value(range).filter(|_| item.contains('/')).map(|first| format!("{first}/{step}"));
        };
        let (first, last) = (value(first)?, value(last)?);
        let values = (first..=most).chain(least..=last).step_by(step as usize);
        (last < first).then(|| values.map(|value| value.to_string()).collect::<Vec<_>>().join(","))
    };
    text.split(',').map(|item| list(item).unwrap_or_else(|| item.to_owned())).collect::<Vec<_>>().join(",")
}

fn days(item: &str) -> Result<Vec<Day>, String> {
    let before_last = match item.strip_prefix(['L', 'l']) {
        Some("") => Some(0),
        Some(rest) => rest.strip_prefix('-').and_then(|days| days.parse().ok()).filter(|days| *days < 31),
        None => None,
    };
    match before_last {
        Some(days) => Ok(vec![Day::BeforeLast(days)]),
        None => Ok(field(3, item)?.days_of_month().iter().map(Day::Numbered).collect()),
    }
}

fn weekdays(item: &str, is_quartz: bool) -> Result<Vec<Weekday>, String> {
    let weekday = |text: &str| weekday(text, is_quartz);
    let week_end = if is_quartz { 6 } else { 7 };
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
