//! Reads a length of time in the short form, or as ISO 8601, Java and databases write it. A number needs its unit.

use super::{Span, UNITS};

const fn millis(count: i64) -> Span {
    Span::from_millis(count)
}

const YEAR: Span = Span { months: 12, millis: 0 };
const MONTH: Span = Span { months: 1, millis: 0 };
const WEEK: Span = millis(604_800_000);
const DAY: Span = millis(86_400_000);
const HOUR: Span = millis(3_600_000);
const MINUTE: Span = millis(60_000);
const SECOND: Span = millis(1000);
/// Each may end in `s`.
const WORDS: [(&[&str], Span); 8] = [
    (&["year"], YEAR),
    (&["month", "mon"], MONTH),
    (&["week"], WEEK),
    (&["day"], DAY),
    (&["hour"], HOUR),
    (&["minute", "min"], MINUTE),
    (&["second", "sec"], SECOND),
    (&["millisecond"], millis(1)),
];

#[derive(Default)]
struct Sum {
    months: f64,
    millis: f64,
}

impl Sum {
    fn add(&mut self, count: f64, unit: Span) {
        self.months += count * f64::from(unit.months);
        self.millis += count * unit.millis as f64;
    }

    /// A part of a month has no length, and neither has a month less some days.
    fn total(self, sign: f64) -> Option<Span> {
        let is_definite = self.months.fract() == 0.0 && self.months * self.millis >= 0.0;
        let months = i32::try_from((sign * self.months) as i64).ok().filter(|_| is_definite)?;
        Some(Span { months, millis: (sign * self.millis).round() as i64 })
    }

    /// `500ms`, `1.5s`, `2h` or `1h30m`.
    fn add_short(&mut self, mut text: &str) -> Option<()> {
        loop {
            let (count, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let (unit, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
            self.add(number(count)?, millis(UNITS.iter().find(|(name, _)| *name == unit)?.1));
            if rest.is_empty() {
                return Some(());
            }
            text = rest;
        }
    }

    /// `02:30:00`, or .NET's `1.02:30:00`. Two fields could be hours or minutes, so there must be three.
    fn add_clock(&mut self, sign: f64, text: &str) -> Option<()> {
        let [hours, minutes, seconds] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        let (days, hours) = hours.split_once('.').unwrap_or(("0", hours));
        let within = |text| number(text).filter(|count| *count < 60.0);
        let fields =
            [(number(days)?, DAY), (number(hours)?, HOUR), (within(minutes)?, MINUTE), (within(seconds)?, SECOND)];
        fields.into_iter().for_each(|(count, unit)| self.add(sign * count, unit));
        Some(())
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

/// The sign with which the text begins, if any, and the rest.
fn signed(text: &str) -> (Option<f64>, &str) {
    match text.split_at_checked(1) {
        Some(("-", rest)) => (Some(-1.0), rest),
        Some(("+", rest)) => (Some(1.0), rest),
        _ => (None, text),
    }
}

pub fn read(text: &str) -> Option<Span> {
    if text == "0" { Some(Span::ZERO) } else { iso(text).or_else(|| worded(text)) }
}

/// Beyond `xsd:duration`, that has weeks and fractions of any unit, and Java gives each field a sign: `PT-1H-30M`.
pub fn iso(text: &str) -> Option<Span> {
    if let Ok(duration) = baton_xml::time::Duration::parse(text) {
        return Some(Span { months: duration.months(), millis: duration.millis()? });
    }
    let (sign, rest) = signed(text);
    let fields = rest.strip_prefix(['P', 'p'])?.to_ascii_uppercase().replace(',', ".");
    let (date, time) = fields.split_once('T').unwrap_or((&fields, ""));
    let mut sum = Sum::default();
    let date_units = [('Y', YEAR), ('M', MONTH), ('W', WEEK), ('D', DAY)];
    for (mut rest, units) in [(date, &date_units[..]), (time, &[('H', HOUR), ('M', MINUTE), ('S', SECOND)][..])] {
        for (letter, unit) in units {
            if let Some((field, after)) = rest.split_once(*letter) {
                let (sign, count) = signed(field);
                sum.add(sign.unwrap_or(1.0) * number(count)?, *unit);
                rest = after;
            }
        }
        rest.is_empty().then_some(())?;
    }
    sum.total(sign.unwrap_or(1.0)).filter(|_| !fields.is_empty() && !fields.ends_with('T'))
}

/// The short form, PostgreSQL's `1 day 02:30:00` and `@ 2 hours ago`, and Oracle's `+01 02:30:00`.
fn worded(text: &str) -> Option<Span> {
    let (text, direction) = text.strip_suffix(" ago").map_or((text, 1.0), |rest| (rest, -1.0));
    let words = text.strip_prefix('@').unwrap_or(text).split_whitespace();
    let (mut words, mut sum) = (words.map(|word| word.trim_end_matches(',')).peekable(), Sum::default());
    words.peek()?;
    while let Some(word) = words.next() {
        let (sign, rest) = signed(word);
        let sign = sign.unwrap_or(1.0);
        match number(rest) {
            None if word.contains(':') => sum.add_clock(sign, rest)?,
            None => sum.add_short(word)?,
            Some(days) if words.peek()?.contains(':') => {
                let (own_sign, clock) = signed(words.next()?);
                sum.add(sign * days, DAY);
                sum.add_clock(own_sign.unwrap_or(sign), clock)?;
            }
            Some(count) => {
                let word = words.next()?.to_ascii_lowercase();
                let word = word.strip_suffix('s').unwrap_or(&word);
                sum.add(sign * count, WORDS.iter().find(|(names, _)| names.contains(&word))?.1);
            }
        }
    }
    sum.total(direction)
}
