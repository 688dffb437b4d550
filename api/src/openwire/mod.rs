//! OpenWire, as ActiveMQ Classic's own client speaks it.
//!
//! `handshake` takes a connection as far as its login. From there `reader` decodes its frames, and `mapping` says what
//! each means to a broker connection. The client does much that a broker does elsewhere: it delivers a message again
//! after a rollback, gives up on it, and sends its whole state anew after a failover.

mod acknowledge;
mod advisory;
mod consumer;
mod dispatched;
mod handshake;
mod mapping;
mod output;
mod reader;
mod refusal;
mod send;
mod server;
mod subscribe;
mod transaction;

pub use server::Server;
