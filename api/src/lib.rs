//! The HTTP API of Baton.

pub mod stomp;
