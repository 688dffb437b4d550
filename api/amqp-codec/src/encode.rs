//! Writes AMQP's types. Each method appends one value.

use bytes::{BufMut, BytesMut};

pub struct Encoder<'a> {
    out: &'a mut BytesMut,
    /// Of the values so far, which a list or map has to state.
    count: u32,
}

impl<'a> Encoder<'a> {
    pub fn new(out: &'a mut BytesMut) -> Self {
        Self { out, count: 0 }
    }

    /// A format code, and the bytes that follow it.
    pub fn fixed(&mut self, code: u8, bytes: &[u8]) -> &mut Self {
        self.out.put_u8(code);
        self.encoded(bytes)
    }

    /// A value that is encoded already. No bytes at all stand for null.
    pub fn copy(&mut self, encoded: &[u8]) -> &mut Self {
        if encoded.is_empty() { self.null() } else { self.encoded(encoded) }
    }

    /// Any number of a message's sections that are encoded already.
    pub fn sections(&mut self, encoded: &[u8]) -> &mut Self {
        self.encoded(encoded)
    }

    fn encoded(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self.count += 1;
        self
    }

    pub fn null(&mut self) -> &mut Self {
        self.fixed(0x40, &[])
    }

    pub fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T) -> &mut Self) -> &mut Self {
        match value {
            Some(value) => write(self, value),
            None => self.null(),
        }
    }

    pub fn boolean(&mut self, flag: bool) -> &mut Self {
        self.fixed(if flag { 0x41 } else { 0x42 }, &[])
    }

    pub fn ubyte(&mut self, number: u8) -> &mut Self {
        self.fixed(0x50, &[number])
    }

    pub fn ushort(&mut self, number: u16) -> &mut Self {
        self.fixed(0x60, &number.to_be_bytes())
    }

    pub fn uint(&mut self, number: u32) -> &mut Self {
        match u8::try_from(number) {
            Ok(small) => self.fixed(0x52, &[small]),
            Err(_) => self.fixed(0x70, &number.to_be_bytes()),
        }
    }

    pub fn ulong(&mut self, number: u64) -> &mut Self {
        self.fixed(0x80, &number.to_be_bytes())
    }

    pub fn byte(&mut self, number: i8) -> &mut Self {
        self.fixed(0x51, &number.to_be_bytes())
    }

    pub fn long(&mut self, number: i64) -> &mut Self {
        self.fixed(0x81, &number.to_be_bytes())
    }

    pub fn timestamp(&mut self, millis: i64) -> &mut Self {
        self.fixed(0x83, &millis.to_be_bytes())
    }

    fn variable(&mut self, code: u8, bytes: &[u8]) -> &mut Self {
        match u8::try_from(bytes.len()) {
            Ok(length) => self.out.put_slice(&[code, length]),
            Err(_) => {
                self.out.put_u8(code | 0x10);
                self.out.put_u32(bytes.len() as u32);
            }
        }
        self.encoded(bytes)
    }

    pub fn binary(&mut self, bytes: &[u8]) -> &mut Self {
        self.variable(0xA0, bytes)
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.variable(0xA1, text.as_bytes())
    }

    pub fn symbol(&mut self, name: &str) -> &mut Self {
        self.variable(0xA3, name.as_bytes())
    }

    /// An array, or null if there are none.
    pub fn symbols(&mut self, names: &[&str]) -> &mut Self {
        if names.is_empty() {
            return self.null();
        }
        self.compound(0xF0, |array| {
            array.out.put_u8(0xB3);
            for name in names {
                array.out.put_u32(name.len() as u32);
                array.encoded(name.as_bytes());
            }
        })
    }

    fn compound(&mut self, code: u8, fill: impl FnOnce(&mut Encoder)) -> &mut Self {
        self.fixed(code, &[0; 8]);
        let start = self.out.len();
        let mut inner = Encoder::new(self.out);
        fill(&mut inner);
        let (count, size) = (inner.count, (self.out.len() - start + 4) as u32);
        self.out[start - 8..start - 4].copy_from_slice(&size.to_be_bytes());
        self.out[start - 4..start].copy_from_slice(&count.to_be_bytes());
        self
    }

    pub fn list(&mut self, fill: impl FnOnce(&mut Encoder)) -> &mut Self {
        self.compound(0xD0, fill)
    }

    /// Keys and values alternate.
    pub fn map(&mut self, fill: impl FnOnce(&mut Encoder)) -> &mut Self {
        self.compound(0xD1, fill)
    }

    /// Gives the next value one of the standard's descriptors.
    pub fn described(&mut self, code: u8) -> &mut Self {
        self.out.put_slice(&[0x00, 0x53, code]);
        self
    }

    /// Gives the next value a vendor's descriptor.
    pub fn described_by(&mut self, code: u64) -> &mut Self {
        self.out.put_slice(&[0x00, 0x80]);
        self.out.put_u64(code);
        self
    }
}
