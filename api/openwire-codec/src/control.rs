//! The commands that have no other command inside them. Their fields are in the order of the wire.

use bytes::Bytes;

use crate::{
    BrokerId, ConnectionId, ConsumerId, Error, MessageId, Name, ObjectId, ProducerId, Result, SessionId, TransactionId,
    wire::{Field, Reader, Writer, fields},
};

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
    /// It is read only so that it can be refused or set aside. Its content is the URL of its bytes.
    Blob = 29,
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

fields!(Response {
    /// The id of the frame that it answers.
    request: i32,
});

fields!(ExceptionResponse {
    request: i32,
    exception: Option<Exception>,
});
