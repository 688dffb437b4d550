//! Writes a connection's frames, and heart-beats when there are none. Senders wait while the client does not read.

use std::{future::pending, time::Duration};

use baton_runtime::memory::{Budget, Departure};
use bytes::BytesMut;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::socket::Outbound;

/// How long a connection that is ending waits for a client that does not respond.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const QUEUED_CHUNKS: usize = 2;
const CHUNK_BYTES: usize = 64 << 10;

/// The right to write one chunk.
pub type Room = mpsc::OwnedPermit<Box<Chunk>>;

/// What is written when nothing else has been for a while.
#[derive(Clone, Copy)]
pub struct Beat {
    pub after: Duration,
    pub bytes: &'static [u8],
}

/// Frames that are written together.
#[derive(Default)]
pub struct Chunk {
    bytes: BytesMut,
    /// In place of `bytes`, once the memory budget has them.
    departure: Option<Departure>,
    /// The length of each, and whether it is text.
    frames: Vec<(usize, bool)>,
    /// It is told once the socket has taken all of the chunk.
    pub written: Option<oneshot::Sender<()>>,
}

impl Chunk {
    pub fn of(encode: impl FnOnce(&mut BytesMut)) -> Self {
        let mut chunk = Self::default();
        chunk.add(encode);
        chunk
    }

    /// `encode` appends one frame.
    pub fn add(&mut self, encode: impl FnOnce(&mut BytesMut)) {
        let start = self.bytes.len();
        encode(&mut self.bytes);
        self.frames.push((self.bytes.len() - start, str::from_utf8(&self.bytes[start..]).is_ok()));
    }

    /// For a finished chunk that may be large, since it may wait long for its client.
    pub fn within(mut self, budget: &Budget) -> Self {
        self.departure = Some(budget.departure(std::mem::take(&mut self.bytes).freeze()));
        self
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= CHUNK_BYTES
    }
}

/// The socket closes when the last clone is dropped. Chunks are boxed, since even an idle channel has room for 32.
#[derive(Clone)]
pub struct Writer(mpsc::Sender<Box<Chunk>>);

impl Writer {
    /// The task cancels `ending` if the socket fails. From then on, no write may take longer than [`CLOSE_TIMEOUT`].
    pub fn spawn(outbound: Outbound, beat: Option<Beat>, ending: CancellationToken) -> (Self, JoinHandle<()>) {
        let (chunks, queue) = mpsc::channel(QUEUED_CHUNKS);
        (Self(chunks), tokio::spawn(write_all(outbound, queue, beat, ending)))
    }

    /// Does nothing if the socket has failed: what the client has sent still takes effect.
    pub async fn send(&self, chunk: Chunk) {
        if !chunk.frames.is_empty() {
            self.0.send(chunk.into()).await.ok();
        }
    }

    /// Does nothing if it would have to wait.
    pub fn try_send(&self, chunk: Chunk) {
        self.0.try_send(chunk.into()).ok();
    }

    /// It is safe to cancel. `None` means that the client has gone.
    pub async fn room(&self) -> Option<Room> {
        self.0.clone().reserve_owned().await.ok()
    }
}

async fn write_all(
    mut outbound: Outbound,
    mut queue: mpsc::Receiver<Box<Chunk>>,
    beat: Option<Beat>,
    ending: CancellationToken,
) {
    loop {
        let idle = async {
            match beat {
                Some(Beat { after, bytes }) => {
                    sleep(after).await;
                    Chunk::of(|out| out.extend_from_slice(bytes))
                }
                None => pending().await,
            }
        };
        let chunk = tokio::select! {
            biased;
            chunk = queue.recv() => chunk.map(|chunk| *chunk),
            beat = idle => Some(beat),
        };
        let Some(Chunk { bytes, departure, frames, written }) = chunk else { break };
        let bytes = departure.unwrap_or_else(|| bytes.freeze().into());
        let given_up = async {
            ending.cancelled().await;
            sleep(CLOSE_TIMEOUT).await;
        };
        let succeeded = tokio::select! {
            biased;
            outcome = outbound.write(bytes, &frames) => outcome.is_ok(),
            () = given_up => false,
        };
        if !succeeded {
            return ending.cancel();
        }
        written.map(|written| written.send(()));
    }
    timeout(CLOSE_TIMEOUT, outbound.close()).await.ok();
}
