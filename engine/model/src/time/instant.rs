//! Reads a point in time as ISO 8601, Java, databases and mail write it, or by a format of `strptime`.
//!
//! Each gives the time since 1970. A time without a zone is in UTC, and no zone that is written is ever dropped.

use jiff::{
    SignedDuration,
    civil::{self, Date, DateTime, Time},
    fmt::{strtime::BrokenDownTime, temporal::Pieces},
    tz::{AmbiguousOffset, TimeZone},
};

use super::zone;
use crate::excerpt;

pub const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
/// Those of mail and HTTP, of `java.util.Date`, and of Db2.
const FORMATS: [&str; 7] = [
    "%a, %d %b %Y %T %Z",
    "%a, %d %b %Y %T %z (%Z)",
    "%a, %d %b %Y %R %Z",
    "%d %b %Y %T %Z",
    "%a %b %d %T %Z %Y",
    "%F-%H.%M.%S.%f",
    "%F-%H.%M.%S",
];

/// As in Java, a time that the zone skips or repeats has the offset from before the change.
fn since_epoch(local: DateTime, zone: &TimeZone) -> SignedDuration {
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { before: offset, .. }) = zone.to_ambiguous_timestamp(local).offset();
    local.duration_since(EPOCH) - SignedDuration::from_secs(offset.seconds().into())
}

pub fn read(text: &str) -> Result<SignedDuration, String> {
    let text = text.trim();
    let Some((local, rest)) = numeric(text) else {
        // XML Schema alone has `24:00:00`, and a date with a zone.
        let schema = baton_xml::time::parse_deadline(text).ok();
        let schema = schema.map(|time| SignedDuration::from_millis(time.timestamp_millis()));
        let formatted = || FORMATS.iter().find_map(|format| read_as(text, format).ok().map(|read| read.since_epoch));
        let expected = || format!("expected a time such as 2030-01-31T09:00:00Z, found `{}`", excerpt(&text));
        return schema.or_else(formatted).ok_or_else(expected);
    };
    // An offset fixes the instant, so a name after it adds nothing.
    let zone = match (local.to_numeric_offset(), rest.strip_prefix('[')) {
        (Some(offset), _) => TimeZone::fixed(offset),
        (_, Some(bracketed)) => zone::named(bracketed.trim_start_matches('!').trim_end_matches(']'))?,
        _ => rest.split_whitespace().next().map_or(Ok(TimeZone::UTC), zone::written)?,
    };
    Ok(since_epoch(local.date().to_datetime(local.time().unwrap_or(Time::midnight())), &zone))
}

/// The date, time and offset with which the text begins, and the names of zones after them.
fn numeric(text: &str) -> Option<(Pieces<'static>, &str)> {
    let is_zone = |word: &str| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '+' || c == '-');
    let after_space = text.match_indices(' ').map(|(at, _)| at).find(|at| is_zone(&text[at + 1..]));
    let (head, rest) = text.split_at(after_space.into_iter().chain(text.find('[')).min().unwrap_or(text.len()));
    let (day, clock) = head.split_at(head.find(['T', 't', ' ']).unwrap_or(head.len()));
    // ISO 8601 also numbers a day within its week or its year.
    let format = if day.contains('W') { "%G-W%V-%u" } else { "%Y-%j" };
    let numbered = Date::strptime(format, day).ok().filter(|_| day.len() == 8 || day.len() == 10);
    let head = numbered.map_or_else(|| head.to_owned(), |day| format!("{day}{clock}"));
    let pieces = Pieces::parse(&head).ok()?.into_owned();
    // What is left must be a zone, and not such a thing as `PM`, which would change the time.
    let names = rest.split_whitespace().skip(usize::from(pieces.offset().is_none()));
    let is_name = |word: &str| {
        word.len() > 2 && !word.contains('.') && word.starts_with(|c: char| c.is_ascii_uppercase() || c == '[')
    };
    let mut names = names.peekable();
    (names.next().is_none_or(is_name) && names.peek().is_none()).then_some((pieces, rest.trim()))
}

pub struct Read {
    pub since_epoch: SignedDuration,
    /// If the format has no date, the time is on 1 January 1900.
    pub has_date: bool,
}

/// C's `strptime`, except that the whole text must fit, and be a time that exists.
pub fn read_as(text: &str, format: &str) -> Result<Read, String> {
    let mut scan = Scan { rest: text, directives: String::new(), fields: String::new(), zones: Vec::new(), hour: None };
    let read = scan.format(format).and_then(|()| scan.finish());
    read.map_err(|cause| format!("`{}` does not fit the format `{}`: {cause}", excerpt(&text), excerpt(&format)))
}

/// Cuts a text into its fields. `jiff` reads them, but knows fewer ways to write a zone or a name.
struct Scan<'t> {
    rest: &'t str,
    /// Those met so far, and the text of each, both with `|` between.
    directives: String,
    fields: String,
    zones: Vec<&'t str>,
    /// As written, before any AM or PM is applied.
    hour: Option<i8>,
}

impl Scan<'_> {
    fn format(&mut self, mut format: &str) -> Result<(), String> {
        while let Some(c) = baton_xml::scan::next(&mut format) {
            if c != '%' {
                self.literal(c)?;
                continue;
            }
            let after_flags = format.trim_start_matches(|c: char| c.is_ascii_digit() || "-_^#:.".contains(c));
            let flags = &format[..format.len() - after_flags.len()];
            let mut rest = after_flags.trim_start_matches(['E', 'O']).chars();
            self.directive(flags, rest.next().ok_or("it ends in `%`")?)?;
            format = rest.as_str();
        }
        Ok(())
    }

    fn literal(&mut self, c: char) -> Result<(), String> {
        let rest = if c.is_whitespace() { Some(self.rest.trim_start()) } else { self.rest.strip_prefix(c) };
        self.rest = rest.ok_or_else(|| format!("expected `{c}` at `{}`", excerpt(&self.rest)))?;
        Ok(())
    }

    fn directive(&mut self, flags: &str, letter: char) -> Result<(), String> {
        match letter {
            '%' => self.literal('%'),
            'n' | 't' => self.literal(' '),
            'c' => self.format("%a %b %e %T %Y"),
            'D' | 'x' => self.format("%m/%d/%y"),
            'F' => self.format("%Y-%m-%d"),
            'R' => self.format("%H:%M"),
            'r' => self.format("%I:%M:%S %p"),
            'T' | 'X' => self.format("%H:%M:%S"),
            'a' | 'A' => self.field("%A").or_else(|_| self.field("%a")).map(drop),
            'b' | 'B' | 'h' => self.field("%B").or_else(|_| self.field("%b")).map(drop),
            'z' | 'Z' | 'Q' => self.zone(),
            _ => match self.field(&format!("%{flags}{letter}"))? {
                ..4 if matches!(letter, 'Y' | 'G') => {
                    Err(format!("%{letter} is a year of four digits; for two, use %y"))
                }
                _ => Ok(()),
            },
        }
    }

    /// Gives its length.
    fn field(&mut self, directive: &str) -> Result<usize, String> {
        let rest = if directive.contains('.') { self.rest } else { self.rest.trim_start() };
        let parsed = BrokenDownTime::parse_prefix(directive, rest).ok();
        self.hour = parsed.as_ref().filter(|_| directive.ends_with(['H', 'k'])).map_or(self.hour, |(it, _)| it.hour());
        let split = parsed.and_then(|(_, length)| rest.split_at_checked(length));
        let (field, rest) = split.ok_or_else(|| format!("expected {directive} at `{}`", excerpt(&rest)))?;
        self.directives.extend([directive, "|"]);
        self.fields.extend([field, "|"]);
        self.rest = rest;
        Ok(field.len())
    }

    fn zone(&mut self) -> Result<(), String> {
        let rest = self.rest.trim_start();
        let is_name = !rest.starts_with(['+', '-']);
        let is_part =
            |c: char| c.is_ascii_digit() || "+-:".contains(c) || is_name && (c.is_alphabetic() || "/_".contains(c));
        let word = rest[..rest.len() - rest.trim_start_matches(is_part).len()].trim_end_matches(['-', ':']);
        self.zones.push(word);
        self.rest = &rest[word.len()..];
        if word.is_empty() { Err(format!("expected a time zone at `{}`", excerpt(&rest))) } else { Ok(()) }
    }

    fn finish(&self) -> Result<Read, String> {
        if !self.rest.trim().is_empty() {
            return Err(format!("`{}` is left over", excerpt(&self.rest)));
        }
        let offset = self.zones.iter().find(|word| word.starts_with(['+', '-']));
        let zone = offset.or(self.zones.first()).map_or(Ok(TimeZone::UTC), |word| zone::written(word))?;
        let parts = BrokenDownTime::parse(&self.directives, &self.fields).map_err(|error| error.to_string())?;
        if let Some(hour) = self.hour.filter(|hour| !(1..=12).contains(hour) && parts.hour() != Some(*hour)) {
            return Err(format!("the hour {hour} contradicts its AM or PM"));
        }
        let read = || {
            if let Some(time) = parts.timestamp() {
                return Ok(Read { since_epoch: time.as_duration(), has_date: true });
            }
            let [hour, minute, second] = [parts.hour(), parts.minute(), parts.second()].map(Option::unwrap_or_default);
            let time = Time::new(hour, minute, second, parts.subsec_nanosecond().unwrap_or(0))?;
            let weeks = [parts.iso_week(), parts.sunday_based_week(), parts.monday_based_week()];
            let is_numbered = parts.day().is_none() && (parts.day_of_year().is_some() || weeks != [None; 3]);
            let date = match is_numbered {
                true => parts.to_date()?,
                false => Date::new(parts.year().unwrap_or(1900), parts.month().unwrap_or(1), parts.day().unwrap_or(1))?,
            };
            let has_date = is_numbered || parts.year().is_some() || parts.month().or(parts.day()).is_some();
            Ok(Read { since_epoch: since_epoch(date.to_datetime(time), &zone), has_date })
        };
        read().map_err(|error: jiff::Error| error.to_string())
    }
}
