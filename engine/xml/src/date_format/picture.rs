//! Dates and times written by XSLT 2.0's pictures, such as `[D01] [MNn] [Y]`. Names are English, and weeks are ISO's.

use chrono::{Datelike, TimeDelta, Timelike};

use super::{MONTHS, WEEKDAYS};
use crate::atomic::{Result, error};
use crate::time::{Moment, MomentKind, digits, offset};
use crate::{excerpt, is_space, numerals, scan};

const MAX_WIDTH: u64 = 100;

/// What stands between `[` and `]`.
struct Marker<'a> {
    component: char,
    /// Such as `01` or `Nn`.
    token: &'a str,
    is_ordinal: bool,
    is_traditional: bool,
    min: usize,
    max: Option<usize>,
}

pub(crate) fn format(moment: Moment, picture: &str) -> Result<String> {
    let invalid = |cause: &str| error("XTDE1340", format!("in the picture `{}`, {cause}", excerpt(picture)));
    let (mut out, mut rest) = (String::new(), picture);
    while let Some(c) = scan::next(&mut rest) {
        match c {
            '[' if !scan::eat(&mut rest, "[") => {
                let (inside, after) = rest.split_once(']').ok_or_else(|| invalid("a `[` is never closed"))?;
                let inside = inside.replace(is_space, "");
                let unknown =
                    || invalid(&format!("`[{}]` is no marker such as [Y0001] or [MNn,*-3]", excerpt(&inside)));
                out += &Marker::parse(&inside).ok_or_else(unknown)?.write(moment)?;
                rest = after;
            }
            ']' if !scan::eat(&mut rest, "]") => return Err(invalid("a `]` must be doubled")),
            c => out.push(c),
        }
    }
    Ok(out)
}

impl<'a> Marker<'a> {
    fn parse(mut text: &'a str) -> Option<Self> {
        let component = scan::next(&mut text).filter(|&c| "YMDdFWwHhPmsfZzCE".contains(c))?;
        let (modifiers, width) = text.split_once(',').map_or((text, None), |(before, width)| (before, Some(width)));
        let token = match (modifiers.strip_suffix(['o', 't']).unwrap_or(modifiers), component) {
            ("", 'm' | 's') => "01",
            ("", 'F') => "Nn",
            ("", 'P') => "n",
            (token, _) => token,
        };
        let bound = |text| match text {
            "*" => Some(None),
            _ => digits(text).filter(|width| (1..=MAX_WIDTH).contains(width)).map(|width| Some(width as usize)),
        };
        let count = token.bytes().filter(u8::is_ascii_digit).count();
        let (min, max) = match width.map(|width| width.split_once('-').unwrap_or((width, "*"))) {
            Some((min, max)) => (bound(min)?.unwrap_or(1), bound(max)?),
            None => (count, (count > 0 && token.len() > 1).then_some(token.len())),
        };
        let (is_ordinal, is_traditional) = (modifiers.ends_with('o'), modifiers.ends_with('t'));
        let min = min.max(count.min(max.unwrap_or(count)));
        (min <= max.unwrap_or(min).min(MAX_WIDTH as usize)).then_some(Self {
            component,
            token,
            is_ordinal,
            is_traditional,
            min,
            max,
        })
    }

    fn write(&self, moment: Moment) -> Result<String> {
        let lacks = match moment.kind {
            MomentKind::Date => "HhPmsf",
            MomentKind::Time => "YMDdFWwE",
            _ => "",
        };
        if lacks.contains(self.component) {
            return Err(error("XTDE1350", format!("`{moment}` has no component [{}]", self.component)));
        }
        let (at, is_named) = (moment.local, matches!(self.token, "N" | "n" | "Nn"));
        Ok(match self.component {
            'Y' => {
                let cut = self.max.filter(|_| self.is_digits()).and_then(|max| 10_u32.checked_pow(max as u32));
                self.number(moment.year().unsigned_abs() % cut.unwrap_or(u32::MAX))
            }
            'M' if is_named => self.name(MONTHS[at.month0() as usize]),
            'M' => self.number(at.month()),
            'D' => self.number(at.day()),
            'd' => self.number(at.ordinal()),
            'F' if is_named => self.name(WEEKDAYS[at.weekday().num_days_from_monday() as usize]),
            'F' => self.number(at.weekday().number_from_monday()),
            'W' => self.number(at.iso_week().week()),
            // A week belongs to the month that has its Thursday.
            'w' => self.number((at + TimeDelta::days(4 - i64::from(at.weekday().number_from_monday()))).day0() / 7 + 1),
            'H' => self.number(at.hour()),
            'h' => self.number(at.hour12().1),
            'P' if self.max.is_some_and(|max| max < 4) => self.name(if at.hour12().0 { "Pm" } else { "Am" }),
            'P' => self.name(if at.hour12().0 { "P.M." } else { "A.M." }),
            'm' => self.number(at.minute()),
            's' => self.number(at.second()),
            'f' => {
                let digits = format!("{:09}", at.nanosecond());
                let kept = digits[..self.max.unwrap_or(9).min(9)].trim_end_matches('0');
                format!("{kept:0<width$}", width = self.min.max(1))
            }
            'Z' if self.is_traditional && moment.zone == Some(0) => "Z".to_owned(),
            'Z' | 'z' => moment.zone.map(|zone| self.zone(zone)).unwrap_or_default(),
            'E' => self.name(if moment.year() < 0 { "BC" } else { "AD" }),
            _ => self.name("Gregorian"),
        })
    }

    fn is_digits(&self) -> bool {
        !matches!(self.token, "a" | "A" | "i" | "I" | "w" | "W" | "Ww")
    }

    fn number(&self, number: u32) -> String {
        let suffix = if self.is_ordinal { numerals::ordinal_suffix(number.into()) } else { "" };
        match numerals::by_token(number.into(), self.token, self.is_ordinal) {
            Some(text) => format!("{text:width$}", width = self.min),
            None => format!("{number:0width$}{suffix}", width = self.min),
        }
    }

    fn name(&self, name: &str) -> String {
        let name = match (name, self.max) {
            (_, Some(max)) if max < name.len() => match name {
                "Tuesday" if max >= 4 => "Tues",
                "Wednesday" if max >= 4 => "Weds",
                "Thursday" if max >= 5 => "Thurs",
                _ => &name[..if self.component == 'F' { max.min(3) } else { max }],
            },
            _ => name,
        };
        let name = match self.token {
            "N" => name.to_uppercase(),
            "n" => name.to_lowercase(),
            _ => name.to_owned(),
        };
        format!("{name:width$}", width = self.min)
    }

    /// The token is an example of the form, such as `0`, `0000` or `00:00`.
    fn zone(&self, zone: i16) -> String {
        let separator = self.token.trim_matches(|c: char| c.is_alphanumeric());
        let hour_digits = self.token.bytes().take_while(u8::is_ascii_digit).count();
        let mut text = offset(zone, if separator.is_empty() && hour_digits < 3 { ":" } else { separator });
        if (1..3).contains(&hour_digits) && separator.is_empty() && zone % 60 == 0 {
            text.truncate(3);
        }
        if matches!(hour_digits, 1 | 3) && zone.abs() < 600 {
            text.remove(1);
        }
        if self.component == 'z' { format!("GMT{text}") } else { text }
    }
}
