//! A frame: four bytes of length, and then a payload that is one command.

use bytes::{BufMut, Bytes, BytesMut};

use crate::{
    Frame, Name, ProducerId, Result, TransactionId, Version,
    command::MessageType,
    wire::{Reader, Writer},
};

pub const PREFIX_BYTES: usize = 4;

/// The length of the payload of the frame that `input` begins with, once its prefix is there.
pub fn frame_length(input: &[u8]) -> Option<usize> {
    input.first_chunk().map(|prefix| u32::from_be_bytes(*prefix) as usize)
}

/// Whether a payload that begins with this byte has a [`MessageHead`].
pub fn is_message(type_number: u8) -> bool {
    MessageType::of(type_number).is_some()
}

/// Appends a frame, whose payload `write` gives.
pub(crate) fn framed(version: Version, out: &mut BytesMut, write: impl FnOnce(&mut Writer)) {
    let start = out.len();
    out.put_u32(0);
    write(&mut Writer { out, version });
    let length = (out.len() - start - PREFIX_BYTES) as u32;
    out[start..start + PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
}

impl Frame {
    /// The payload is without its length. A message's body shares its memory.
    pub fn decode(payload: &Bytes, version: Version) -> Result<Self> {
        let mut reader = Reader::new(payload, version);
        let frame = reader.read()?;
        reader.finish().map(|()| frame)
    }

    /// Appends it, with its length.
    pub fn encode(&self, version: Version, out: &mut BytesMut) {
        framed(version, out, |writer| writer.write(self));
    }
}

/// How a message's payload begins. It is enough to refuse the message by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageHead {
    pub id: i32,
    pub wants_response: bool,
    pub producer: Option<ProducerId>,
    pub destination: Name,
    pub transaction: Option<TransactionId>,
}

impl MessageHead {
    pub fn decode(start: &Bytes, version: Version) -> Result<Self> {
        let mut reader = Reader::new(start, version);
        reader.take(1)?;
        Ok(Self {
            id: reader.read()?,
            wants_response: reader.read()?,
            producer: reader.read()?,
            destination: reader.required()?,
            transaction: reader.read()?,
        })
    }
}
