//! The protocols in front of the runtime. No SQL is here.
//!
//! `listener` accepts connections and `auth` says whose they are. Neither knows a protocol: the binary lists those.
//! A messaging protocol is a codec and a mapping on `broker`.

pub mod amqp;
pub mod auth;
mod broker;
#[macro_use]
pub mod http;
pub mod listener;
pub mod openwire;
pub mod soap;
pub mod stomp;
mod wire;
