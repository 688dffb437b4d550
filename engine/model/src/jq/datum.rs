//! The value that expressions compute with: jaq's JSON value, with every operation charged to the meter first.
//!
//! No datum nests deeper than [`MAX_DEPTH`], so comparing, printing and dropping one may recurse. Its operators give
//! jq's results, but numbers are decimal and a division by zero is an error.

use std::{
    cmp::Ordering,
    fmt,
    ops::{Add, Div, Mul, Neg, Rem, Sub},
    sync::Arc,
};

use jaq_core::{Error, ValR, ValT, ValX, box_iter::BoxIter, ops::Math, path::Opt, val::Range};
use jaq_json::{Num, Val};

use super::{
    meter::{self, CONTAINER},
    origin::{Origin, Step},
    paths,
    sorted::Sorted,
};
use crate::{
    excerpt, json, nesting,
    value::{edit::Operation, number, order, strict},
};

const MAX_DEPTH: usize = 2 * nesting::CEILING;

#[derive(Clone)]
pub struct Datum {
    pub json: Val,
    /// At least the true depth.
    depth: u16,
    pub origin: Origin,
}

impl Datum {
    /// A value from outside the expression.
    pub fn given(json: Val, origin: Origin) -> Self {
        Self { origin, ..Self::new(json, nesting::CEILING + 8) }
    }

    /// A value whose depth is not known.
    pub fn measured(json: Val) -> Self {
        Self::new(json, usize::MAX)
    }

    pub fn null() -> Self {
        Self::new(Val::Null, 0)
    }

    /// A value that nests no deeper than `bound`.
    pub fn new(json: Val, bound: usize) -> Self {
        let depth = match json {
            Val::Arr(_) | Val::Obj(_) if bound > MAX_DEPTH => meter::walk(&json),
            Val::Arr(_) | Val::Obj(_) => bound,
            _ => 0,
        };
        Self::check_depth(depth);
        Self { json, depth: depth as u16, origin: Origin::Computed }
    }

    pub fn check_depth(depth: usize) {
        if depth > MAX_DEPTH {
            meter::abort(format!("it makes a value that nests deeper than {} levels", nesting::limit()));
        }
    }

    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    /// Its items, or the bytes of a string.
    pub fn size(&self) -> usize {
        length(&self.json)
    }

    /// Gives the result of an operator that changes part of this datum, and logs that if it is a variable.
    fn edit(mut self, operation: Operation, operand: Self, run: fn(Self, Self) -> ValR<Self>) -> ValR<Self> {
        let path = Vec::new();
        let origin = self.origin.prepare(&mut self.json);
        let origin = origin.after(|| Step { operation, path, operand: operand.json.clone(), padding: 0 });
        run(self, operand).map(|result| Self { origin, ..result })
    }

    /// A value that is somewhere in this one.
    pub fn part(&self, json: Val) -> Self {
        meter::charge(2);
        Self::new(json, self.depth())
    }

    fn scalar(json: Val) -> Self {
        meter::touch(&json);
        Self::new(json, 0)
    }

    fn child(json: Val, parent_depth: u16) -> Self {
        meter::charge(2);
        Self::new(json, parent_depth.saturating_sub(1).into())
    }

    /// Charges for the copy that changing a shared array or object makes.
    fn unshare(&self) {
        match &self.json {
            Val::Arr(items) if Arc::strong_count(items) > 1 => meter::allocate_items(items.len()),
            Val::Obj(entries) if Arc::strong_count(entries) > 1 => meter::allocate_entries(entries.len()),
            _ => {}
        }
    }

    fn arithmetic(self, operator: Math, other: Self) -> ValR<Self> {
        meter::step();
        if let (Val::Num(left), Val::Num(right)) = (&self.json, &other.json) {
            meter::calculation(left, right);
            let failure =
                |cause| Error::str(format_args!("cannot calculate {self} {} {other}: {cause}", operator.as_str()));
            return number::calculate(left, operator, right)
                .map(|result| Self::scalar(Val::Num(result)))
                .map_err(failure);
        }
        meter::touch(&self.json);
        meter::touch(&other.json);
        let depth = self.depth().max(other.depth()).max(1);
        operator.run(self.json, other.json).map(|json| Self::new(json, depth)).map_err(lift)
    }
}

/// As jq's `type` gives it.
pub fn type_name(json: &Val) -> &'static str {
    match json {
        Val::Null => "null",
        Val::Bool(_) => "boolean",
        Val::Num(_) => "number",
        Val::TStr(_) | Val::BStr(_) => "string",
        Val::Arr(_) => "array",
        Val::Obj(_) => "object",
    }
}

/// The items of an array or object, or the bytes of a string.
fn length(json: &Val) -> usize {
    match json {
        Val::TStr(bytes) | Val::BStr(bytes) => bytes.len(),
        Val::Arr(items) => items.len(),
        Val::Obj(entries) => entries.len(),
        _ => 0,
    }
}

/// jaq's messages quote whole values, so they are cut short.
fn lift(error: Error<Val>) -> Error<Datum> {
    meter::charge(200);
    Error::str(excerpt(&error))
}

fn check_key(key: &Val) -> ValR<(), Datum> {
    meter::touch(key);
    match key {
        Val::TStr(_) => Ok(()),
        other => Err(Error::str(format!("object keys must be strings, found {}; use tostring", excerpt(other)))),
    }
}

impl ValT for Datum {
    fn from_num(text: &str) -> ValR<Self> {
        meter::scan_bytes(text.len());
        let parsed = number::parse(text).ok_or_else(|| Error::str(format_args!("{} is no number", excerpt(&text))))?;
        Ok(Self::scalar(Val::Num(parsed)))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> ValR<Self> {
        meter::charge(CONTAINER);
        let mut depth = 0;
        let entries = entries.into_iter().map(|(key, item)| {
            depth = depth.max(item.depth);
            check_key(&key.json).map(|()| (key.json, item.json))
        });
        let json = Val::obj(entries.collect::<Result<_, _>>()?);
        Ok(Self::new(json, usize::from(depth) + 1))
    }

    fn key_values(self) -> BoxIter<'static, ValR<(Self, Self), Self>> {
        let depth = self.depth;
        let entry = move |(key, item)| (Self::child(key, 0), Self::child(item, depth));
        match self.json {
            // jaq would copy all of it first, however little is then read.
            Val::Arr(items) if Arc::strong_count(&items) > 1 => {
                Box::new((0..items.len()).map(move |at| Ok(entry((Val::from(at), items[at].clone())))))
            }
            Val::Obj(entries) if Arc::strong_count(&entries) > 1 => {
                Box::new((0..entries.len()).filter_map(move |at| {
                    entries.get_index(at).map(|(key, item)| Ok(entry((key.clone(), item.clone()))))
                }))
            }
            json => Box::new(json.key_values().map(move |result| result.map(entry).map_err(lift))),
        }
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        let (depth, origin) = (self.depth, self.origin.inside());
        let child = move |item| Self { origin, ..Self::child(item, depth) };
        match self.json {
            Val::Arr(items) if Arc::strong_count(&items) > 1 => {
                Box::new((0..items.len()).map(move |at| Ok(child(items[at].clone()))))
            }
            Val::Obj(entries) if Arc::strong_count(&entries) > 1 => {
                Box::new((0..entries.len()).map(move |at| Ok(child(entries[at].clone()))))
            }
            json => Box::new(json.values().map(move |result| result.map(child).map_err(lift))),
        }
    }

    fn index(self, index: &Self) -> ValR<Self> {
        if let Origin::Settings = self.origin {
            super::settings::note(&index.json);
        }
        let found = paths::get(&self.json, &index.json).map_err(Error::str)?;
        let found = match index.json {
            // A search for a sub-array, or a slice.
            Val::Arr(_) | Val::Obj(_) => {
                meter::charge(CONTAINER);
                self.part(found)
            }
            _ => Self::child(found, self.depth),
        };
        Ok(Self { origin: self.origin.inside(), ..found })
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        self.index(&(range.start.cloned()..range.end.cloned()).into())
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        not_rewritten()
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: &Self,
        _: Opt,
        _: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        not_rewritten()
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: Range<&Self>,
        _: Opt,
        _: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        not_rewritten()
    }

    fn as_bool(&self) -> bool {
        self.json.as_bool()
    }

    fn into_string(self) -> Self {
        meter::walk(&self.json);
        let is_text = matches!(self.json, Val::TStr(_) | Val::BStr(_));
        if !is_text {
            meter::allocate_bytes(json::size(&self.json));
        }
        let json = if is_text || strict::is_proper(&self.json) { self.json } else { strict::proper(&self.json) };
        Self::new(json.into_string(), 0)
    }
}

fn not_rewritten<'a>() -> ValX<'a, Datum> {
    unreachable!("`rewrite` turns every update into a call, so jaq runs none of its own")
}

impl jaq_std::ValT for Datum {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        match &self.json {
            Val::Arr(items) => Ok(items.iter().map(|item| Self::child(item.clone(), self.depth)).collect()),
            _ => Err(self),
        }
    }

    fn is_int(&self) -> bool {
        self.json.is_int() || self.as_isize().is_some()
    }

    fn as_isize(&self) -> Option<isize> {
        meter::touch(&self.json);
        if let Val::Num(number) = &self.json { number::whole(number) } else { None }
    }

    fn as_f64(&self) -> Option<f64> {
        meter::touch(&self.json);
        self.json.as_f64()
    }

    fn is_utf8_str(&self) -> bool {
        self.json.is_utf8_str()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        meter::touch(&self.json);
        self.json.as_bytes()
    }

    fn as_sub_str(&self, sub: &[u8]) -> Self {
        meter::charge(CONTAINER);
        Self::new(self.json.as_sub_str(sub), 0)
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        meter::allocate_bytes(bytes.as_ref().len());
        Self::new(Val::from_utf8_bytes(bytes), 0)
    }
}

impl Add for Datum {
    type Output = ValR<Self>;

    fn add(self, other: Self) -> ValR<Self> {
        match (&self.json, &other.json) {
            (Val::Arr(_), Val::Arr(_) | Val::Null)
            | (Val::Obj(_), Val::Obj(_) | Val::Null)
            | (Val::TStr(_), Val::TStr(_) | Val::Null) => self.edit(Operation::Add, other, Self::sum),
            _ => self.sum(other),
        }
    }
}

impl Datum {
    fn merge(mut self, other: Self) -> ValR<Self> {
        meter::step();
        paths::merge(&mut self.json, &other.json);
        Ok(Self::new(self.json, self.depth.max(other.depth).into()))
    }

    fn sum(self, other: Self) -> ValR<Self> {
        let total = length(&self.json) + length(&other.json);
        match (&self.json, &other.json) {
            (Val::TStr(_), Val::TStr(_)) | (Val::BStr(_), Val::BStr(_)) => {
                // A string that nothing else holds grows in place, which keeps `join` and `add` linear.
                let shared = matches!(&self.json, Val::TStr(bytes) | Val::BStr(bytes) if !bytes.is_unique());
                let kept = if shared { 0 } else { length(&self.json) };
                meter::grow_bytes(kept, total - kept);
                return (self.json + other.json).map(|json| Self::new(json, 0)).map_err(lift);
            }
            (Val::Arr(_), Val::Arr(added)) => meter::allocate_items(added.len()),
            (Val::Obj(_), Val::Obj(added)) => {
                meter::allocate_entries(added.len());
                added.keys().for_each(meter::touch);
            }
            _ => return self.arithmetic(Math::Add, other),
        }
        meter::check_items(total);
        self.unshare();
        self.arithmetic(Math::Add, other)
    }
}

impl Sub for Datum {
    type Output = ValR<Self>;

    fn sub(self, other: Self) -> ValR<Self> {
        if let (Val::Arr(items), Val::Arr(removed)) = (&self.json, &other.json) {
            meter::charge(items.len().saturating_mul(4));
            let removed = Sorted::of(removed);
            return Ok(self.part(items.iter().filter(|item| !removed.has(item)).cloned().collect()));
        }
        self.arithmetic(Math::Sub, other)
    }
}

impl Mul for Datum {
    type Output = ValR<Self>;

    fn mul(self, other: Self) -> ValR<Self> {
        match (&self.json, &other.json) {
            (whole @ (Val::TStr(text) | Val::BStr(text)), Val::Num(times))
            | (Val::Num(times), whole @ (Val::TStr(text) | Val::BStr(text))) => {
                let Some(times) = Some(number::float(times)).filter(|times| *times >= 0.0) else {
                    return Ok(Self::null());
                };
                meter::allocate_bytes(text.len().saturating_mul(times as usize));
                let repeated = text.repeat(times as usize);
                let is_bytes = matches!(whole, Val::BStr(_));
                return Ok(Self::new(if is_bytes { Val::byte_str(repeated) } else { Val::utf8_str(repeated) }, 0));
            }
            (Val::Obj(_), Val::Obj(_)) => return self.edit(Operation::Merge, other, Self::merge),
            _ => {}
        }
        self.arithmetic(Math::Mul, other)
    }
}

impl Div for Datum {
    type Output = ValR<Self>;

    fn div(self, other: Self) -> ValR<Self> {
        if let (Val::TStr(text) | Val::BStr(text), Val::TStr(separator) | Val::BStr(separator)) =
            (&self.json, &other.json)
        {
            let pieces = text.iter().filter(|byte| separator.first().is_none_or(|first| first == *byte)).count();
            meter::charge(pieces.saturating_mul(CONTAINER));
        }
        self.arithmetic(Math::Div, other)
    }
}

impl Rem for Datum {
    type Output = ValR<Self>;

    fn rem(self, other: Self) -> ValR<Self> {
        self.arithmetic(Math::Rem, other)
    }
}

impl Neg for Datum {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        match &self.json {
            Val::Num(zero @ Num::Dec(_)) if number::compare(zero, &Num::Int(0)).is_eq() => Ok(0isize.into()),
            _ => (-self.json).map(Self::scalar).map_err(lift),
        }
    }
}

/// Comparing stops at the end of the smaller value, and at once if the types differ.
fn charge_comparison(left: &Val, right: &Val) {
    match (left, right) {
        (Val::Arr(_), Val::Arr(_)) | (Val::Obj(_), Val::Obj(_)) if length(left).min(length(right)) > 0 => {
            meter::walk(left);
            meter::walk(right);
        }
        (Val::Num(_), Val::Num(_)) => [left, right].into_iter().for_each(meter::touch),
        _ => meter::scan_bytes(length(left).min(length(right))),
    }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        charge_comparison(&self.json, &other.json);
        order::equal(&self.json, &other.json)
    }
}

impl Eq for Datum {}

impl PartialOrd for Datum {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Datum {
    fn cmp(&self, other: &Self) -> Ordering {
        charge_comparison(&self.json, &other.json);
        order::compare(&self.json, &other.json)
    }
}

/// jaq prints a datum only in error messages.
impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        meter::charge(200);
        f.write_str(&excerpt(&self.json))
    }
}

impl FromIterator<Self> for Datum {
    fn from_iter<T: IntoIterator<Item = Self>>(source: T) -> Self {
        meter::charge(CONTAINER);
        let (mut items, mut depth) = (Vec::new(), 0);
        for item in source {
            meter::allocate_items(1);
            meter::check_items(items.len() + 1);
            depth = depth.max(item.depth);
            items.push(item.json);
        }
        Self::new(Val::Arr(items.into()), usize::from(depth) + 1)
    }
}

impl From<Range<Self>> for Datum {
    fn from(range: Range<Self>) -> Self {
        let [start, end] = [range.start, range.end].map(|end| end.map_or(Val::Null, |end| end.json));
        Self::measured(json::object([("start", start), ("end", end)]))
    }
}

impl From<f64> for Datum {
    fn from(float: f64) -> Self {
        Self::scalar(Val::Num(number::from_float(float)))
    }
}

macro_rules! from_scalar {
    ($($source:ty),*) => {$(
        impl From<$source> for Datum {
            fn from(value: $source) -> Self {
                Self::scalar(value.into())
            }
        }
    )*};
}

from_scalar!(bool, isize, usize);

impl From<String> for Datum {
    fn from(text: String) -> Self {
        meter::allocate_bytes(text.len());
        Self::new(text.into(), 0)
    }
}
