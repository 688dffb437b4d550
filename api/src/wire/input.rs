//! What a client has sent and nobody has decoded yet, and how long it may take to send more.

use std::{io, time::Duration};

use baton_runtime::memory::{Arrival, SMALL_BYTES};
use bytes::{Buf, Bytes, BytesMut};
use tokio::time::timeout;

use super::{socket::Inbound, writer::CLOSE_TIMEOUT};
use crate::listener::{ReadTimeout, Transport};

pub struct Input {
    pub transport: Transport,
    pub buffer: BytesMut,
    /// How long the client may be silent.
    pub max_silence: Option<Duration>,
    inbound: Inbound,
}

impl Input {
    pub fn new(inbound: Inbound, transport: Transport) -> Self {
        Self { transport, buffer: BytesMut::new(), max_silence: None, inbound }
    }

    /// The first `count` bytes of a frame, which stay in the input. `None` if the client has closed its side instead.
    /// It may be quiet for as long as none of them has come.
    pub async fn peek(&mut self, count: usize) -> io::Result<Option<&[u8]>> {
        if self.buffer.is_empty() && !self.read().await? {
            return Ok(None);
        }
        self.fill(count).await.map(|()| Some(&self.buffer[..count]))
    }

    /// For a part of a frame that is no longer than its connection's buffers.
    pub async fn take(&mut self, count: usize) -> io::Result<Bytes> {
        self.fill(count).await.map(|()| self.buffer.split_to(count).freeze())
    }

    /// For a part of any length. It is not safe to cancel.
    pub async fn take_into(&mut self, mut count: usize, long: &mut Arrival) -> io::Result<()> {
        while count > 0 {
            let part = count.min(SMALL_BYTES);
            self.fill(part).await?;
            long.push(&self.buffer[..part]).await?;
            self.buffer.advance(part);
            count -= part;
        }
        Ok(())
    }

    async fn fill(&mut self, count: usize) -> io::Result<()> {
        let mut read_timeout = None;
        while self.buffer.len() < count {
            let read_timeout = read_timeout.get_or_insert_with(|| ReadTimeout::new(self.transport.timeouts.read));
            let (before, late) = (self.buffer.len(), |cause| format!("expected the rest of the frame, {cause}"));
            if !read_timeout.wait(self.read()).await.map_err(|cause| io::Error::other(late(cause)))?? {
                return Err(io::Error::other("expected the rest of the frame, found the end of the connection"));
            }
            read_timeout.count(self.buffer.len() - before);
        }
        Ok(())
    }

    /// Appends what has come. False means that the client has closed its side. It is safe to cancel.
    pub async fn read(&mut self) -> io::Result<bool> {
        let read = self.inbound.read(&mut self.buffer);
        let Some(max_silence) = self.max_silence else { return read.await };
        let silent =
            |_| io::Error::other(format!("expected a frame or a heart-beat within {max_silence:?}, found silence"));
        timeout(max_silence, read).await.map_err(silent)?
    }

    /// Closing a socket that has unread input resets it, and the client might never see why it was closed.
    pub async fn discard_the_rest(&mut self) {
        self.buffer = BytesMut::new();
        let discard = async {
            while self.inbound.read(&mut self.buffer).await.unwrap_or(false) {
                self.buffer.clear();
            }
        };
        timeout(CLOSE_TIMEOUT, discard).await.ok();
    }
}
