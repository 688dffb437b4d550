//! Writes a connection's commands, in the version that its client speaks.

use baton_openwire_codec::{Command, Frame, Version, command::Response};

use crate::wire::{Chunk, Writer};

/// A `KeepAliveInfo` frame, which is the same in every version.
pub const KEEP_ALIVE: &[u8] = &[0, 0, 0, 6, 10, 0, 0, 0, 0, 0];

#[derive(Clone)]
pub struct Output {
    pub writer: Writer,
    pub version: Version,
}

impl Output {
    pub fn add(&self, chunk: &mut Chunk, command: impl Into<Command>) {
        chunk.add(|out| Frame::new(command).encode(self.version, out));
    }

    pub async fn send(&self, commands: impl IntoIterator<Item = Command>) {
        let mut chunk = Chunk::default();
        commands.into_iter().for_each(|command| self.add(&mut chunk, command));
        self.writer.send(chunk).await;
    }

    /// Says that the frame has taken effect, if the client has asked for that.
    pub async fn answer(&self, frame: &Frame) {
        self.send(frame.wants_response.then(|| Response { request: frame.id }.into())).await;
    }
}
