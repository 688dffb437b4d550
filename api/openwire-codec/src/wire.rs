//! The loose encoding of single values. Numbers are big-endian, and whatever may be null begins with a flag.
//!
//! A length is believed only as far as the bytes are there, so nothing is allocated on a peer's word.

use std::borrow::Cow;

use bytes::{BufMut, Bytes, BytesMut};
use simd_cesu8::mutf8;

use crate::{Error, Result};

/// How many structures may lie inside one another. A dispatched advisory has the most, with five.
const MAX_NESTING: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub i32);

impl Version {
    /// Of ActiveMQ 5.6.
    pub const OLDEST: Self = Self(9);
    pub const NEWEST: Self = Self(12);
}

pub struct Reader<'a> {
    whole: &'a Bytes,
    rest: &'a [u8],
    pub version: Version,
    nesting: usize,
}

impl<'a> Reader<'a> {
    pub fn new(whole: &'a Bytes, version: Version) -> Self {
        Self { whole, rest: whole, version, nesting: 0 }
    }

    pub fn read<T: Field>(&mut self) -> Result<T> {
        T::read(self)
    }

    pub fn required<T: Field>(&mut self) -> Result<T> {
        self.read::<Option<T>>()?.ok_or_else(|| Error::malformed("an id or a destination", "null"))
    }

    pub fn since_10<T: Field + Default>(&mut self) -> Result<T> {
        if self.version.0 >= 10 { self.read() } else { Ok(T::default()) }
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let short = || Error::malformed(format_args!("{length} more bytes"), format_args!("{}", self.rest.len()));
        let (taken, rest) = self.rest.split_at_checked(length).ok_or_else(short)?;
        self.rest = rest;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    /// Four bytes that count something.
    pub fn length(&mut self) -> Result<usize> {
        let length: i32 = self.read()?;
        usize::try_from(length).map_err(|_| Error::malformed("a length", length))
    }

    /// Java's modified UTF-8.
    pub fn text(&mut self, length: usize) -> Result<String> {
        let broken = |_| Error::content("text in Unicode", "half of a surrogate pair or bytes that are not UTF-8");
        mutf8::decode(self.take(length)?).map(Cow::into_owned).map_err(broken)
    }

    pub fn finish(&self) -> Result<()> {
        match self.rest.len() {
            0 => Ok(()),
            more => Err(Error::malformed("no more bytes", more)),
        }
    }
}

pub struct Writer<'a> {
    pub out: &'a mut BytesMut,
    pub version: Version,
}

impl Writer<'_> {
    pub fn write(&mut self, field: &impl Field) {
        field.write(self);
    }

    pub fn required(&mut self, field: &impl Field) {
        self.write(&true);
        self.write(field);
    }

    pub fn since_10(&mut self, field: &impl Field) {
        if self.version.0 >= 10 {
            self.write(field);
        }
    }

    /// Bytes after their length.
    pub fn counted(&mut self, bytes: &[u8]) {
        self.out.put_u32(bytes.len() as u32);
        self.out.put_slice(bytes);
    }
}

pub trait Field: Sized {
    fn read(reader: &mut Reader) -> Result<Self>;
    fn write(&self, writer: &mut Writer);
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field for $number {
            fn read(reader: &mut Reader) -> Result<Self> {
                reader.array().map(Self::from_be_bytes)
            }

            fn write(&self, writer: &mut Writer) {
                writer.out.put_slice(&self.to_be_bytes());
            }
        }
    )*};
}

numbers!(u8, i8, u16, i16, i32, i64, f32, f64);

impl Field for bool {
    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(reader.read::<u8>()? != 0)
    }

    fn write(&self, writer: &mut Writer) {
        writer.out.put_u8((*self).into());
    }
}

impl<T: Field> Field for Option<T> {
    fn read(reader: &mut Reader) -> Result<Self> {
        if reader.read()? { reader.read().map(Some) } else { Ok(None) }
    }

    fn write(&self, writer: &mut Writer) {
        writer.write(&self.is_some());
        self.iter().for_each(|value| writer.write(value));
    }
}

impl Field for String {
    fn read(reader: &mut Reader) -> Result<Self> {
        let length: u16 = reader.read()?;
        reader.text(length.into())
    }

    fn write(&self, writer: &mut Writer) {
        write_short_text(self, writer);
    }
}

/// Its length has two bytes, so a longer text is cut.
pub fn write_short_text(text: &str, writer: &mut Writer) {
    let mut encoded = mutf8::encode(text);
    if encoded.len() > u16::MAX.into() {
        // The encoding at most doubles a text.
        encoded = mutf8::encode(&text[..text.floor_char_boundary(usize::from(u16::MAX) / 2)]);
    }
    writer.out.put_u16(encoded.len() as u16);
    writer.out.put_slice(&encoded);
}

impl Field for Bytes {
    fn read(reader: &mut Reader) -> Result<Self> {
        let length = reader.length()?;
        Ok(reader.whole.slice_ref(reader.take(length)?))
    }

    fn write(&self, writer: &mut Writer) {
        writer.counted(self);
    }
}

/// An array of structures. None of its items may be null.
impl<T: Structure> Field for Vec<T> {
    fn read(reader: &mut Reader) -> Result<Self> {
        (0..reader.read::<u16>()?).map(|_| reader.required()).collect()
    }

    fn write(&self, writer: &mut Writer) {
        writer.write(&(self.len() as u16));
        self.iter().for_each(|item| writer.required(item));
    }
}

/// What is written as the number of its type, and then its fields.
pub trait Structure: Sized {
    /// For errors.
    const NAME: &'static str;

    fn type_number(&self) -> u8;

    /// `None` if the type is not this one.
    fn read_fields(type_number: u8, reader: &mut Reader) -> Result<Option<Self>>;

    fn write_fields(&self, writer: &mut Writer);
}

impl<T: Structure> Field for T {
    fn read(reader: &mut Reader) -> Result<Self> {
        if reader.nesting == MAX_NESTING {
            return Err(Error::malformed(format_args!("at most {MAX_NESTING} structures inside one another"), "more"));
        }
        let number = reader.read()?;
        reader.nesting += 1;
        let structure = T::read_fields(number, reader)?;
        reader.nesting -= 1;
        structure.ok_or_else(|| Error::malformed(T::NAME, format_args!("OpenWire's type {number}")))
    }

    fn write(&self, writer: &mut Writer) {
        writer.write(&self.type_number());
        self.write_fields(writer);
    }
}

/// Declares a struct whose fields are in the order of the wire, with `read_from` and `write_to` for them. A field that
/// is `= required` has the flag of one that may be null, and is never null. One that is `= since_10` came with that
/// version.
macro_rules! fields {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty $(= $how:ident)?),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name {
            $($(#[$about])* pub $field: $type,)*
        }

        impl $name {
            pub(crate) fn read_from(reader: &mut $crate::wire::Reader) -> $crate::Result<Self> {
                Ok(Self { $($field: fields!(@read reader $($how)?)?,)* })
            }

            pub(crate) fn write_to(&self, writer: &mut $crate::wire::Writer) {
                $(fields!(@write writer (&self.$field) $($how)?);)*
            }
        }
    };
    (@read $reader:ident) => { $reader.read() };
    (@read $reader:ident $how:ident) => { $reader.$how() };
    (@write $writer:ident ($value:expr)) => { $writer.write($value) };
    (@write $writer:ident ($value:expr) $how:ident) => { $writer.$how($value) };
}

pub(crate) use fields;
