//! Encodes a connection's frames in its version of STOMP.

use std::time::Duration;

use baton_stomp_codec::{Command, Frame, HEART_BEAT, Version};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::wire::{self, Beat, Chunk, Outbound};

pub fn receipt(id: &str) -> Frame {
    Frame::new(Command::Receipt).with_header("receipt-id", id)
}

/// The socket closes when the last clone is dropped.
#[derive(Clone)]
pub struct Writer {
    pub version: Version,
    pub chunks: wire::Writer,
}

impl Writer {
    pub fn spawn(
        outbound: Outbound,
        version: Version,
        beat: Option<Duration>,
        ending: CancellationToken,
    ) -> (Self, JoinHandle<()>) {
        let (chunks, task) = wire::Writer::spawn(outbound, beat.map(|after| Beat { after, bytes: HEART_BEAT }), ending);
        (Self { version, chunks }, task)
    }

    pub async fn send(&self, frames: impl IntoIterator<Item = Frame>) {
        self.chunks.send(self.encode(frames)).await;
    }

    pub fn encode(&self, frames: impl IntoIterator<Item = Frame>) -> Chunk {
        let mut chunk = Chunk::default();
        frames.into_iter().for_each(|frame| chunk.add(|out| frame.encode(self.version, out)));
        chunk
    }
}
