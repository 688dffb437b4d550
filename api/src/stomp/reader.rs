//! Decodes a connection's frames as they come.

use std::time::Duration;

use baton_runtime::memory::{Arrival, SMALL_BYTES, parsed_size};
use baton_stomp_codec::{Decoder, Frame};
use bytes::{Bytes, BytesMut};
use tokio::time::timeout;

use super::{
    normalize::{looks_whole, normalize},
    refusal::{Refusal, Result},
};
use crate::{broker::Frames, listener::ReadTimeout, wire::Input};

/// The end of a long body stays in the input, to show whether it looks whole.
const KEPT_BYTES: usize = 4 << 10;
/// After this silence, a body that looks whole is taken for one whose `content-length` is too large.
const STALL: Duration = Duration::from_secs(2);

/// About what a frame takes in memory.
pub fn weight(frame: &Frame) -> usize {
    let headers: usize = frame.headers.iter().map(|(name, value)| name.len() + value.len() + 64).sum();
    frame.body.len() + headers + 256
}

pub struct Reader {
    pub input: Input,
    pub decoder: Decoder,
}

impl Frames for Reader {
    type Frame = Frame;
    type Refusal = Refusal;

    fn weight(frame: &Frame) -> usize {
        weight(frame)
    }

    fn parsing_weight(frame: &Frame) -> usize {
        parsed_size(&frame.body) - frame.body.len()
    }

    fn set_body(frame: &mut Frame, body: Bytes) {
        frame.body = body;
    }

    fn input(&mut self) -> &mut Input {
        &mut self.input
    }

    async fn next_frame(&mut self, long: &mut Arrival) -> Result<Option<Frame>> {
        let mut read_timeout = None;
        loop {
            match self.decoder.decode(&mut self.input.buffer) {
                Ok(Some(frame)) => {
                    let mut frame = normalize(frame)?;
                    if long.length() > 0 || frame.body.len() > SMALL_BYTES {
                        long.push(&std::mem::take(&mut frame.body)).await?;
                        // Or the connection would keep a buffer of its largest message's size.
                        self.input.buffer = BytesMut::from(&self.input.buffer[..]);
                    }
                    return Ok(Some(frame));
                }
                Ok(None) => {}
                Err(error) => return Err(self.blame(error.into())),
            }
            if self.input.buffer.len() > SMALL_BYTES
                && let Some(part) = self.decoder.take_body(&mut self.input.buffer, KEPT_BYTES)
            {
                long.push(&part).await?;
                // The time for which it may have waited is not the client's.
                read_timeout = None;
            }
            if !self.fill(&mut read_timeout, long.length()).await? {
                return Ok(None);
            }
        }
    }
}

impl Reader {
    fn blame(&self, refusal: Refusal) -> Refusal {
        refusal.blaming(self.decoder.partial().and_then(|frame| frame.header("receipt")))
    }

    /// `read_timeout` begins with the frame, so a client may be quiet between frames. `taken` bytes of its body
    /// have left the input.
    async fn fill(&mut self, read_timeout: &mut Option<ReadTimeout>, taken: usize) -> Result<bool> {
        if self.decoder.partial().is_none() && self.input.buffer.trim_ascii().is_empty() {
            return Ok(self.input.read().await?);
        }
        let (read_timeout, before) = (
            read_timeout.get_or_insert_with(|| ReadTimeout::new(self.input.transport.timeouts.read)),
            self.input.buffer.len(),
        );
        let late = |cause| Refusal::new(format!("expected the rest of the frame, {cause}"));
        let read = read_timeout.wait(self.read_within_frame(taken)).await.map_err(late).and_then(|read| read);
        let is_open = read.map_err(|refusal| self.blame(refusal))?;
        read_timeout.count(self.input.buffer.len() - before);
        Ok(is_open)
    }

    async fn read_within_frame(&mut self, taken: usize) -> Result<bool> {
        if let Some(length) = self.decoder.awaited_length() {
            if let Ok(read) = timeout(STALL, self.input.read()).await {
                return Ok(read?);
            }
            if looks_whole(&self.input.buffer) {
                let found = taken + self.input.buffer.trim_ascii_end().len() - 1;
                return Err(Refusal::new(format!(
                    "expected the {length} bytes of content-length, found {found} and then NUL; it counts the bytes \
                     of the body alone"
                )));
            }
        }
        Ok(self.input.read().await?)
    }
}
