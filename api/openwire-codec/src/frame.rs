//! A frame: four bytes of length, and then a payload that is one command.

use bytes::{BufMut, Bytes, BytesMut};

use crate::{
    Command, Error, Name, ProducerId, Result, TransactionId, Version,
    command::MessageType,
    wire::{Reader, Structure, Writer},
};

pub const PREFIX_BYTES: usize = 4;
const BLOB_MESSAGE: u8 = 29;

/// The length of the payload of the frame that `input` begins with, once its prefix is there.
pub fn frame_length(input: &[u8]) -> Option<usize> {
    input.first_chunk().map(|prefix| u32::from_be_bytes(*prefix) as usize)
}

/// Whether a payload that begins with this byte has a [`MessageHead`].
pub fn is_message(type_number: u8) -> bool {
    MessageType::of(type_number).is_some() || type_number == BLOB_MESSAGE
}

/// Appends a frame, whose payload `write` gives.
pub(crate) fn framed(version: Version, out: &mut BytesMut, write: impl FnOnce(&mut Writer)) {
    let start = out.len();
    out.put_u32(0);
    write(&mut Writer { out, version });
    let length = (out.len() - start - PREFIX_BYTES) as u32;
    out[start..start + PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// What a response names it by.
    pub id: i32,
    pub wants_response: bool,
    pub command: Command,
}

impl Frame {
    /// One that wants no response.
    pub fn new(command: impl Into<Command>) -> Self {
        Self { id: 0, wants_response: false, command: command.into() }
    }

    pub fn request(id: i32, command: impl Into<Command>) -> Self {
        Self { id, wants_response: true, command: command.into() }
    }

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

impl Structure for Frame {
    const NAME: &'static str = "a command";

    fn type_number(&self) -> u8 {
        self.command.type_number()
    }

    fn read_fields(type_number: u8, reader: &mut Reader) -> Result<Option<Self>> {
        if type_number == BLOB_MESSAGE {
            return Err(Error::Content("a BlobMessage is not supported; send the bytes, or their URL as text".into()));
        }
        let (id, wants_response) = (reader.read()?, reader.read()?);
        Ok(Command::read_from(type_number, reader)?.map(|command| Self { id, wants_response, command }))
    }

    fn write_fields(&self, writer: &mut Writer) {
        writer.write(&self.id);
        writer.write(&self.wants_response);
        self.command.write_to(writer);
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
