//! Reads a connection's frames, no further ahead of their handling than a budget of bytes allows.

use std::{sync::Arc, time::Duration};

use baton_stomp_codec::{Decoder, Frame, Limits, Version};
use bytes::BytesMut;
use tokio::{
    sync::{Semaphore, mpsc},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    normalize::{looks_whole, normalize},
    refusal::{Refusal, Result},
    transport::Inbound,
    writer::CLOSE_TIMEOUT,
};
use crate::{
    broker::{Request, Requests},
    listener::{ReadTimeout, Transport},
};

/// A larger frame takes all of it.
const READ_AHEAD_BYTES: usize = 4 << 20;
/// After this silence, a body that looks whole is taken for one whose `content-length` is too large.
const STALL: Duration = Duration::from_secs(2);

/// About what a frame takes in memory.
pub fn weight(frame: &Frame) -> usize {
    let headers: usize = frame.headers.iter().map(|(name, value)| name.len() + value.len() + 64).sum();
    frame.body.len() + headers + 256
}

pub struct Reader {
    pub transport: Transport,
    inbound: Inbound,
    input: BytesMut,
    decoder: Decoder,
    /// How long the client may be silent.
    max_silence: Option<Duration>,
}

impl Reader {
    pub fn new(inbound: Inbound, limits: Limits, transport: Transport) -> Self {
        Self { transport, inbound, input: BytesMut::new(), decoder: Decoder::new(limits), max_silence: None }
    }

    /// `None` once the client has closed its side.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        let mut read_timeout = None;
        loop {
            match self.decoder.decode(&mut self.input) {
                Ok(Some(frame)) => {
                    if frame.body.len() > READ_AHEAD_BYTES / 16 {
                        // Or the connection would keep a buffer of its largest frame's size.
                        self.input = BytesMut::from(&self.input[..]);
                    }
                    return normalize(frame).map(Some);
                }
                Ok(None) if self.fill(&mut read_timeout).await? => {}
                Ok(None) => return Ok(None),
                Err(error) => return Err(self.blame(error.into())),
            }
        }
    }

    fn blame(&self, refusal: Refusal) -> Refusal {
        refusal.blaming(self.decoder.partial().and_then(|frame| frame.header("receipt")))
    }

    /// `read_timeout` begins with the frame, so a client may be quiet between frames.
    async fn fill(&mut self, read_timeout: &mut Option<ReadTimeout>) -> Result<bool> {
        if self.decoder.partial().is_none() && self.input.trim_ascii().is_empty() {
            return self.read().await;
        }
        let (read_timeout, before) =
            (read_timeout.get_or_insert_with(|| ReadTimeout::new(self.transport.timeouts.read)), self.input.len());
        let late = |cause| Refusal::new(format!("expected the rest of the frame, {cause}"));
        let read = read_timeout.wait(self.read_within_frame()).await.map_err(late).and_then(|read| read);
        let is_open = read.map_err(|refusal| self.blame(refusal))?;
        read_timeout.count(self.input.len() - before);
        Ok(is_open)
    }

    async fn read_within_frame(&mut self) -> Result<bool> {
        if let Some(length) = self.decoder.awaited_length() {
            if let Ok(read) = timeout(STALL, self.read()).await {
                return read;
            }
            if looks_whole(&self.input) {
                let found = self.input.trim_ascii_end().len() - 1;
                return Err(Refusal::new(format!(
                    "expected the {length} bytes of content-length, found {found} and then NUL; it counts the bytes \
                     of the body alone"
                )));
            }
        }
        self.read().await
    }

    async fn read(&mut self) -> Result<bool> {
        let read = self.inbound.read(&mut self.input);
        let Some(max_silence) = self.max_silence else { return Ok(read.await?) };
        let silent =
            |_| Refusal::new(format!("expected a frame or a heart-beat within {max_silence:?}, found silence"));
        Ok(timeout(max_silence, read).await.map_err(silent)??)
    }

    /// Reads on in a task of its own, which cancels `ending` when no more frames can come.
    pub fn spawn(
        mut self,
        version: Version,
        max_silence: Option<Duration>,
        ending: CancellationToken,
    ) -> Requests<Frame, Refusal> {
        self.decoder.set_version(version);
        self.max_silence = max_silence;
        let (sender, requests) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                outcome = self.forward(&sender) => drop(outcome.map_err(|refusal| sender.send(Err(refusal)))),
            }
            drop(sender);
            ending.cancel();
            self.discard_the_rest().await;
        });
        requests
    }

    async fn forward(&mut self, sender: &mpsc::UnboundedSender<Result<Request<Frame>>>) -> Result<()> {
        let budget = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
        while let Some(frame) = self.next().await? {
            let budget = budget.clone().acquire_many_owned(weight(&frame).min(READ_AHEAD_BYTES) as u32).await?;
            sender.send(Ok(Request { frame, budget })).ok();
        }
        Ok(())
    }

    /// Closing a socket that has unread input resets it, and the client might never see its ERROR frame.
    pub async fn discard_the_rest(mut self) {
        self.input = BytesMut::new();
        let discard = async {
            while self.inbound.read(&mut self.input).await.unwrap_or(false) {
                self.input.clear();
            }
        };
        timeout(CLOSE_TIMEOUT, discard).await.ok();
    }
}
