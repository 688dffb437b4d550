//! The names that a client gives to its connection and to everything in it.

use std::fmt;

use bytes::Bytes;

use crate::{
    Result,
    wire::{Reader, Structure, Writer, fields},
};

fields!(ConnectionId { value: String = required });

fields!(SessionId { connection: String = required, value: i64 });

fields!(ConsumerId { connection: String = required, session: i64, value: i64 });

fields!(ProducerId { connection: String = required, value: i64, session: i64 });

fields!(BrokerId { value: String = required });

fields!(MessageId {
    /// What `getJMSMessageID` gives, if that is not made of the producer and the sequence.
    text: Option<String> = since_10,
    producer: ProducerId = required,
    sequence: i64,
    /// The broker's number for the message, which is no part of its identity.
    broker_sequence: i64,
});

macro_rules! structures {
    ($($name:ident = $number:literal),*) => {$(
        impl Structure for $name {
            const NAME: &'static str = concat!("a ", stringify!($name));

            fn type_number(&self) -> u8 {
                $number
            }

            fn read_fields(type_number: u8, reader: &mut Reader) -> Result<Option<Self>> {
                (type_number == $number).then(|| Self::read_from(reader)).transpose()
            }

            fn write_fields(&self, writer: &mut Writer) {
                self.write_to(writer);
            }
        }
    )*};
}

structures!(MessageId = 110, ConnectionId = 120, SessionId = 121, ConsumerId = 122, ProducerId = 123, BrokerId = 124);

impl fmt::Display for ProducerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.connection, self.session, self.value)
    }
}

/// As `getJMSMessageID` gives it.
impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Some(text) if text.starts_with("ID:") => f.write_str(text),
            Some(text) => write!(f, "ID:{text}"),
            None => write!(f, "{}:{}", self.producer, self.sequence),
        }
    }
}

impl MessageId {
    /// The id that is written as `text`, if it is of the kind that ActiveMQ's clients make.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.rsplitn(4, ':');
        let mut number = || {
            let digits = parts.next()?;
            let is_plain = digits == "0" || !(digits.starts_with(['0', '+']) || digits.starts_with("-0"));
            digits.parse::<i64>().ok().filter(|_| is_plain)
        };
        let (sequence, value, session) = (number()?, number()?, number()?);
        let producer = ProducerId { connection: parts.next()?.to_owned(), value, session };
        Some(Self { text: None, producer, sequence, broker_sequence: 0 })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TransactionId {
    Local { value: i64, connection: ConnectionId },
    Xa { format: i32, global: Option<Bytes>, branch: Option<Bytes> },
}

impl Structure for TransactionId {
    const NAME: &'static str = "a TransactionId";

    fn type_number(&self) -> u8 {
        match self {
            Self::Local { .. } => 111,
            Self::Xa { .. } => 112,
        }
    }

    fn read_fields(type_number: u8, reader: &mut Reader) -> Result<Option<Self>> {
        Ok(match type_number {
            111 => Some(Self::Local { value: reader.read()?, connection: reader.required()? }),
            112 => Some(Self::Xa { format: reader.read()?, global: reader.read()?, branch: reader.read()? }),
            _ => None,
        })
    }

    fn write_fields(&self, writer: &mut Writer) {
        match self {
            Self::Local { value, connection } => {
                writer.write(value);
                writer.required(connection);
            }
            Self::Xa { format, global, branch } => {
                writer.write(format);
                writer.write(global);
                writer.write(branch);
            }
        }
    }
}

/// What a client closes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ObjectId {
    Connection(ConnectionId),
    Session(SessionId),
    Consumer(ConsumerId),
    Producer(ProducerId),
}

impl Default for ObjectId {
    fn default() -> Self {
        Self::Connection(ConnectionId::default())
    }
}

impl Structure for ObjectId {
    const NAME: &'static str = "the id of a connection, session, consumer or producer";

    fn type_number(&self) -> u8 {
        match self {
            Self::Connection(id) => id.type_number(),
            Self::Session(id) => id.type_number(),
            Self::Consumer(id) => id.type_number(),
            Self::Producer(id) => id.type_number(),
        }
    }

    fn read_fields(number: u8, reader: &mut Reader) -> Result<Option<Self>> {
        Ok((ConnectionId::read_fields(number, reader)?.map(Self::Connection))
            .or(SessionId::read_fields(number, reader)?.map(Self::Session))
            .or(ConsumerId::read_fields(number, reader)?.map(Self::Consumer))
            .or(ProducerId::read_fields(number, reader)?.map(Self::Producer)))
    }

    fn write_fields(&self, writer: &mut Writer) {
        match self {
            Self::Connection(id) => id.write_to(writer),
            Self::Session(id) => id.write_to(writer),
            Self::Consumer(id) => id.write_to(writer),
            Self::Producer(id) => id.write_to(writer),
        }
    }
}
