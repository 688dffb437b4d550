//! AMQP 1.0 as a broker reads and writes it: the type system, the frames, and Baton's messages as AMQP's. It does no I/O.

pub mod address;
mod decode;
mod encode;
mod entry;
mod error;
mod fields;
pub mod frame;
mod id;
pub mod message;
pub mod reply;
mod state;
mod terminus;

pub use error::{Condition, Error, Result};
pub use state::{Control, Outcome, State, TransactionId};
pub use terminus::{Filter, Terminus};
