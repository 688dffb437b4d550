//! Regular expressions, with jq's syntax, flags and results. The library builds `match`, `scan` and the rest on these.

mod dialect;
mod reach;
mod search;

use std::{borrow::Cow, ops::Range};

use jaq_core::{
    Bind, Cv, Error, Exn, RunPtr, ValR, ValT as _, ValX,
    box_iter::then,
    native::{Filter, bome, v},
};
use jaq_json::Val;
use jaq_std::ValT as _;
use search::{Groups, Search};

use super::{Metered, datum::Datum, meter, paths::character_starts};

pub use search::Patterns;
pub fn natives() -> [Filter<RunPtr<Metered>>; 5] {
    [
        ("test", v(2), |cv| bome(with_search(cv, |search, _| Ok(next(search)?.is_some().into())))),
        ("matches", v(2), |cv| bome(with_search(cv, |search, text| pieces(search, text, false, true)))),
        ("split_", v(2), |cv| bome(with_search(cv, |search, text| pieces(search, text, true, false)))),
        ("split_matches", v(2), |cv| bome(with_search(cv, |search, text| pieces(search, text, true, true)))),
        ("sub", [Bind::Var(()), Bind::Fun(()), Bind::Var(())].into(), |cv| {
            then(substitute(cv), |results| Box::new(results.into_iter().map(Ok)))
        }),
    ]
}

fn string(datum: &Datum) -> ValR<Cow<'_, str>, Datum> {
    datum.try_as_utf8_bytes().map(String::from_utf8_lossy)
}

fn start<'a>(patterns: &'a Patterns, pattern: &Datum, flags: &Datum, text: &'a str) -> ValR<Search<'a>, Datum> {
    let flags = if let Val::Null = flags.json { "".into() } else { string(flags)? };
    Search::new(patterns, &string(pattern)?, &flags, text).map_err(Error::str)
}

fn next(search: &mut Search<'_>) -> ValR<Option<(Range<usize>, Groups)>, Datum> {
    search.next_match().map_err(Error::str)
}

fn with_search(mut cv: Cv<'_, Metered>, action: fn(&mut Search<'_>, &str) -> ValR<Datum>) -> ValR<Datum> {
    let (flags, pattern, text) = (cv.0.pop_var(), cv.0.pop_var(), string(&cv.1)?);
    action(&mut start(&cv.0.data().patterns, &pattern, &flags, &text)?, &text)
}

fn part(text: &str, range: Option<Range<usize>>) -> Datum {
    range.and_then(|range| text.get(range)).map_or_else(Datum::null, |part| part.to_owned().into())
}

/// An array of the texts between the matches, of the matches, or of both. A match is an array of its groups.
fn pieces(search: &mut Search<'_>, text: &str, between: bool, matches: bool) -> ValR<Datum> {
    let (mut pieces, mut end, mut counter) = (Vec::new(), 0, Counter { text, bytes: 0, characters: 0 });
    while let Some((whole, groups)) = next(search)? {
        if between {
            pieces.push(part(text, Some(end..whole.start.max(end))));
        }
        if matches {
            let groups = groups.into_iter().zip(search.names()).enumerate();
            let groups = groups.map(|(number, (range, name))| counter.describe(range, (number > 0).then_some(name)));
            pieces.push(groups.collect::<ValR<Datum>>()?);
        }
        end = whole.end;
    }
    pieces.extend(between.then(|| part(text, Some(end..text.len()))));
    Ok(pieces.into_iter().collect())
}

/// Turns offsets in bytes into offsets in characters, counting from the last that it was given.
struct Counter<'a> {
    text: &'a str,
    bytes: usize,
    characters: usize,
}

impl Counter<'_> {
    fn at(&mut self, offset: usize) -> usize {
        let passed = &self.text.as_bytes()[offset.min(self.bytes)..offset.max(self.bytes)];
        meter::scan_bytes(passed.len());
        let count = character_starts(passed).count();
        self.characters = if offset < self.bytes { self.characters - count } else { self.characters + count };
        self.bytes = offset;
        self.characters
    }

    /// The whole match has no `name`.
    fn describe(&mut self, range: Option<Range<usize>>, name: Option<&Option<String>>) -> ValR<Datum> {
        let (offset, length) = range.as_ref().map_or((-1, 0), |range| {
            let start = self.at(range.start);
            (start as isize, self.at(range.end).saturating_sub(start))
        });
        let fields = [("offset", offset.into()), ("length", length.into()), ("string", part(self.text, range))];
        let name = name.map(|name| ("name", name.clone().map_or_else(Datum::null, Datum::from)));
        Datum::from_map(fields.into_iter().chain(name).map(|(key, value)| (Datum::measured(Val::utf8_str(key)), value)))
    }
}

/// The replacement gets the named groups. Its first value for each match makes the first result, and so on.
fn substitute(mut cv: Cv<'_, Metered>) -> ValX<'_, Vec<Datum>, Datum> {
    let (flags, (replacement, context), pattern) = (cv.0.pop_var(), cv.0.pop_fun(), cv.0.pop_var());
    let text = string(&cv.1)?;
    let mut search = start(&cv.0.data().patterns, &pattern, &flags, &text)?;
    let (mut results, mut end) = (Vec::new(), 0);
    while let Some((whole, groups)) = next(&mut search)? {
        let named = search
            .names()
            .iter()
            .zip(groups)
            .filter_map(|(name, range)| Some((name.clone()?.into(), part(&text, range))));
        for (index, inserted) in replacement.run((context.clone(), Datum::from_map(named)?)).enumerate() {
            if index == results.len() {
                results.push(Datum::null());
            }
            let added = (part(&text, Some(end..whole.start.max(end))) + inserted?)?;
            results[index] = (std::mem::replace(&mut results[index], Datum::null()) + added)?;
        }
        end = whole.end;
    }
    if results.is_empty() {
        return Ok(vec![cv.1.clone()]);
    }
    results.into_iter().map(|result| (result + part(&text, Some(end..text.len()))).map_err(Exn::from)).collect()
}
