//! Reading and writing the frames of any messaging protocol, within its timeouts and the memory budget.

mod input;
mod socket;
pub mod websocket;
mod writer;

pub use input::Input;
pub use socket::{Inbound, Outbound};
pub use writer::{Beat, Chunk, Room, Writer};
