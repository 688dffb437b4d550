//! Equality and order of JSON values, as in jq, with numbers taken by their exact value.
//!
//! `Val`'s own `==` and `<` round numbers to binary floats first, so they are not to be used on values that hold any.

use std::cmp::Ordering;

use jaq_json::{Map, Val};

use super::number;

/// NaN equals nothing, and the order of an object's keys makes no difference.
pub fn equal(left: &Val, right: &Val) -> bool {
    match (left, right) {
        (Val::Num(left), Val::Num(right)) => !number::is_nan(left) && number::compare(left, right).is_eq(),
        (Val::Arr(left), Val::Arr(right)) => all_equal(left, right),
        (Val::Obj(left), Val::Obj(right)) => {
            left.len() == right.len() && left.iter().all(|(key, item)| right.get(key).is_some_and(|x| equal(item, x)))
        }
        _ => left == right,
    }
}

pub fn all_equal(left: &[Val], right: &[Val]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
}

/// The order of sorting: null, booleans, numbers, strings, arrays, objects.
pub fn compare(left: &Val, right: &Val) -> Ordering {
    match (left, right) {
        (Val::Num(left), Val::Num(right)) => number::compare(left, right),
        (Val::Arr(left), Val::Arr(right)) => {
            first_difference(left.iter().zip(right.iter())).then(left.len().cmp(&right.len()))
        }
        (Val::Obj(left), Val::Obj(right)) if left.is_empty() || right.is_empty() => left.len().cmp(&right.len()),
        (Val::Obj(left), Val::Obj(right)) => {
            let (keys, other_keys) = (sorted_keys(left), sorted_keys(right));
            keys.cmp(&other_keys).then_with(|| first_difference(keys.iter().map(|key| (&left[*key], &right[*key]))))
        }
        _ => left.cmp(right),
    }
}

fn first_difference<'a>(pairs: impl Iterator<Item = (&'a Val, &'a Val)>) -> Ordering {
    pairs.map(|(left, right)| compare(left, right)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn sorted_keys(entries: &Map) -> Vec<&Val> {
    let mut keys: Vec<_> = entries.keys().collect();
    keys.sort();
    keys
}
