//! What a large body has besides its values: its types, sizes, descriptors and sections.
//!
//! A message's head is read often and stays in memory, so it must not hold a large body a second time. It holds the
//! outline, which is the body's encoding less all that Baton's own body can give back. Compressed, that is small.
//!
//! Outlines are stored, so [`Values`] must always lay out a body in the same way.

use std::{
    io::{Read, Write},
    ops::Range,
};

use baton_model::{
    Value as Stored,
    jms::{self, Entry},
};
use flate2::{Compression, Crc, bufread::ZlibDecoder, write::ZlibEncoder};
use uuid::Uuid;

use super::sections::Sections;
use crate::decode::{self, Item, Value};

/// The single values of Baton's body, keys too, one after another and as AMQP encodes them at their widest.
#[derive(Default)]
struct Values {
    bytes: Vec<u8>,
    /// Where each ends. A text or bytes message has no such parts.
    ends: Vec<usize>,
}

impl Values {
    fn of(body: &Stored) -> Self {
        let mut values = Self::default();
        match jms::entries(body) {
            Ok(Some(entry)) => values.add(&entry),
            _ => values.bytes.extend_from_slice(body.stored().1),
        }
        values
    }

    /// An outline begins with it, since it fits no other body.
    fn checksum(&self) -> [u8; 4] {
        let mut sum = Crc::new();
        sum.update(&self.bytes);
        sum.sum().to_be_bytes()
    }

    fn add(&mut self, entry: &Entry) {
        match *entry {
            Entry::List(ref items) => items.iter().for_each(|item| self.add(item)),
            Entry::Map(ref entries) => entries.iter().for_each(|(name, item)| {
                self.add_text(name);
                self.add(item);
            }),
            Entry::String(ref text) => self.add_text(text),
            Entry::Bytes(ref bytes) => self.add_bytes(bytes),
            Entry::Null | Entry::Boolean(_) => self.add_bytes(&[]),
            Entry::Byte(number) => self.add_bytes(&number.to_be_bytes()),
            Entry::Short(number) => self.add_bytes(&number.to_be_bytes()),
            Entry::Char(unit) => self.add_bytes(&unit.to_be_bytes()),
            Entry::Int(number) => self.add_bytes(&number.to_be_bytes()),
            Entry::Long(number) => self.add_bytes(&number.to_be_bytes()),
            Entry::Float(number) => self.add_bytes(&number.to_be_bytes()),
            Entry::Double(number) => self.add_bytes(&number.to_be_bytes()),
        }
    }

    /// A text that may have been a UUID is followed by that.
    fn add_text(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        let uuid = Uuid::try_parse(text).ok();
        self.add_bytes(uuid.as_ref().map_or(&[], |uuid| uuid.as_bytes()));
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len());
    }
}

/// Writes steps. Each has three lengths, and then as many bytes as the first says. Those bytes are copied, the second
/// length of the values is passed over, and the third is copied from the values.
struct Outliner<'a> {
    body: &'a [u8],
    values: &'a Values,
    /// How many single values of the body have been seen.
    seen: usize,
    /// How far the steps have come in the body, and in the values.
    done: (usize, usize),
    steps: Vec<u8>,
}

impl Outliner<'_> {
    /// The body has been read once, so it is sound and not too deep.
    fn visit(&mut self, item: Item) {
        match item.value {
            Value::List(items) | Value::Map(items) | Value::Array(items) => {
                items.iter().flatten().for_each(|item| self.visit(item));
            }
            Value::Described(_, mut inner) => decode::read(&mut inner).into_iter().for_each(|item| self.visit(item)),
            _ => {
                let found = self.find(item);
                self.seen += 1;
                if let Some(found) = found.filter(|found| !found.is_empty()) {
                    let end = item.encoded.as_ptr_range().end.addr() - self.body.as_ptr().addr();
                    self.step(end - found.len(), found);
                }
            }
        }
    }

    /// Where the values have the last bytes of its encoding. What they lack, such as a decimal, stays in the outline.
    fn find(&self, item: Item) -> Option<Range<usize>> {
        let Values { bytes, ends } = self.values;
        let own = match ends.is_empty() {
            true => self.done.1..bytes.len(),
            false => {
                self.seen.checked_sub(1).map_or(Some(&0), |last| ends.get(last)).copied()?..*ends.get(self.seen)?
            }
        };
        match item.value.binary().or(item.value.text().map(str::as_bytes)) {
            Some(content) => bytes[own.clone()].starts_with(content).then(|| own.start..own.start + content.len()),
            None => {
                let pairs = bytes[own.clone()].iter().rev().zip(item.encoded.iter().rev());
                Some(own.end - pairs.take_while(|(ours, theirs)| ours == theirs).count()..own.end)
            }
        }
    }

    /// The body has these of the values at `start`.
    fn step(&mut self, start: usize, found: Range<usize>) {
        let kept = &self.body[self.done.0..start];
        for length in [kept.len(), found.start - self.done.1, found.len()] {
            self.steps.extend((length as u32).to_be_bytes());
        }
        self.steps.extend_from_slice(kept);
        self.done = (start + found.len(), found.end);
    }
}

/// `stored` is what the sections' body has become.
pub fn of(sections: &Sections, stored: &Stored) -> std::io::Result<Vec<u8>> {
    let (body, values) = (sections.body, &Values::of(stored));
    let (mut outliner, mut rest) = (Outliner { body, values, seen: 0, done: (0, 0), steps: Vec::new() }, body);
    while let Ok(section) = decode::read(&mut rest) {
        outliner.visit(section);
    }
    outliner.step(body.len(), outliner.done.1..outliner.done.1);
    let mut compressed = ZlibEncoder::new(values.checksum().to_vec(), Compression::new(3));
    compressed.write_all(&outliner.steps)?;
    compressed.finish()
}

/// The body's sections as they came, unless the message has been given another body since.
pub fn fill(outline: &[u8], stored: &Stored) -> Option<Vec<u8>> {
    let (values, mut steps, mut body) = (Values::of(stored), Vec::new(), Vec::new());
    ZlibDecoder::new(outline.strip_prefix(&values.checksum())?).read_to_end(&mut steps).ok()?;
    let (mut values, mut steps) = (&values.bytes[..], &steps[..]);
    while !steps.is_empty() {
        let mut length = || Some(u32::from_be_bytes(steps.split_off(..4)?.try_into().ok()?) as usize);
        let (kept, passed, copied) = (length()?, length()?, length()?);
        body.extend_from_slice(steps.split_off(..kept)?);
        values.split_off(..passed)?;
        body.extend_from_slice(values.split_off(..copied)?);
    }
    Some(body)
}
