//! The commands that follow the greeting, under the protocol's own names. Their fields are in the order of the wire.

use bytes::Bytes;

pub use crate::control::*;
use crate::{
    BrokerId, ConsumerId, MessageId, Name, ProducerId, Result, TransactionId,
    wire::{Reader, Structure, Writer, fields},
};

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
}

impl Structure for Frame {
    const NAME: &'static str = "a command";

    fn type_number(&self) -> u8 {
        self.command.type_number()
    }

    fn read_fields(type_number: u8, reader: &mut Reader) -> Result<Option<Self>> {
        let (id, wants_response) = (reader.read()?, reader.read()?);
        Ok(Command::read_from(type_number, reader)?.map(|command| Self { id, wants_response, command }))
    }

    fn write_fields(&self, writer: &mut Writer) {
        writer.write(&self.id);
        writer.write(&self.wants_response);
        self.command.write_to(writer);
    }
}

macro_rules! commands {
    ($($name:ident = $number:literal),*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Command {
            $($name(Box<$name>),)*
            Message(MessageType, Box<Message>),
            KeepAlive,
            Shutdown,
            Flush,
        }

        $(impl From<$name> for Command {
            fn from(command: $name) -> Self {
                Self::$name(Box::new(command))
            }
        })*

        impl Command {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)*
                    Self::Message(..) => "Message",
                    Self::KeepAlive => "KeepAliveInfo",
                    Self::Shutdown => "ShutdownInfo",
                    Self::Flush => "FlushCommand",
                }
            }

            pub(crate) fn type_number(&self) -> u8 {
                match self {
                    $(Self::$name(_) => $number,)*
                    Self::Message(kind, _) => *kind as u8,
                    Self::KeepAlive => 10,
                    Self::Shutdown => 11,
                    Self::Flush => 15,
                }
            }

            pub(crate) fn read_from(type_number: u8, reader: &mut Reader) -> Result<Option<Self>> {
                Ok(Some(match (type_number, MessageType::of(type_number)) {
                    $(($number, _) => $name::read_from(reader)?.into(),)*
                    (_, Some(kind)) => {
                        let mut message = Box::new(Message::read_from(reader)?);
                        if kind == MessageType::Blob {
                            message.content = Blob::read_from(reader)?.url.map(Bytes::from);
                        }
                        Self::Message(kind, message)
                    }
                    (10, _) => Self::KeepAlive,
                    (11, _) => Self::Shutdown,
                    (15, _) => Self::Flush,
                    _ => return Ok(None),
                }))
            }

            pub(crate) fn write_to(&self, writer: &mut Writer) {
                match self {
                    $(Self::$name(command) => command.write_to(writer),)*
                    Self::Message(kind, message) => {
                        message.write_to(writer);
                        if *kind == MessageType::Blob {
                            let url = message.content.as_ref().map(|url| String::from_utf8_lossy(url).into_owned());
                            Blob { url, ..Blob::default() }.write_to(writer);
                        }
                    }
                    Self::KeepAlive | Self::Shutdown | Self::Flush => {}
                }
            }
        }
    };
}

commands! {
    BrokerInfo = 2, ConnectionInfo = 3, SessionInfo = 4, ConsumerInfo = 5, ProducerInfo = 6, TransactionInfo = 7,
    DestinationInfo = 8, RemoveSubscriptionInfo = 9, RemoveInfo = 12, ConnectionError = 16, ConsumerControl = 17,
    ConnectionControl = 18, ProducerAck = 19, MessagePull = 20, MessageDispatch = 21, MessageAck = 22, Response = 30,
    ExceptionResponse = 31
}

fields!(BrokerInfo {
    id: Option<BrokerId>,
    url: Option<String>,
    peers: Option<Vec<Frame>>,
    name: Option<String>,
    is_slave: bool,
    is_master: bool,
    is_fault_tolerant: bool,
    is_duplex: bool,
    is_network: bool,
    connection: i64,
    upload_url: Option<String>,
    network_properties: Option<String>,
});

fields!(MessageDispatch {
    consumer: ConsumerId = required,
    destination: Option<Name>,
    /// A [`Command::Message`]. None ends a pull or a browser.
    message: Option<Frame>,
    redeliveries: i32,
});

fields!(Message {
    producer: Option<ProducerId>,
    destination: Name = required,
    transaction: Option<TransactionId>,
    original_destination: Option<Name>,
    id: MessageId = required,
    original_transaction: Option<TransactionId>,
    group: Option<String>,
    group_sequence: i32,
    correlation_id: Option<String>,
    is_persistent: bool,
    expiration: i64,
    priority: i8,
    reply_to: Option<Name>,
    timestamp: i64,
    kind: Option<String>,
    content: Option<Bytes>,
    properties: Option<Bytes>,
    /// What an advisory is about.
    subject: Option<Frame>,
    target_consumer: Option<ConsumerId>,
    is_compressed: bool,
    redeliveries: i32,
    broker_path: Option<Vec<BrokerId>>,
    arrival: i64,
    user: Option<String>,
    came_by_bridge: bool,
    is_droppable: bool,
    cluster: Option<Vec<BrokerId>>,
    broker_in_time: i64,
    broker_out_time: i64,
    is_first_of_group: bool = since_10,
});

fields!(Blob { url: Option<String>, mime_type: Option<String>, is_deleted_by_broker: bool, });
