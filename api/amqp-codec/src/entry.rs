//! AMQP's values as those of JMS, and back. A type that JMS lacks becomes the nearest that it has.

use baton_model::jms::{Entry, MAX_DEPTH};
use bytes::Bytes;
use uuid::Uuid;

use crate::{
    decode::{self, Items, Value, deeper},
    encode::Encoder,
    error::{Condition, Result},
};

/// One byte can be a value, which takes a hundred in memory.
pub const MAX_VALUES: usize = 1_000_000;

#[derive(Default)]
pub struct Converter {
    values: usize,
    /// Writing the entries so far again would not give the values that they were.
    pub has_changed: bool,
}

impl Converter {
    pub fn entry(&mut self, value: Value) -> Result<Entry> {
        self.convert(value, MAX_DEPTH)
    }

    fn convert(&mut self, value: Value, levels: usize) -> Result<Entry> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(
                Condition::MessageTooLarge.because(format!("expected at most {MAX_VALUES} values in a message"))
            );
        }
        Ok(match value {
            Value::Null => Entry::Null,
            Value::Boolean(flag) => Entry::Boolean(flag),
            Value::Byte(number) => Entry::Byte(number),
            Value::Short(number) => Entry::Short(number),
            Value::Int(number) => Entry::Int(number),
            Value::Long(number) => Entry::Long(number),
            Value::Float(number) => Entry::Float(number),
            Value::Double(number) => Entry::Double(number),
            Value::Char(one) if one.len_utf16() == 1 && one != char::REPLACEMENT_CHARACTER => Entry::Char(one as u16),
            Value::Binary(bytes) => Entry::Bytes(Bytes::copy_from_slice(bytes)),
            Value::String(text) => Entry::String(text.to_owned()),
            Value::List(items) => self.list(items, deeper(levels)?)?,
            Value::Map(items) => self.map(items, deeper(levels)?)?,
            Value::Unsigned(number) => {
                let signed = i32::try_from(number).map(Entry::Int).or(number.try_into().map(Entry::Long));
                self.changed(signed.unwrap_or_else(|_| Entry::String(number.to_string())))
            }
            Value::Symbol(name) => self.changed(Entry::String(name.to_owned())),
            Value::Array(items) => self.list(items, deeper(levels)?).map(|list| self.changed(list))?,
            Value::Char(one) => self.changed(Entry::String(one.into())),
            Value::Decimal(bytes) => self.changed(Entry::String(decimal(bytes))),
            Value::Timestamp(millis) => self.changed(Entry::Long(millis)),
            Value::Uuid(bytes) => self.changed(Entry::String(Uuid::from_bytes(bytes).to_string())),
            Value::Described(_, inner) => {
                self.convert(decode::value(inner)?, deeper(levels)?).map(|inner| self.changed(inner))?
            }
        })
    }

    pub fn changed<T>(&mut self, converted: T) -> T {
        self.has_changed = true;
        converted
    }

    fn list(&mut self, items: Items, levels: usize) -> Result<Entry> {
        items.iter().map(|item| self.convert(item?.value, levels)).collect::<Result<_>>().map(Entry::List)
    }

    fn map(&mut self, items: Items, levels: usize) -> Result<Entry> {
        let mut entries = Vec::new();
        for pair in items.pairs() {
            let (key, item) = pair?;
            let name = match self.convert(key.value, levels)? {
                Entry::String(name) => name,
                // Each level of keys inside keys would double the escapes in their text.
                Entry::List(_) | Entry::Map(_) => {
                    return Err(Condition::NotImplemented.because("expected a key that is no list or map"));
                }
                other => baton_model::json::text(&self.changed(other).json()),
            };
            entries.push((name, self.convert(item.value, levels)?));
        }
        Ok(Entry::Map(entries))
    }
}

/// The digits of an IEEE 754 decimal of 4, 8 or 16 bytes, in its binary integer encoding.
fn decimal(bytes: &[u8]) -> String {
    let (exponent_bits, bias) = match bytes.len() {
        4 => (8, 101),
        8 => (10, 398),
        _ => (14, 6176),
    };
    let (width, bits) = (bytes.len() * 8, bytes.iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte)));
    let (sign, low) = (if bits >> (width - 1) == 1 { "-" } else { "" }, |count: usize| (1u128 << count) - 1);
    let (rest, implied) = match bits >> (width - 6) & 0x1F {
        0x1F => return "NaN".to_owned(),
        0x1E => return format!("{sign}Infinity"),
        0x18.. => (width - 3 - exponent_bits, 0b100),
        _ => (width - 1 - exponent_bits, 0),
    };
    let (digits, exponent) = (implied << rest | bits & low(rest), (bits >> rest & low(exponent_bits)) as i32 - bias);
    match exponent {
        0 => format!("{sign}{digits}"),
        -34..0 => {
            let places = exponent.unsigned_abs();
            let (unit, places) = (10u128.pow(places), places as usize);
            format!("{sign}{}.{:0places$}", digits / unit, digits % unit)
        }
        _ => format!("{sign}{digits}E{exponent}"),
    }
}

impl Encoder<'_> {
    pub fn entry(&mut self, entry: &Entry) -> &mut Self {
        match entry {
            Entry::Null => self.null(),
            Entry::Boolean(flag) => self.boolean(*flag),
            Entry::Byte(number) => self.byte(*number),
            Entry::Short(number) => self.fixed(0x61, &number.to_be_bytes()),
            Entry::Int(number) => self.fixed(0x71, &number.to_be_bytes()),
            Entry::Long(number) => self.long(*number),
            Entry::Float(number) => self.fixed(0x72, &number.to_be_bytes()),
            Entry::Double(number) => self.fixed(0x82, &number.to_be_bytes()),
            Entry::Char(unit) => self.fixed(0x73, &u32::from(*unit).to_be_bytes()),
            Entry::String(text) => self.string(text),
            Entry::Bytes(bytes) => self.binary(bytes),
            Entry::List(items) => self.entries(items),
            Entry::Map(entries) => self.named_entries(entries),
        }
    }

    pub fn entries(&mut self, items: &[Entry]) -> &mut Self {
        self.list(|list| items.iter().for_each(|item| _ = list.entry(item)))
    }

    pub fn named_entries(&mut self, entries: &[(String, Entry)]) -> &mut Self {
        self.map(|map| entries.iter().for_each(|(name, entry)| _ = map.string(name).entry(entry)))
    }
}
