//! OpenWire, the protocol of ActiveMQ Classic, as the server and the bridges speak it. It does no I/O.
//!
//! It knows versions 9 to 12 in the loose encoding. Both sides must agree to the tight encoding, the cache and stack
//! traces, so [`Greeting`] declines them and they never occur.

mod body;
pub mod command;
mod control;
mod entries;
mod error;
mod frame;
mod greeting;
mod ids;
pub mod message;
mod name;
#[cfg(test)]
mod tests;
mod wire;

pub use command::{Command, Frame};
pub use error::{Error, Result};
pub use frame::{MessageHead, PREFIX_BYTES, frame_length, is_message};
pub use greeting::Greeting;
pub use ids::{BrokerId, ConnectionId, ConsumerId, MessageId, ObjectId, ProducerId, SessionId, TransactionId};
pub use name::{Kind, Name};
pub use wire::Version;
