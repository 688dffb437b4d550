//! An atomic value as the key of a hash table, for distinct values, groups and joins.
//!
//! XPath's equality of numbers is not transitive, since many decimals round to one double. A key keeps apart what is
//! equal only by such rounding: a float goes by its written digits, and a decimal of over 18 digits by all of them.
//! Long order numbers therefore never share a hash.

use std::hash::{Hash, Hasher};

use super::{Atomic, number};

#[derive(Debug, Clone)]
pub struct Key(Atomic);

const LONG: i128 = 10_i128.pow(18);

impl Atomic {
    pub fn key(&self) -> Key {
        Key(self.clone())
    }

    pub fn into_key(self) -> Key {
        Key(self)
    }
}

impl Key {
    pub fn value(&self) -> &Atomic {
        &self.0
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.same(&other.0)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Atomic::Untyped(text) | Atomic::String(text, _) | Atomic::AnyUri(text) => text.hash(state),
            Atomic::Boolean(boolean) => boolean.hash(state),
            Atomic::Integer(number, _) if i128::from(*number).abs() >= LONG => (i128::from(*number), 0_u32).hash(state),
            Atomic::Integer(number, _) => hash_double(*number as f64, state),
            Atomic::BigInteger(number, _) | Atomic::Decimal(number) => match number.normalize() {
                long if long.mantissa().abs() >= LONG => (long.mantissa(), long.scale()).hash(state),
                short => hash_double(number::to_double(short), state),
            },
            Atomic::Float(number) if number.fract() == 0.0 => hash_double((*number).into(), state),
            Atomic::Float(number) => hash_double(number.to_string().parse().unwrap_or(f64::NAN), state),
            Atomic::Double(number) => hash_double(*number, state),
            Atomic::Duration(length, _) => length.hash(state),
            Atomic::Moment(moment) => moment.to_utc().hash(state),
            Atomic::QName(name) => name.name.hash(state),
            Atomic::Binary(bytes, _) => bytes.hash(state),
        }
    }
}

fn hash_double(number: f64, state: &mut impl Hasher) {
    match number {
        _ if number == 0.0 || number.is_nan() => 0_u64.hash(state),
        _ if (LONG as f64..1e30).contains(&number.abs()) => (number as i128, 0_u32).hash(state),
        _ => number.to_bits().hash(state),
    }
}
