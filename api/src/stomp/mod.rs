//! STOMP 1.0 to 1.2 over TCP and WebSocket, in ActiveMQ's dialect.
//!
//! `reader` decodes a connection's frames and `writer` encodes them, each in a task of its own. Between the two,
//! `mapping` says what each frame means to a broker connection.

mod addresses;
mod durable;
mod handshake;
mod mapping;
mod normalize;
mod reader;
mod refusal;
mod send;
mod server;
mod subscribe;
mod writer;

pub use server::Server;
