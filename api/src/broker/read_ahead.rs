//! Reads a connection's frames, no further ahead of their handling than its own limit and the memory budget allow.

use std::sync::Arc;

use baton_runtime::memory::{Arrival, Budget, PART_BYTES, SMALL_BYTES, Share};
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::{error::Error, step::HeavyBody};
use crate::wire::Input;

/// A larger frame takes all of it.
const READ_AHEAD_BYTES: usize = 4 << 20;
/// A body of this weight is handed on apart from its frame, as is any large one that finds no room to be read ahead.
const HEAVY_BYTES: usize = 4 << 20;

/// One protocol's decoder, on a connection's input.
pub trait Frames: Send + 'static {
    type Frame: Send + 'static;
    type Refusal: From<Error> + Send + 'static;

    /// A long body goes to `long`, and the frame is left without it. `None` once the client has closed its side.
    fn next_frame(
        &mut self,
        long: &mut Arrival,
    ) -> impl Future<Output = Result<Option<Self::Frame>, Self::Refusal>> + Send;

    /// About what a frame takes in memory.
    fn weight(frame: &Self::Frame) -> usize;

    /// About how much more it takes once its body has been parsed.
    fn parsing_weight(_: &Self::Frame) -> usize {
        0
    }

    /// Gives a frame the body that has come apart from it.
    fn set_body(frame: &mut Self::Frame, body: Bytes);

    fn input(&mut self) -> &mut Input;
}

/// Of what one connection may read ahead, and of what all together may.
pub(super) type ReadAhead = (OwnedSemaphorePermit, Share);

pub struct Request<Frame> {
    pub(super) frame: Frame,
    /// The frame is without it.
    pub(super) heavy: Option<Box<HeavyBody>>,
    pub(super) set_body: fn(&mut Frame, Bytes),
    /// It is kept until the frame has taken effect.
    pub(super) budget: ReadAhead,
}

/// The budget bounds it. It ends after a refusal, and when the client has closed its side. Its items are boxed, since
/// even an idle channel has room for 32.
pub type Requests<Frame, Refusal> = mpsc::UnboundedReceiver<Read<Frame, Refusal>>;
pub(super) type Read<Frame, Refusal> = Box<Result<Request<Frame>, Refusal>>;

/// Reads on in a task of its own, which cancels `ending` when no more frames can come.
pub fn read_ahead<F: Frames>(
    mut frames: F,
    budget: Arc<Budget>,
    ending: CancellationToken,
) -> Requests<F::Frame, F::Refusal> {
    let (sender, requests) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            outcome = forward(&mut frames, &budget, &sender) => {
                outcome.map_err(|refusal| sender.send(Box::new(Err(refusal)))).ok();
            }
        }
        drop(sender);
        ending.cancel();
        frames.input().discard_the_rest().await;
    });
    requests
}

async fn forward<F: Frames>(
    frames: &mut F,
    budget: &Budget,
    sender: &mpsc::UnboundedSender<Read<F::Frame, F::Refusal>>,
) -> Result<(), F::Refusal> {
    let own = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
    // Resolves when this connection's frames in hand come to no more than `bytes`.
    let down_to = |bytes: usize| own.acquire_many(READ_AHEAD_BYTES.saturating_sub(bytes) as u32);
    loop {
        let mut long = budget.arrival(0);
        let Some(mut frame) = frames.next_frame(&mut long).await? else { return Ok(()) };
        let size = F::weight(&frame) + long.length();
        let Ok(permit) = own.clone().acquire_many_owned(size.min(READ_AHEAD_BYTES) as u32).await else { return Ok(()) };
        let is_heavy = long.weight() >= HEAVY_BYTES;
        let parsed = size + if long.is_large() { 0 } else { F::parsing_weight(&frame) };
        // No more of a heavy body than this is in memory without another share.
        let mut parsed = if is_heavy { parsed.min(F::weight(&frame) + PART_BYTES) } else { parsed };
        let share = budget.read_ahead.try_take(parsed);
        if share.is_none() {
            // Frames behind a full queue may keep their shares for long, so nobody waits for another connection's.
            drop(down_to(size.max(SMALL_BYTES)).await);
        }
        let mut heavy = None;
        if is_heavy || (share.is_none() && long.is_large()) {
            parsed = F::weight(&frame);
            heavy = Some(Box::new(HeavyBody { weight: long.weight(), bytes: long.set_aside() }));
        } else if long.length() > 0 {
            F::set_body(&mut frame, long.into_bytes().map_err(Error::from)?.into());
        }
        let share = share.unwrap_or_else(|| budget.read_ahead.take_anyway(parsed));
        sender.send(Box::new(Ok(Request { frame, heavy, set_body: F::set_body, budget: (permit, share) }))).ok();
    }
}
