//! Reading, setting and deleting what a path leads to, by jq's rules.
//!
//! A step of a path is a key, an index, or a slice `{start, end}`. An array or object that nothing else holds is changed
//! in place, which keeps a `reduce` that fills one linear.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use jaq_json::{Map, Val};

use super::meter;
use crate::{
    excerpt,
    value::{number, order},
};

/// An error is its message.
pub type Outcome<T> = Result<T, String>;

pub fn get(container: &Val, step: &Val) -> Outcome<Val> {
    meter::touch(step);
    Ok(match (container, step) {
        (Val::Obj(entries), Val::TStr(_)) => entries.get(step).cloned().unwrap_or_default(),
        (Val::Arr(items), Val::Num(_)) => {
            index(step, items.len()).and_then(|at| items.get(at)).cloned().unwrap_or_default()
        }
        (Val::BStr(bytes), Val::Num(_)) => {
            index(step, bytes.len()).and_then(|at| bytes.get(at)).map_or(Val::Null, |byte| usize::from(*byte).into())
        }
        (Val::Null, Val::TStr(_) | Val::Num(_) | Val::Obj(_)) => Val::Null,
        (Val::Arr(items), Val::Arr(row)) => positions(items, row),
        (Val::Arr(items), Val::Obj(ends)) => {
            let part = &items[slice(ends, items.len())?];
            meter::allocate_items(part.len());
            part.iter().cloned().collect()
        }
        (Val::BStr(bytes), Val::Obj(ends)) => Val::byte_str(bytes.slice(slice(ends, bytes.len())?)),
        (Val::TStr(text), Val::Obj(ends)) => {
            meter::touch(container);
            // Unless an end counts from the back, the number of bytes serves as a bound.
            let from_back = ends.values().any(|end| matches!(end, Val::Num(end) if number::float(end) < 0.0));
            let Range { start, end } =
                slice(ends, if from_back { character_starts(text).count() } else { text.len() })?;
            let byte = |character| {
                (character < text.len()).then(|| character_starts(text).nth(character)).flatten().unwrap_or(text.len())
            };
            Val::utf8_str(text.slice(byte(start)..byte(end)))
        }
        _ => return Err(mismatch(container, step)),
    })
}

/// As [`get`] along a whole path, but it may leave null in the value's place.
pub fn take(root: &mut Val, path: &[Val]) -> Outcome<Val> {
    let Some((step, rest)) = path.split_first() else { return Ok(std::mem::take(root)) };
    meter::touch(step);
    let existing = match (&mut *root, step) {
        (Val::Obj(entries), Val::TStr(_)) => own_entries(entries).get_mut(step),
        (Val::Arr(items), Val::Num(_)) => index(step, items.len()).and_then(|at| own_items(items).get_mut(at)),
        _ => None,
    };
    match existing {
        Some(inner) => take(inner, rest),
        None => take(&mut get(root, step)?, rest),
    }
}

/// Makes the arrays and objects that are missing on the way, and fills an array with null up to the index. It gives
/// the number of items that it has added so.
pub fn set(root: &mut Val, path: &[Val], value: Val) -> Outcome<usize> {
    let Some((step, rest)) = path.split_first() else {
        *root = value;
        return Ok(0);
    };
    meter::touch(step);
    if let Val::Null = root {
        meter::charge(meter::CONTAINER);
        *root = if let Val::TStr(_) = step { Val::obj(Map::default()) } else { Val::Arr(Arc::default()) };
    }
    match (&mut *root, step) {
        (Val::Obj(entries), Val::TStr(_)) => {
            meter::allocate_entries(1);
            meter::check_items(entries.len());
            set(own_entries(entries).entry(step.clone()).or_default(), rest, value)
        }
        (Val::Arr(items), Val::Num(_)) => {
            let at = index(step, items.len()).ok_or_else(|| format!("the index {} is out of bounds", excerpt(step)))?;
            let items = own_items(items);
            let padding = at.saturating_add(1).saturating_sub(items.len());
            if padding > 0 {
                meter::check_items(at + 1);
                meter::allocate_items(padding);
                items.resize(at + 1, Val::Null);
            }
            Ok(padding + set(&mut items[at], rest, value)?)
        }
        (Val::Arr(items), Val::Obj(ends)) => {
            let range = slice(ends, items.len())?;
            meter::allocate_items(items.len() - range.start);
            let mut part: Val = items[range.clone()].iter().cloned().collect();
            let padding = set(&mut part, rest, value)?;
            let Val::Arr(part) = part else {
                return Err(format!("a slice can only be set to an array, found {}", excerpt(&part)));
            };
            meter::check_items(items.len() - range.len() + part.len());
            meter::allocate_items(part.len());
            own_items(items).splice(range, part.iter().cloned());
            Ok(padding)
        }
        _ => Err(mismatch(root, step)),
    }
}

/// jq's `*`: objects are merged at every level, and anything else is replaced.
pub fn merge(root: &mut Val, other: &Val) {
    let (Val::Obj(entries), Val::Obj(added)) = (&mut *root, other) else {
        *root = other.clone();
        return;
    };
    meter::allocate_entries(added.len());
    let entries = own_entries(entries);
    for (key, item) in added.iter() {
        meter::touch(key);
        merge(entries.entry(key.clone()).or_default(), item);
    }
    meter::check_items(entries.len());
}

/// Every path means what it did before anything was deleted. What is not there is skipped.
pub fn delete(root: &mut Val, paths: &[&[Val]]) -> Outcome<()> {
    if paths.iter().any(|path| path.is_empty()) {
        *root = Val::Null;
    }
    if paths.is_empty() || matches!(root, Val::Null) {
        return Ok(());
    }
    let mut inside: BTreeMap<usize, Vec<&[Val]>> = BTreeMap::new();
    for path in paths {
        let (places, rest) = places(root, path)?;
        meter::allocate_items(3 * places.len() + 1);
        places.for_each(|place| inside.entry(place).or_default().push(rest));
    }
    let mut gone = Vec::new();
    for (place, paths) in inside {
        match &mut *root {
            _ if paths.iter().any(|path| path.is_empty()) => gone.push(place),
            Val::Arr(items) => delete(&mut own_items(items)[place], &paths)?,
            Val::Obj(entries) => delete(&mut own_entries(entries)[place], &paths)?,
            _ => {}
        }
    }
    let mut place = 0;
    let mut stays = || {
        meter::charge(2);
        place += 1;
        gone.binary_search(&(place - 1)).is_err()
    };
    match root {
        // Moving the items up is much quicker than looking at each.
        Val::Arr(items) if gone.len() == 1 => {
            meter::charge((items.len() - gone[0]) / 8);
            own_items(items).remove(gone[0]);
        }
        Val::Obj(entries) if gone.len() == 1 => {
            meter::charge(entries.len() - gone[0]);
            own_entries(entries).shift_remove_index(gone[0]);
        }
        Val::Arr(items) if !gone.is_empty() => own_items(items).retain(|_| stays()),
        Val::Obj(entries) if !gone.is_empty() => own_entries(entries).retain(|_, _| stays()),
        _ => {}
    }
    Ok(())
}

/// The positions in an array or object that a path starts with, and the rest of the path.
fn places<'p>(container: &Val, mut path: &'p [Val]) -> Outcome<(Range<usize>, &'p [Val])> {
    let only = |place: Option<usize>| place.map_or(0..0, |place| place..place + 1);
    let mut window = 0..if let Val::Arr(items) = container { items.len() } else { 0 };
    while let Some((step, rest)) = path.split_first() {
        meter::touch(step);
        match (container, step) {
            (Val::Obj(entries), Val::TStr(_)) => return Ok((only(entries.get_index_of(step)), rest)),
            (Val::Arr(_), Val::Num(_)) => {
                return Ok((only(index(step, window.len()).and_then(|at| window.nth(at))), rest));
            }
            (Val::Arr(_), Val::Obj(ends)) => {
                let part = slice(ends, window.len())?;
                (window, path) = (window.start + part.start..window.start + part.end, rest);
            }
            _ => return Err(mismatch(container, step)),
        }
    }
    Ok((window, path))
}

/// The indices at which `items` has the items of `row`, one after another.
pub fn positions(items: &[Val], row: &[Val]) -> Val {
    let [whole, part] = [items, row].map(|list| meter::cost(|| list.iter().for_each(|item| _ = meter::walk(item))));
    meter::charge(whole.saturating_mul(part / 4));
    let windows = items.windows(row.len().max(1)).enumerate();
    windows.filter(|(_, window)| order::all_equal(window, row)).map(|(at, _)| Val::from(at)).collect()
}

/// The offsets at which the characters of UTF-8 text begin.
pub fn character_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    text.iter().enumerate().filter(|(_, byte)| **byte & 0xC0 != 0x80).map(|(offset, _)| offset)
}

/// A negative index counts from the end, and a fraction is cut off. The result may be past the end.
fn index(step: &Val, length: usize) -> Option<usize> {
    let Val::Num(index) = step else { return None };
    let index = Some(number::float(index)).filter(|index| !index.is_nan())? as isize;
    if index < 0 { length.checked_add_signed(index) } else { Some(index.unsigned_abs()) }
}

/// An end with a fraction is moved outwards.
fn slice(ends: &Map, length: usize) -> Outcome<Range<usize>> {
    let length = length as f64;
    let end = |name: &'static str, default: f64| match ends.get(&Val::utf8_str(name)) {
        Some(Val::Null) => Ok(default),
        Some(Val::Num(end)) => Ok(match number::float(end) {
            end if end.is_nan() => default,
            end if end < 0.0 => (end + length).max(0.0),
            end => end.min(length),
        }),
        _ => Err(format!("the {name} of a slice must be a number or null")),
    };
    let start = end("start", 0.0)? as usize;
    Ok(start..(end("end", length)?.ceil() as usize).max(start))
}

fn own_items(items: &mut Arc<Vec<Val>>) -> &mut Vec<Val> {
    meter::allocate_items(if Arc::strong_count(items) > 1 { items.len() } else { 0 });
    Arc::make_mut(items)
}

fn own_entries(entries: &mut Arc<Map>) -> &mut Map {
    meter::allocate_entries(if Arc::strong_count(entries) > 1 { entries.len() } else { 0 });
    Arc::make_mut(entries)
}

fn mismatch(container: &Val, step: &Val) -> String {
    meter::charge(200);
    let hint = match (container, step) {
        (Val::Obj(_), Val::Null | Val::Bool(_) | Val::Num(_)) => "; object keys must be strings, so use tostring",
        _ => "",
    };
    format!("cannot index {} with {}{hint}", excerpt(container), excerpt(step))
}
