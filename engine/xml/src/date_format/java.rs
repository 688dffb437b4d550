//! Dates and times written and read by the patterns of Java's `SimpleDateFormat`, such as `dd-MMM-yyyy HH:mm`, in the
//! locale of the United States.
//!
//! Java's lenient calendar takes 30 February for a day in March. Here a field that is out of range is refused.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::{MONTHS, WEEKDAYS};
use crate::atomic::{Result, error};
use crate::time::{Moment, MomentKind, digits, offset};
use crate::{excerpt, scan};

/// Of one letter in a row.
const MAX_COUNT: usize = 100;
/// With their hours east of Greenwich. Other abbreviations stand for several zones.
const ZONES: [(&str, i16); 12] = [
    ("UTC", 0),
    ("Z", 0),
    ("CEST", 2),
    ("CET", 1),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

#[derive(Clone, Copy)]
enum Part {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl Part {
    fn is_number(self) -> bool {
        match self {
            Self::Field('M' | 'L', count) => count < 3,
            Self::Field(letter, _) => !"GEazZX".contains(letter),
            Self::Literal(_) => false,
        }
    }
}

pub struct Pattern {
    text: String,
    parts: Vec<Part>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let invalid = |cause: &str| error("FOFD1340", format!("in the pattern `{}`, {cause}", excerpt(text)));
        let (mut parts, mut rest, mut is_quoted) = (Vec::new(), text, false);
        while let Some(c) = scan::next(&mut rest) {
            if c == '\'' && !scan::eat(&mut rest, "'") {
                is_quoted = !is_quoted;
            } else if is_quoted || !c.is_ascii_alphabetic() {
                parts.push(Part::Literal(c));
            } else {
                let count = 1 + rest.len() - rest.trim_start_matches(c).len();
                rest = &rest[count - 1..];
                if !"GyYMLwWDdFEuaHkKhmsSzZX".contains(c) {
                    return Err(invalid(&format!("`{c}` stands for no field; for the letter itself, write '{c}'")));
                }
                if count > if c == 'X' { 3 } else { MAX_COUNT } {
                    return Err(invalid(&format!("`{c}` is repeated too often")));
                }
                parts.push(Part::Field(c, count));
            }
        }
        if is_quoted { Err(invalid("a quote is never closed")) } else { Ok(Self { text: text.to_owned(), parts }) }
    }

    /// In the moment's own time zone. A time alone is on 1 January 1970.
    pub fn format(&self, moment: Moment) -> String {
        let at = if moment.kind == MomentKind::Time {
            NaiveDate::default().and_time(moment.local.time())
        } else {
            moment.local
        };
        let mut out = String::new();
        for part in &self.parts {
            match *part {
                Part::Literal(c) => out.push(c),
                Part::Field(letter, count) => out += &write(letter, count, at, moment.zone.unwrap_or(0)),
            }
        }
        out
    }

    /// As in Java, text after the last field is ignored. A year of two digits needs `now`, and is in the hundred years
    /// that start 80 years before it.
    pub fn parse(&self, text: &str, kind: MomentKind, now: Option<NaiveDateTime>) -> Result<Moment> {
        let refusal = |cause: &str| {
            error("FORG0001", format!("`{}` cannot be read as `{}`: {cause}", excerpt(text), excerpt(&self.text)))
        };
        let (mut fields, mut rest) = (Fields::default(), text);
        for (at, part) in self.parts.iter().enumerate() {
            let before = rest;
            let fits = match *part {
                Part::Literal(c) => scan::next(&mut rest) == Some(c),
                Part::Field(letter @ ('Y' | 'w' | 'W' | 'F'), _) => {
                    return Err(refusal(&format!("`{letter}` counts weeks, and can only be written; the year is `y`")));
                }
                Part::Field(letter, count) => {
                    rest = rest.trim_start_matches([' ', '\t']);
                    let is_abutted = self.parts.get(at + 1).is_some_and(|next| next.is_number());
                    match part.is_number() {
                        true => fields.number(letter, count, &mut rest, if is_abutted { count } else { usize::MAX }),
                        false => fields.word(letter, count, &mut rest),
                    }
                    .is_some()
                }
            };
            if !fits {
                return Err(refusal(&match before {
                    "" => "it ends too soon".to_owned(),
                    _ => format!("it does not fit at `{}`", excerpt(before)),
                }));
            }
        }
        if fields.has_short_year {
            let now = now.ok_or_else(|| refusal("the century depends on the time, which is not known here"))?;
            let first = now.year() - 80;
            let year = first + (fields.year.unwrap_or(0) - first).rem_euclid(100);
            let is_before = (fields.month.unwrap_or(1), fields.day.unwrap_or(1)) <= (now.month(), now.day());
            fields.year = Some(if year == first && is_before { year + 100 } else { year });
        }
        fields.moment(kind).ok_or_else(|| refusal("there is no such date or time"))
    }
}

fn write(letter: char, count: usize, at: NaiveDateTime, zone: i16) -> String {
    let name = |name: &str| name[..if count < 4 { 3 } else { name.len() }].to_owned();
    // A week starts on Sunday, and belongs to the year that has its Saturday.
    let days_to_saturday = 6 - at.weekday().num_days_from_sunday();
    let saturday = at + TimeDelta::days(days_to_saturday.into());
    let number = match letter {
        'G' => return if at.year_ce().0 { "AD" } else { "BC" }.to_owned(),
        'M' | 'L' if count > 2 => return name(MONTHS[at.month0() as usize]),
        'E' => return name(WEEKDAYS[at.weekday().num_days_from_monday() as usize]),
        'a' => return if at.hour12().0 { "PM" } else { "AM" }.to_owned(),
        'z' if zone == 0 => return if count < 4 { "UTC" } else { "Coordinated Universal Time" }.to_owned(),
        'z' => return format!("GMT{}", offset(zone, ":")),
        'X' if zone == 0 => return "Z".to_owned(),
        'X' if count == 1 => return offset(zone, "")[..3].to_owned(),
        'X' | 'Z' => return offset(zone, if letter == 'X' && count == 3 { ":" } else { "" }),
        'y' | 'Y' => if letter == 'y' { at } else { saturday }.year_ce().1 % if count == 2 { 100 } else { u32::MAX },
        'M' | 'L' => at.month(),
        'w' => saturday.ordinal0() / 7 + 1,
        'W' => (at.day0() + days_to_saturday) / 7 + 1,
        'D' => at.ordinal(),
        'd' => at.day(),
        'F' => at.day0() / 7 + 1,
        'u' => at.weekday().number_from_monday(),
        'H' => at.hour(),
        'k' => (at.hour() + 23) % 24 + 1,
        'K' => at.hour() % 12,
        'h' => at.hour12().1,
        'm' => at.minute(),
        's' => at.second(),
        _ => at.nanosecond() / 1_000_000,
    };
    format!("{number:0count$}")
}

/// What has been read. The day of the week is read and then ignored.
#[derive(Default)]
struct Fields {
    year: Option<i32>,
    has_short_year: bool,
    is_bc: bool,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    hour_of_day: Option<u32>,
    hour: u32,
    is_pm: bool,
    minute: u32,
    second: u32,
    milli: u32,
    zone: Option<i16>,
}

impl Fields {
    fn number(&mut self, letter: char, count: usize, rest: &mut &str, most_digits: usize) -> Option<()> {
        let (number, length) = take_number(rest, most_digits)?;
        match letter {
            'y' => (self.year, self.has_short_year) = (Some(number.try_into().ok()?), count <= 2 && length == 2),
            'M' | 'L' => self.month = Some(number),
            'd' => self.day = Some(number),
            'D' => self.day_of_year = Some(number),
            'H' => self.hour_of_day = Some(number),
            'k' => self.hour_of_day = Some(if number == 24 { 0 } else { number }),
            // Many patterns have `hh` where they mean `HH`, and Java reads 13 to 23 rightly all the same.
            'h' => self.hour = if number == 12 { 0 } else { number },
            'K' => self.hour = number,
            'm' => self.minute = number,
            's' => self.second = number,
            'S' => self.milli = Some(number).filter(|&milli| milli < 1000)?,
            _ => {}
        }
        Some(())
    }

    fn word(&mut self, letter: char, count: usize, rest: &mut &str) -> Option<()> {
        match letter {
            'G' => self.is_bc = take_name(rest, &["AD", "BC"])? == 1,
            'a' => self.is_pm = take_name(rest, &["AM", "PM"])? == 1,
            'M' | 'L' => self.month = Some(take_name(rest, &MONTHS)? + 1),
            'E' => _ = take_name(rest, &WEEKDAYS)?,
            _ => self.zone = Some(take_zone(rest, letter == 'X' && count == 1)?),
        }
        Some(())
    }

    fn moment(&self, kind: MomentKind) -> Option<Moment> {
        let year =
            self.year.map_or(Some(1970), |year| (year > 0).then_some(if self.is_bc { 1 - year } else { year }))?;
        let day = match self.day_of_year.filter(|_| self.day.is_none()) {
            Some(day) => NaiveDate::from_yo_opt(year, day),
            None => NaiveDate::from_ymd_opt(year, self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        let hour = self.hour_of_day.unwrap_or(self.hour.saturating_add(if self.is_pm { 12 } else { 0 }));
        Moment::new(kind, day?.and_hms_milli_opt(hour, self.minute, self.second, self.milli)?, self.zone)
    }
}

/// A number, and how many digits it has.
fn take_number(rest: &mut &str, most_digits: usize) -> Option<(u32, usize)> {
    let (number, after) = rest.split_at(rest.bytes().take(most_digits).take_while(u8::is_ascii_digit).count());
    *rest = after;
    Some((digits(number)?.try_into().ok()?, number.len()))
}

fn take_word(rest: &mut &str, word: &str) -> bool {
    let found = rest.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
    found.inspect(|(_, after)| *rest = after).is_some()
}

/// Which name comes next, in full or as its first three letters.
fn take_name(rest: &mut &str, names: &[&str]) -> Option<u32> {
    let found = names.iter().position(|name| take_word(rest, name) || take_word(rest, name.get(..3).unwrap_or(name)));
    found.map(|at| at as u32)
}

fn take_zone(rest: &mut &str, is_hours_only: bool) -> Option<i16> {
    if let Some((_, hours)) = ZONES.iter().find(|(name, _)| take_word(rest, name)) {
        return Some(hours * 60);
    }
    if take_word(rest, "GMT") && !rest.starts_with(['+', '-']) {
        return Some(0);
    }
    let sign = if scan::eat(rest, "-") { -1 } else { scan::eat(rest, "+").then_some(1)? };
    let (hours, _) = take_number(rest, 2)?;
    scan::eat(rest, ":");
    let minutes = take_number(rest, 2).or(is_hours_only.then_some((0, 2))).filter(|&(minutes, _)| minutes < 60)?.0;
    Some((hours * 60 + minutes) as i16).filter(|&zone| zone <= Moment::MAX_ZONE).map(|zone| sign * zone)
}
