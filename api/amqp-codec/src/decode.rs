//! Reads AMQP's types where they lie. A list or map is read only when it is asked for, and nothing is allocated, so no
//! size or count that the input claims can cost more than the input itself.

use baton_model::jms::MAX_DEPTH;

use crate::error::{Result, malformed};

const DESCRIBED: u8 = 0x00;

/// The names that may stand for the standard's descriptors.
const DESCRIPTORS: [(&str, u64); 35] = [
    ("amqp:open:list", 0x10),
    ("amqp:begin:list", 0x11),
    ("amqp:attach:list", 0x12),
    ("amqp:flow:list", 0x13),
    ("amqp:transfer:list", 0x14),
    ("amqp:disposition:list", 0x15),
    ("amqp:detach:list", 0x16),
    ("amqp:end:list", 0x17),
    ("amqp:close:list", 0x18),
    ("amqp:received:list", 0x23),
    ("amqp:accepted:list", 0x24),
    ("amqp:rejected:list", 0x25),
    ("amqp:released:list", 0x26),
    ("amqp:modified:list", 0x27),
    ("amqp:source:list", 0x28),
    ("amqp:target:list", 0x29),
    ("amqp:coordinator:list", 0x30),
    ("amqp:declare:list", 0x31),
    ("amqp:discharge:list", 0x32),
    ("amqp:declared:list", 0x33),
    ("amqp:transactional-state:list", 0x34),
    ("amqp:sasl-init:list", 0x41),
    ("amqp:sasl-response:list", 0x43),
    ("amqp:header:list", 0x70),
    ("amqp:delivery-annotations:map", 0x71),
    ("amqp:message-annotations:map", 0x72),
    ("amqp:properties:list", 0x73),
    ("amqp:application-properties:map", 0x74),
    ("amqp:data:binary", 0x75),
    ("amqp:amqp-sequence:list", 0x76),
    ("amqp:amqp-value:*", 0x77),
    ("amqp:value:*", 0x77),
    ("amqp:footer:map", 0x78),
    ("apache.org:no-local-filter:list", 0x468C_0000_0003),
    ("apache.org:selector-filter:string", 0x468C_0000_0004),
];

#[derive(Clone, Copy, Debug, Default)]
pub enum Value<'a> {
    #[default]
    Null,
    Boolean(bool),
    /// Of any width.
    Unsigned(u64),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal(&'a [u8]),
    Char(char),
    Timestamp(i64),
    Uuid([u8; 16]),
    Binary(&'a [u8]),
    String(&'a str),
    Symbol(&'a str),
    List(Items<'a>),
    Map(Items<'a>),
    Array(Items<'a>),
    /// The code of its descriptor, which is `None` for a name that is not known, and the encoded value.
    Described(Option<u64>, &'a [u8]),
}

/// A value, and the bytes that it was read from. In an array, those are without a format code or a size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Item<'a> {
    pub value: Value<'a>,
    pub encoded: &'a [u8],
}

/// What a list, map or array holds. A map's keys and values alternate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Items<'a> {
    count: usize,
    bytes: &'a [u8],
    /// In an array, all have one format code.
    code: Option<u8>,
}

impl<'a> Items<'a> {
    pub fn iter(mut self) -> impl Iterator<Item = Result<Item<'a>>> {
        (0..self.count).map(move |_| match self.code {
            None => read(&mut self.bytes),
            Some(code) => {
                let encoded = payload(code, &mut self.bytes)?;
                Ok(Item { value: primitive(code, encoded)?, encoded })
            }
        })
    }

    pub fn pairs(self) -> impl Iterator<Item = Result<(Item<'a>, Item<'a>)>> {
        let mut items = self.iter();
        std::iter::from_fn(move || {
            let (key, value) = (items.next()?, items.next()?);
            Some(key.and_then(|key| Ok((key, value?))))
        })
    }

    /// The value under a key that is a symbol or a string.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.pairs().map_while(Result::ok).find(|(key, _)| key.value.text() == Some(name)).map(|(_, item)| item.value)
    }
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    let left = input.len();
    input.split_off(..length).ok_or_else(|| malformed(format!("expected {length} more bytes of a value, found {left}")))
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// The width of a size or a count.
fn width(code: u8) -> usize {
    if code & 0x10 == 0 { 1 } else { 4 }
}

/// What follows a format code, less its size. The code's first four bits say how long that is.
fn payload<'a>(code: u8, input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = match code >> 4 {
        0x4 => 0,
        fixed @ 0x5..=0x9 => 1 << (fixed - 0x5),
        0xA.. => number(take(input, width(code))?) as usize,
        _ => return Err(malformed(format!("expected the format code of a type, found {code:#04x}"))),
    };
    take(input, length)
}

/// Takes one value without reading what is in it.
fn skip<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let (start, mut values) = (*input, 1);
    while values > 0 {
        match take(input, 1)?[0] {
            DESCRIBED => values += 1,
            code => {
                payload(code, input)?;
                values -= 1;
            }
        }
    }
    Ok(&start[..start.len() - input.len()])
}

fn descriptor(input: &mut &[u8]) -> Result<Option<u64>> {
    let code = take(input, 1)?[0];
    match primitive(code, payload(code, input)?)? {
        Value::Unsigned(code) => Ok(Some(code)),
        Value::Symbol(name) | Value::String(name) => {
            Ok(DESCRIPTORS.iter().find(|(known, _)| *known == name).map(|(_, code)| *code))
        }
        Value::List(_) | Value::Map(_) | Value::Array(_) => {
            Err(malformed("expected a symbol or ulong as a descriptor"))
        }
        _ => Ok(None),
    }
}

pub fn read<'a>(input: &mut &'a [u8]) -> Result<Item<'a>> {
    let start = *input;
    let value = match take(input, 1)?[0] {
        DESCRIBED => Value::Described(descriptor(input)?, skip(input)?),
        code => primitive(code, payload(code, input)?)?,
    };
    Ok(Item { value, encoded: &start[..start.len() - input.len()] })
}

/// The first value of the bytes.
pub fn value(mut encoded: &[u8]) -> Result<Value<'_>> {
    read(&mut encoded).map(|item| item.value)
}

fn primitive(code: u8, bytes: &[u8]) -> Result<Value<'_>> {
    let text = || str::from_utf8(bytes).map_err(|error| malformed(format!("expected text in UTF-8, found {error}")));
    Ok(match code {
        0x40 => Value::Null,
        0x41 | 0x42 => Value::Boolean(code == 0x41),
        0x56 => Value::Boolean(number(bytes) != 0),
        0x43 | 0x44 | 0x50 | 0x52 | 0x53 | 0x60 | 0x70 | 0x80 => Value::Unsigned(number(bytes)),
        0x51 => Value::Byte(number(bytes) as i8),
        0x61 => Value::Short(number(bytes) as i16),
        0x54 => Value::Int((number(bytes) as i8).into()),
        0x71 => Value::Int(number(bytes) as i32),
        0x55 => Value::Long((number(bytes) as i8).into()),
        0x81 => Value::Long(number(bytes) as i64),
        0x72 => Value::Float(f32::from_bits(number(bytes) as u32)),
        0x82 => Value::Double(f64::from_bits(number(bytes))),
        0x74 | 0x84 | 0x94 => Value::Decimal(bytes),
        // Java can send half of a surrogate pair.
        0x73 => Value::Char(char::from_u32(number(bytes) as u32).unwrap_or(char::REPLACEMENT_CHARACTER)),
        0x83 => Value::Timestamp(number(bytes) as i64),
        0x98 => Value::Uuid(bytes.try_into().unwrap_or_default()),
        0xA0 | 0xB0 => Value::Binary(bytes),
        0xA1 | 0xB1 => Value::String(text()?),
        0xA3 | 0xB3 => Value::Symbol(text()?),
        0x45 => Value::List(Items::default()),
        0xC0 | 0xD0 => Value::List(items(code, bytes)?),
        0xC1 | 0xD1 => match items(code, bytes)? {
            items if items.count.is_multiple_of(2) => Value::Map(items),
            _ => return Err(malformed("expected a value for each key of a map")),
        },
        0xE0 | 0xF0 => Value::Array(array(code, bytes)?),
        _ => return Err(malformed(format!("expected the format code of a type, found {code:#04x}"))),
    })
}

fn items(code: u8, mut bytes: &[u8]) -> Result<Items<'_>> {
    let count = number(take(&mut bytes, width(code))?) as usize;
    // Only an array of nulls or constants could hold more, and that would let a few bytes stand for billions.
    if count > bytes.len() && count > usize::from(u8::MAX) {
        return Err(malformed(format!("expected at least a byte for each of {count} items, found {}", bytes.len())));
    }
    Ok(Items { count, bytes, code: None })
}

fn array(code: u8, bytes: &[u8]) -> Result<Items<'_>> {
    let mut items = items(code, bytes)?;
    while items.count > 0 && items.code.is_none() {
        match take(&mut items.bytes, 1)?[0] {
            DESCRIBED => drop(descriptor(&mut items.bytes)?),
            code => items.code = Some(code),
        }
    }
    Ok(items)
}

/// The levels that are left inside one more list, map, array or described value.
pub fn deeper(levels: usize) -> Result<usize> {
    let cause = || malformed(format!("expected at most {MAX_DEPTH} levels of values inside one another"));
    levels.checked_sub(1).ok_or_else(cause)
}

impl<'a> Value<'a> {
    /// Reads all of it, so that nothing malformed is handed on to another client.
    pub fn check(self, levels: usize) -> Result<()> {
        match self {
            Self::List(items) | Self::Map(items) | Self::Array(items) => {
                let levels = deeper(levels)?;
                items.iter().try_for_each(|item| item?.value.check(levels))
            }
            Self::Described(_, inner) => value(inner)?.check(deeper(levels)?),
            _ => Ok(()),
        }
    }

    /// Clients mix up strings and symbols.
    pub fn text(self) -> Option<&'a str> {
        if let Self::String(text) | Self::Symbol(text) = self { Some(text) } else { None }
    }

    pub fn binary(self) -> Option<&'a [u8]> {
        if let Self::Binary(bytes) = self { Some(bytes) } else { None }
    }

    pub fn boolean(self) -> Option<bool> {
        if let Self::Boolean(flag) = self { Some(flag) } else { None }
    }

    pub fn map(self) -> Option<Items<'a>> {
        if let Self::Map(items) = self { Some(items) } else { None }
    }

    /// Of any width and sign.
    pub fn integer<T: TryFrom<i128>>(self) -> Option<T> {
        let wide: i128 = match self {
            Self::Unsigned(number) => number.into(),
            Self::Byte(number) => number.into(),
            Self::Short(number) => number.into(),
            Self::Int(number) => number.into(),
            Self::Long(number) | Self::Timestamp(number) => number.into(),
            _ => return None,
        };
        wide.try_into().ok()
    }

    /// A field that may hold one symbol or several.
    pub fn symbols(self) -> Option<Vec<String>> {
        match self {
            Self::Array(items) | Self::List(items) => {
                items.iter().map(|item| item.ok()?.value.text().map(String::from)).collect()
            }
            one => Some(vec![one.text()?.to_owned()]),
        }
    }
}
