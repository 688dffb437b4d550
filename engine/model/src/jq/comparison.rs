//! The operators that order two values, and the functions that look for one value in another.

use std::cmp::Ordering;

use jaq_core::{
    Cv, Error, RunPtr, ValR, ValXs,
    native::{Filter, bome, unary, v},
    ops::Cmp,
};
use jaq_json::Val;

use super::{
    Metered,
    datum::{Datum, type_name},
    meter, paths,
    sorted::Sorted,
};
use crate::value::{number, order};

/// Looking for no more than these, one by one, costs less than sorting what they are looked for in.
const FEW_PARTS: usize = 16;

pub fn natives() -> [Filter<RunPtr<Metered>>; 7] {
    [
        ("<", v(2), |cv| ordered(cv, Cmp::Lt)),
        ("<=", v(2), |cv| ordered(cv, Cmp::Le)),
        (">", v(2), |cv| ordered(cv, Cmp::Gt)),
        (">=", v(2), |cv| ordered(cv, Cmp::Ge)),
        ("contains", v(1), |cv| unary(cv, contains)),
        ("indices", v(1), |cv| unary(cv, indices)),
        ("bsearch", v(1), |cv| unary(cv, bisect)),
    ]
}

/// In jq any text is above any number, and null below. That would let a mistyped field decide a condition.
fn ordered(mut cv: Cv<'_, Metered>, operator: Cmp) -> ValXs<'_, Datum> {
    let (left, right) = (cv.0.pop_var(), cv.0.pop_var());
    let types = [type_name(&left.json), type_name(&right.json)];
    if types[0] == types[1] {
        let is_nan = matches!(&left.json, Val::Num(left) if number::is_nan(left));
        let order = if is_nan { Ordering::Less } else { left.cmp(&right) };
        return bome(Ok(operator.run(&order, &Ordering::Equal).into()));
    }
    let hint = match types {
        ["null", _] | [_, "null"] => "check the field's name, or give it a default, as in `(.amount // 0)`",
        ["string", "number"] | ["number", "string"] => "convert the string with `tonumber`",
        _ => "both sides must be of one type",
    };
    let [left, right] = [left, right].map(|side| match side.json {
        Val::Null => "null".to_owned(),
        _ => format!("the {} {}", type_name(&side.json), crate::excerpt(&side)),
    });
    bome(Err(Error::str(format_args!("`{}` cannot compare {left} with {right}; {hint}", operator.as_str()))))
}

fn contains(whole: Datum, part: Datum) -> ValR<Datum> {
    fn within(whole: &Val, part: &Val) -> bool {
        meter::touch(whole);
        meter::touch(part);
        match (whole, part) {
            (Val::TStr(text) | Val::BStr(text), Val::TStr(part) | Val::BStr(part)) => {
                memchr::memmem::find(text, part).is_some()
            }
            (Val::Arr(items), Val::Arr(parts)) => {
                // Most parts that are there at all are there whole, and those are quick to find.
                let sorted = Sorted::of(if parts.len() > FEW_PARTS { items } else { &[] });
                parts.iter().all(|part| sorted.has(part) || items.iter().any(|item| within(item, part)))
            }
            (Val::Obj(entries), Val::Obj(parts)) => parts.iter().all(|(key, part)| {
                meter::touch(key);
                entries.get(key).is_some_and(|item| within(item, part))
            }),
            _ => order::equal(whole, part),
        }
    }
    if type_name(&whole.json) != type_name(&part.json) {
        return Err(Error::str(format_args!("cannot look for {part} in {whole}, which is of another type")));
    }
    Ok(within(&whole.json, &part.json).into())
}

fn indices(whole: Datum, part: Datum) -> ValR<Datum> {
    let (unit, text, sought): (fn(&[u8]) -> usize, _, _) = match (&whole.json, &part.json) {
        (Val::Arr(items), Val::Arr(row)) => return Ok(Datum::measured(paths::positions(items, row))),
        (Val::Arr(items), one) => return Ok(Datum::measured(paths::positions(items, std::slice::from_ref(one)))),
        (Val::TStr(text), Val::TStr(sought)) => (|bytes| paths::character_starts(bytes).count(), text, sought),
        (Val::BStr(bytes), Val::TStr(sought) | Val::BStr(sought)) => (<[u8]>::len, bytes, sought),
        _ => return jaq_core::ValT::index(whole, &part),
    };
    meter::scan_bytes(text.len() + sought.len());
    let (finder, mut found) = (memchr::memmem::Finder::new(&sought[..]), Vec::new());
    let (mut from, mut counted, mut position) = (0, 0, 0);
    // Occurrences may overlap.
    while let Some(skipped) = finder.find(&text[from..]).filter(|_| !sought.is_empty()) {
        meter::scan_bytes(sought.len());
        meter::allocate_items(2);
        position += unit(&text[counted..from + skipped]);
        found.push(Datum::from(position));
        (counted, from) = (from + skipped, from + skipped + 1);
    }
    Ok(found.into_iter().collect())
}

/// The index of a value in a sorted array, or else -1 less the index at which it belongs.
fn bisect(sorted: Datum, sought: Datum) -> ValR<Datum> {
    let Val::Arr(items) = &sorted.json else { return Err(Error::typ(sorted, "array")) };
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = (low + high) / 2;
        match sorted.part(items[middle].clone()).cmp(&sought) {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
        }
    }
    Ok((-1 - low as isize).into())
}
