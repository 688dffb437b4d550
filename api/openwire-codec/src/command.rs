//! The commands that follow the greeting, under the protocol's own names. Their fields are in the order of the wire.

use bytes::Bytes;

use crate::{
    BrokerId, ConnectionId, ConsumerId, Error, Frame, MessageId, Name, ObjectId, ProducerId, Result, SessionId,
    TransactionId,
    wire::{Field, Reader, Writer, fields},
};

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
                    (_, Some(kind)) => Self::Message(kind, Box::new(Message::read_from(reader)?)),
                    (10, _) => Self::KeepAlive,
                    (11, _) => Self::Shutdown,
                    (15, _) => Self::Flush,
                    _ => return Ok(None),
                }))
            }

            pub(crate) fn write_to(&self, writer: &mut Writer) {
                match self {
                    $(Self::$name(command) => command.write_to(writer),)*
                    Self::Message(_, message) => message.write_to(writer),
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

/// Declares an enum that is one byte on the wire. Its first variant is the default.
macro_rules! byte_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $number:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            #[default]
            $($(#[$about])* $variant = $number,)*
        }

        impl $name {
            pub(crate) fn of(number: u8) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|variant| *variant as u8 == number)
            }
        }

        impl Field for $name {
            fn read(reader: &mut Reader) -> Result<Self> {
                let number = reader.read()?;
                Self::of(number).ok_or_else(|| Error::malformed(concat!("a known ", stringify!($name)), number))
            }

            fn write(&self, writer: &mut Writer) {
                writer.write(&(*self as u8));
            }
        }
    };
}

byte_enum!(MessageType {
    Plain = 23,
    Bytes = 24,
    Map = 25,
    Object = 26,
    Stream = 27,
    Text = 28,
});

byte_enum!(AckType {
    /// The program has been given the messages, so the client has room for more.
    Delivered = 0,
    /// The client gives up on the messages.
    Poison = 1,
    Standard = 2,
    /// The client is about to give the messages to its program again.
    Redelivered = 3,
    Individual = 4,
    Unmatched = 5,
    Expired = 6,
});

byte_enum!(TransactionStep {
    Begin = 0,
    Prepare = 1,
    CommitOnePhase = 2,
    CommitTwoPhase = 3,
    Rollback = 4,
    Recover = 5,
    Forget = 6,
    End = 7,
});

fields!(
    /// A Java exception.
    Exception {
        class: Option<String>,
        message: Option<String>,
    }
);

impl Field for Exception {
    fn read(reader: &mut Reader) -> Result<Self> {
        Self::read_from(reader)
    }

    fn write(&self, writer: &mut Writer) {
        self.write_to(writer);
    }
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

fields!(ConnectionInfo {
    id: ConnectionId = required,
    client_id: Option<String>,
    password: Option<String>,
    user: Option<String>,
    broker_path: Option<Vec<BrokerId>>,
    is_master_connector: bool,
    is_manageable: bool,
    is_client_master: bool,
    /// The client uses `failover:`.
    is_fault_tolerant: bool,
    /// It has lost its last socket, and now sends again all that it had opened.
    is_reconnect: bool,
    client_address: Option<String>,
});

fields!(SessionInfo { id: SessionId = required });

fields!(ConsumerInfo {
    id: ConsumerId = required,
    is_browser: bool,
    destination: Name = required,
    prefetch: i32,
    max_pending: i32,
    dispatches_async: bool,
    selector: Option<String>,
    client_id: Option<String> = since_10,
    subscription: Option<String>,
    no_local: bool,
    is_exclusive: bool,
    is_retroactive: bool,
    priority: i8,
    broker_path: Option<Vec<BrokerId>>,
    /// Only a network of brokers sets it, to a type that is unknown here.
    predicate: Option<BrokerId>,
    is_network: bool,
    optimizes_acks: bool,
    no_range_acks: bool,
    network_path: Option<Vec<ConsumerId>>,
});

fields!(ProducerInfo {
    id: ProducerId = required,
    destination: Option<Name>,
    broker_path: Option<Vec<BrokerId>>,
    dispatches_async: bool,
    /// How many bytes it sends asynchronously before it waits for a [`ProducerAck`]. With 0 it never waits.
    window: i32,
});

fields!(TransactionInfo {
    connection: Option<ConnectionId>,
    id: Option<TransactionId>,
    step: TransactionStep,
});

fields!(DestinationInfo {
    connection: Option<ConnectionId>,
    destination: Name = required,
    removes: bool,
    timeout: i64,
    broker_path: Option<Vec<BrokerId>>,
});

fields!(RemoveSubscriptionInfo {
    connection: Option<ConnectionId>,
    subscription: Option<String>,
    client_id: Option<String>,
});

fields!(RemoveInfo {
    id: ObjectId = required,
    /// The broker's number for the last message that the program was given: -1 for none, and -2 if that is unknown.
    last_delivered: i64,
});

fields!(ConnectionError {
    exception: Option<Exception>,
    connection: Option<ConnectionId>,
});

fields!(ConsumerControl {
    destination: Option<Name>,
    closes: bool,
    consumer: ConsumerId = required,
    prefetch: i32,
    flushes: bool,
    starts: bool,
    stops: bool,
});

fields!(ConnectionControl {
    closes: bool,
    exits: bool,
    is_fault_tolerant: bool,
    resumes: bool,
    suspends: bool,
    connected_brokers: Option<String>,
    reconnect_to: Option<String>,
    rebalances: bool,
    token: Option<Bytes>,
});

fields!(ProducerAck { producer: ProducerId = required, size: i32 });

fields!(MessagePull {
    consumer: ConsumerId = required,
    destination: Option<Name>,
    /// In milliseconds. 0 waits for ever, and -1 not at all.
    timeout: i64,
    correlation_id: Option<String>,
    message: Option<MessageId>,
});

fields!(MessageDispatch {
    consumer: ConsumerId = required,
    destination: Option<Name>,
    /// A [`Command::Message`]. None ends a pull or a browser.
    message: Option<Frame>,
    redeliveries: i32,
});

fields!(MessageAck {
    destination: Option<Name>,
    transaction: Option<TransactionId>,
    consumer: ConsumerId = required,
    kind: AckType,
    first: Option<MessageId>,
    last: Option<MessageId>,
    count: i32,
    poison_cause: Option<Exception>,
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

fields!(Response {
    /// The id of the frame that it answers.
    request: i32,
});

fields!(ExceptionResponse {
    request: i32,
    exception: Option<Exception>,
});
