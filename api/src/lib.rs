//! The protocols in front of the runtime. No SQL is here.
//!
//! `listener` accepts connections and `auth` says whose they are. Neither knows a protocol: the binary lists those.

pub mod auth;
pub mod bridge;
pub mod http;
pub mod listener;
pub mod soap;
pub mod stomp;
