//! STOMP as the server, the bridges and the benchmark all speak it. It does no I/O.

mod frame;
mod headers;
pub mod message;

pub use frame::{Command, Decoder, Frame, FrameError, HEART_BEAT, Limits, Version};
pub use headers::HeaderError;
