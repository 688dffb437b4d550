//! The value that expressions compute with: jaq's JSON value, with every operation charged to the meter first.
//!
//! No datum nests deeper than [`MAX_DEPTH`], so comparing, printing and dropping one may recurse. Where jaq and jq
//! differ in everyday use, this follows jq: keys are strings, `4 / 2` is `2`, and assigning into `null` makes an object.

use std::{
    cell::Cell,
    cmp::Ordering,
    fmt,
    ops::{Add, Div, Mul, Neg, Rem, Sub},
    sync::Arc,
};

use jaq_core::{Error, Exn, ValR, ValT, ValX, box_iter::BoxIter, path::Opt, val::Range};
use jaq_json::{Num, Val};

use super::meter;
use crate::{diagnostic::excerpt, nesting};

const MAX_DEPTH: usize = 2 * nesting::CEILING;
/// Charged for each array or object made, so that the work budget bounds memory too.
const CONTAINER: usize = 60;

#[derive(Clone)]
pub struct Datum {
    pub json: Val,
    /// At least the true depth.
    depth: u16,
    pub origin: Origin,
}

/// What is known of a datum beyond its JSON. Any operation on it gives a [`Origin::Computed`] one.
#[derive(Clone, Copy)]
pub enum Origin {
    Computed,
    /// It is the expression's variable of this index, unchanged.
    Variable(u16),
    /// It is `$settings`, and each key that is looked up in it is noted.
    Settings,
    /// It is a string that holds an XML document.
    Xml,
    /// It is the null that an update is given for a key that does not exist.
    Absent,
    /// It is such a null, and an update inside it has changed nothing, so the key is not to be made.
    StillAbsent,
}

impl Datum {
    /// A value from outside the expression.
    pub fn given(json: Val, origin: Origin) -> Self {
        Self { origin, ..Self::new(json, nesting::CEILING as u16 + 8) }
    }

    /// A value whose depth is not known.
    pub fn measured(json: Val) -> Self {
        Self::new(json, u16::MAX)
    }

    fn new(json: Val, bound: u16) -> Self {
        let depth = match json {
            Val::Arr(_) | Val::Obj(_) if usize::from(bound) > MAX_DEPTH => meter::walk(&json),
            Val::Arr(_) | Val::Obj(_) => bound.into(),
            _ => 0,
        };
        if depth > MAX_DEPTH {
            meter::abort(format!("it makes a value that nests deeper than {} levels", nesting::limit()));
        }
        Self { json, depth: depth as u16, origin: Origin::Computed }
    }

    fn scalar(json: Val) -> Self {
        meter::touch(&json);
        Self::new(json, 0)
    }

    fn child(json: Val, parent_depth: u16) -> Self {
        meter::charge(2);
        Self::new(json, parent_depth.saturating_sub(1))
    }

    /// Charges for the copy that changing or consuming a shared array or object makes.
    fn unshare(&self) {
        match &self.json {
            Val::Arr(items) if Arc::strong_count(items) > 1 => meter::allocate_items(items.len()),
            Val::Obj(entries) if Arc::strong_count(entries) > 1 => meter::allocate_entries(entries.len()),
            _ => {}
        }
    }

    fn arithmetic(self, other: Self, operator: fn(Val, Val) -> ValR<Val>) -> ValR<Self> {
        meter::step();
        meter::touch(&self.json);
        meter::touch(&other.json);
        let depth = self.depth.max(other.depth).max(1);
        operator(self.json, other.json).map(|json| Self::new(whole_if_possible(json), depth)).map_err(lift)
    }

    /// Runs one of jaq's updates, which hands each selected part to `update` and stores what that yields.
    fn update<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        update: impl Fn(Self) -> I,
        run: impl FnOnce(Val, &dyn Fn(Val) -> std::vec::IntoIter<ValX<'a, Val>>) -> ValX<'a, Val>,
        parts: Parts,
    ) -> ValX<'a, Self> {
        self.unshare();
        let (step, outputs) = match (parts, &self.json) {
            (Parts::Slice, _) => (0, 1),
            (Parts::All, Val::Arr(_)) => (1, usize::MAX),
            _ => (1, 1),
        };
        let (depth, count, raised) = (Cell::new(self.depth), Cell::new(0), Cell::new(None));
        let each = |part| {
            let mut results = Vec::new();
            for result in update(Self::new(part, self.depth.saturating_sub(step))).take(outputs) {
                match result {
                    Ok(datum) => {
                        depth.set(depth.get().max(datum.depth + step));
                        count.set(count.get() + if step == 0 { length(&datum.json) } else { 1 });
                        meter::check_items(count.get());
                        results.push(Ok(datum.json));
                    }
                    Err(exception) => {
                        raised.set(Some(exception));
                        results.push(Err(Exn::from(Error::new(Val::Null))));
                        break;
                    }
                }
            }
            results.into_iter()
        };
        let result = run(self.json, &each);
        meter::allocate_items(count.get());
        match (raised.take(), result.map_err(Exn::get_err)) {
            (Some(exception), _) => Err(exception),
            (None, Ok(json)) => Ok(Self::new(json, depth.get())),
            (None, Err(error)) => Err(error.map_or_else(|_| Error::str("the update failed"), lift).into()),
        }
    }
}

#[derive(Clone, Copy)]
enum Parts {
    One,
    All,
    Slice,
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

fn whole_if_possible(json: Val) -> Val {
    const EXACT: f64 = (1u64 << 53) as f64;
    match json {
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < EXACT => Val::from(number as isize),
        other => other,
    }
}

/// jaq's messages quote whole values, so they are cut short.
pub fn lift(error: Error<Val>) -> Error<Datum> {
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
        Val::from_num(text).map(Self::scalar).map_err(lift)
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> ValR<Self> {
        meter::charge(CONTAINER);
        let mut depth = 0;
        let entries = entries.into_iter().map(|(key, item)| {
            depth = depth.max(item.depth);
            check_key(&key.json).map(|()| (key.json, item.json))
        });
        let json = Val::obj(entries.collect::<Result<_, _>>()?);
        Ok(Self::new(json, depth + 1))
    }

    fn key_values(self) -> BoxIter<'static, ValR<(Self, Self), Self>> {
        self.unshare();
        let depth = self.depth;
        let entry = move |(key, item)| (Self::child(key, 0), Self::child(item, depth));
        Box::new(self.json.key_values().map(move |result| result.map(entry).map_err(lift)))
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        self.unshare();
        let depth = self.depth;
        Box::new(self.json.values().map(move |result| result.map(|item| Self::child(item, depth)).map_err(lift)))
    }

    fn index(self, index: &Self) -> ValR<Self> {
        let key_cost = meter::cost(|| _ = meter::walk(&index.json));
        if let Origin::Settings = self.origin {
            super::settings::note(&index.json);
        }
        if let Val::Arr(_) | Val::Obj(_) = index.json {
            // A search for a sub-array, or a slice.
            meter::charge(key_cost.saturating_mul(length(&self.json)));
            return self.json.index(&index.json).map(|json| Self::new(json, self.depth)).map_err(lift);
        }
        self.json.index(&index.json).map(|item| Self::child(item, self.depth)).map_err(lift)
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        meter::touch(&self.json);
        let slice = self.json.range(bounds(range)).map_err(lift)?;
        meter::charge(CONTAINER);
        meter::allocate_items(if let Val::Arr(items) = &slice { items.len() } else { 0 });
        Ok(Self::new(slice, self.depth))
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(self, opt: Opt, f: impl Fn(Self) -> I) -> ValX<'a, Self> {
        self.update(f, |json, each| json.map_values(opt, each), Parts::All)
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        index: &Self,
        opt: Opt,
        f: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let parts = match (&self.json, &index.json) {
            (Val::Null, Val::TStr(_)) => {
                let made = Self::from_map([])?.map_index(index, opt, f)?;
                return Ok(match self.origin {
                    _ if length(&made.json) > 0 => made,
                    Origin::Absent => Self { origin: Origin::StillAbsent, ..self },
                    _ => self,
                });
            }
            (Val::Obj(_), key) => check_key(key).map(|()| Parts::One)?,
            (_, Val::Obj(_)) => {
                meter::charge(length(&self.json));
                Parts::Slice
            }
            _ => Parts::One,
        };
        let absent = matches!(&self.json, Val::Obj(entries) if !entries.contains_key(&index.json));
        let f = |part| {
            let part = if absent { Self { origin: Origin::Absent, ..part } } else { part };
            f(part).filter(move |result| !(absent && matches!(result, Ok(Self { origin: Origin::StillAbsent, .. }))))
        };
        self.update(f, |json, each| json.map_index(&index.json, opt, each), parts)
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        f: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        meter::charge(length(&self.json));
        self.update(f, |json, each| json.map_range(bounds(range), opt, each), Parts::Slice)
    }

    fn as_bool(&self) -> bool {
        self.json.as_bool()
    }

    fn into_string(self) -> Self {
        meter::walk(&self.json);
        if !matches!(self.json, Val::TStr(_) | Val::BStr(_)) {
            meter::allocate_bytes(meter::text_size(&self.json));
        }
        Self::new(self.json.into_string(), 0)
    }
}

fn bounds(range: Range<&Datum>) -> Range<&Val> {
    range.start.map(|start| &start.json)..range.end.map(|end| &end.json)
}

impl jaq_std::ValT for Datum {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        match &self.json {
            Val::Arr(items) => Ok(items.iter().map(|item| Self::child(item.clone(), self.depth)).collect()),
            _ => Err(self),
        }
    }

    fn is_int(&self) -> bool {
        self.json.is_int()
    }

    fn as_isize(&self) -> Option<isize> {
        self.json.as_isize()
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
            _ => return self.arithmetic(other, Val::add),
        }
        meter::check_items(total);
        self.unshare();
        self.arithmetic(other, Val::add)
    }
}

impl Sub for Datum {
    type Output = ValR<Self>;

    fn sub(self, other: Self) -> ValR<Self> {
        if let (Val::Arr(_), Val::Arr(removed)) = (&self.json, &other.json) {
            let once = meter::cost(|| _ = (meter::walk(&self.json), meter::walk(&other.json)));
            meter::charge(once.saturating_mul(removed.len().max(2).ilog2() as usize));
        }
        self.arithmetic(other, Val::sub)
    }
}

impl Mul for Datum {
    type Output = ValR<Self>;

    fn mul(self, other: Self) -> ValR<Self> {
        match (&self.json, &other.json) {
            (Val::TStr(text) | Val::BStr(text), times @ Val::Num(_))
            | (times @ Val::Num(_), Val::TStr(text) | Val::BStr(text)) => {
                let times = jaq_std::ValT::as_f64(times).unwrap_or_default() as usize;
                meter::allocate_bytes(text.len().max(1).saturating_mul(times));
            }
            (Val::Obj(_), Val::Obj(_)) => _ = (meter::walk(&self.json), meter::walk(&other.json)),
            _ => {}
        }
        self.arithmetic(other, Val::mul)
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
        self.arithmetic(other, Val::div)
    }
}

impl Rem for Datum {
    type Output = ValR<Self>;

    fn rem(self, other: Self) -> ValR<Self> {
        self.arithmetic(other, Val::rem)
    }
}

impl Neg for Datum {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        (-self.json).map(Self::scalar).map_err(lift)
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
        self.json == other.json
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
        self.json.cmp(&other.json)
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
        Self::new(Val::Arr(items.into()), depth + 1)
    }
}

impl From<Range<Self>> for Datum {
    fn from(range: Range<Self>) -> Self {
        Self::measured(Val::from(range.start.map(|start| start.json)..range.end.map(|end| end.json)))
    }
}

impl From<f64> for Datum {
    fn from(number: f64) -> Self {
        Self::scalar(whole_if_possible(number.into()))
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
