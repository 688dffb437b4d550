//! The writing side of a connection, and how large the client lets a frame be.

use baton_amqp_codec::Error;
use bytes::BytesMut;

use crate::wire::{Chunk, Writer};

/// More than any frame needs around the description of its error.
const AROUND_DESCRIPTION: usize = 192;

#[derive(Clone)]
pub struct Output {
    pub writer: Writer,
    pub frame_bytes: usize,
}

impl Output {
    pub async fn send(&self, encode: impl FnOnce(&mut BytesMut)) {
        self.writer.send(Chunk::of(encode)).await;
    }

    /// The error, with as much of its description as a frame can hold.
    pub fn fitted(&self, mut error: Error) -> Error {
        let end = error.description.floor_char_boundary(self.frame_bytes - AROUND_DESCRIPTION);
        error.description.truncate(end);
        error
    }
}
