//! Typed values, as they stand in properties and in the bodies of map and stream messages.
//!
//! Java's client writes every string in modified UTF-8, and yet reads the values of a map as plain UTF-8. So those are
//! written plain, or an emoji would arrive mangled.

use baton_model::jms::{Entry, MAX_DEPTH};
use bytes::{BufMut, Bytes, BytesMut};
use simd_cesu8::mutf8;

use crate::{
    Error, Result, Version,
    wire::{Field, Reader, Writer, write_short_text},
};

/// In one map or stream, with all that is inside it. A value of one byte takes dozens in memory.
const MAX_ENTRIES: usize = 250_000;
/// Java's client writes a longer string with four bytes of length.
const SHORT_STRING: usize = 8190;

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const BYTE: u8 = 2;
const CHAR: u8 = 3;
const SHORT: u8 = 4;
const INT: u8 = 5;
const LONG: u8 = 6;
const DOUBLE: u8 = 7;
const FLOAT: u8 = 8;
const STRING: u8 = 9;
const BYTES: u8 = 10;
const MAP: u8 = 11;
const LIST: u8 = 12;
const BIG_STRING: u8 = 13;

pub fn read_map(bytes: &Bytes) -> Result<Vec<(String, Entry)>> {
    let mut entries = Entries::new(bytes);
    let map = entries.map(1)?;
    entries.reader.finish().map(|()| map)
}

pub fn read_stream(bytes: &Bytes) -> Result<Vec<Entry>> {
    let mut entries = Entries::new(bytes);
    std::iter::from_fn(|| (entries.reader.remaining() > 0).then(|| entries.entry(1))).collect()
}

struct Entries<'a> {
    reader: Reader<'a>,
    count: usize,
}

impl<'a> Entries<'a> {
    fn new(bytes: &'a Bytes) -> Self {
        Self { reader: Reader::new(bytes, Version::NEWEST), count: 0 }
    }

    fn map(&mut self, depth: usize) -> Result<Vec<(String, Entry)>> {
        // A null map has -1 entries.
        (0..self.reader.read::<i32>()?).map(|_| Ok((self.reader.read()?, self.entry(depth)?))).collect()
    }

    /// `depth` maps and lists are around it.
    fn entry(&mut self, depth: usize) -> Result<Entry> {
        self.count += 1;
        if self.count > MAX_ENTRIES {
            return Err(Error::content(format_args!("at most {MAX_ENTRIES} values"), "more"));
        }
        let reader = &mut self.reader;
        Ok(match reader.read()? {
            NULL => Entry::Null,
            BOOLEAN => Entry::Boolean(reader.read()?),
            BYTE => Entry::Byte(reader.read()?),
            CHAR => Entry::Char(reader.read()?),
            SHORT => Entry::Short(reader.read()?),
            INT => Entry::Int(reader.read()?),
            LONG => Entry::Long(reader.read()?),
            DOUBLE => Entry::Double(reader.read()?),
            FLOAT => Entry::Float(reader.read()?),
            STRING => Entry::String(reader.read()?),
            BIG_STRING => read_long_text(reader)?.map_or(Entry::Null, Entry::String),
            // A copy, since a property must not keep the whole frame in memory.
            BYTES => Entry::Bytes(Bytes::copy_from_slice(&reader.read::<Bytes>()?)),
            MAP | LIST if depth == MAX_DEPTH => {
                return Err(Error::content(format_args!("at most {MAX_DEPTH} levels of maps and lists"), "more"));
            }
            MAP => Entry::Map(self.map(depth + 1)?),
            LIST => Entry::List((0..reader.length()?).map(|_| self.entry(depth + 1)).collect::<Result<_>>()?),
            other => return Err(Error::malformed("the type of a value", other)),
        })
    }
}

/// Text after four bytes of length, which are -1 for null.
pub fn read_long_text(reader: &mut Reader) -> Result<Option<String>> {
    usize::try_from(reader.read::<i32>()?).ok().map(|length| reader.text(length)).transpose()
}

pub fn write_long_text(text: &str) -> Bytes {
    let encoded = mutf8::encode(text);
    written(encoded.len() + 4, |writer| writer.counted(&encoded))
}

pub fn write_map(entries: &[(impl AsRef<str>, Entry)]) -> Bytes {
    written(32 * entries.len(), |writer| map(entries, writer))
}

pub fn write_stream(entries: &[Entry]) -> Bytes {
    written(16 * entries.len(), |writer| {
        for value in entries {
            match value {
                Entry::String(text) => string(&mutf8::encode(text), writer),
                other => entry(other, writer),
            }
        }
    })
}

fn written(capacity: usize, write: impl FnOnce(&mut Writer)) -> Bytes {
    let mut out = BytesMut::with_capacity(capacity);
    write(&mut Writer { out: &mut out, version: Version::NEWEST });
    out.freeze()
}

fn map(entries: &[(impl AsRef<str>, Entry)], writer: &mut Writer) {
    writer.out.put_u32(entries.len() as u32);
    for (name, value) in entries {
        write_short_text(name.as_ref(), writer);
        entry(value, writer);
    }
}

fn entry(value: &Entry, writer: &mut Writer) {
    fn typed(number: u8, value: &impl Field, writer: &mut Writer) {
        writer.write(&number);
        writer.write(value);
    }
    match value {
        Entry::Null => writer.write(&NULL),
        Entry::Boolean(value) => typed(BOOLEAN, value, writer),
        Entry::Byte(value) => typed(BYTE, value, writer),
        Entry::Char(value) => typed(CHAR, value, writer),
        Entry::Short(value) => typed(SHORT, value, writer),
        Entry::Int(value) => typed(INT, value, writer),
        Entry::Long(value) => typed(LONG, value, writer),
        Entry::Double(value) => typed(DOUBLE, value, writer),
        Entry::Float(value) => typed(FLOAT, value, writer),
        Entry::Bytes(value) => typed(BYTES, value, writer),
        Entry::String(text) => string(text.as_bytes(), writer),
        Entry::Map(entries) => {
            writer.write(&MAP);
            map(entries, writer);
        }
        Entry::List(items) => {
            typed(LIST, &(items.len() as i32), writer);
            items.iter().for_each(|item| entry(item, writer));
        }
    }
}

fn string(encoded: &[u8], writer: &mut Writer) {
    if encoded.len() <= SHORT_STRING {
        writer.write(&STRING);
        writer.out.put_u16(encoded.len() as u16);
        writer.out.put_slice(encoded);
    } else {
        writer.write(&BIG_STRING);
        writer.counted(encoded);
    }
}
