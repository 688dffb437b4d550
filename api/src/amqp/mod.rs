//! AMQP 1.0, with the conventions by which Qpid JMS says what JMS needs.
//!
//! `reader` turns a connection's frames into commands, and `mapping` says what each means to a broker connection. What
//! Baton delivers goes through the link's `sink`, and then the `session`, which numbers it and keeps to the client's window.

mod command;
mod consumer;
mod handshake;
mod links;
mod mapping;
mod output;
mod producer;
mod reader;
mod refusal;
mod server;
mod session;
mod settlement;
mod sink;
mod subscription;

pub use server::Server;
