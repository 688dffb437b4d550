//! The requests that wait for a turn, and when a worker takes them.
//!
//! A turn costs much the same for one input as for several. A worker takes whatever waits at once if no other turn of
//! its lane is under way, so a lone request is quick. Otherwise it lets its share of the load gather first.

use std::{collections::VecDeque, pin::pin, sync::Mutex, time::Duration};

use baton_core::{ErrorKind, Result, locked};
use baton_decide::{Answer, Input};
use baton_store::BATCH_BYTES;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, timeout_at},
};

use super::MAX_INPUTS;

/// How long a request may wait for others to join it while a worker is free.
const LONGEST_GATHERING: Duration = Duration::from_millis(10);

pub type Waiter = oneshot::Sender<Result<Answer>>;

pub struct RequestLane {
    capacity: usize,
    workers: usize,
    state: Mutex<State>,
    /// The worker that has rested least is woken first, since its caches are warm.
    changed: Notify,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Instant, Input, Waiter)>,
    /// How many inputs the workers have taken and not yet answered.
    in_hand: usize,
}

/// The inputs that one worker has taken. They count as in hand until it is dropped.
pub struct Batch<'a> {
    lane: &'a RequestLane,
    pub inputs: Vec<Input>,
}

impl RequestLane {
    pub fn new(capacity: usize, workers: usize) -> Self {
        Self { capacity: capacity.max(1), workers, state: Mutex::default(), changed: Notify::new() }
    }

    pub fn waiting(&self) -> usize {
        locked(&self.state).waiting.len()
    }

    pub fn push(&self, input: Input, caller: Waiter) -> Result<()> {
        let mut state = locked(&self.state);
        if state.waiting.len() >= self.capacity {
            let cause = format!("the limit of {} waiting requests is reached; try again shortly", self.capacity);
            return Err(ErrorKind::Unavailable.because(cause));
        }
        state.waiting.push_back((Instant::now(), input, caller));
        let is_news = [1, self.share(&state)].contains(&state.waiting.len());
        drop(state);
        if is_news {
            self.changed.notify_last();
        }
        Ok(())
    }

    /// Oldest first.
    pub async fn next_batch(&self) -> (Batch<'_>, Vec<Waiter>) {
        loop {
            let changed = pin!(self.changed.notified());
            match self.take() {
                Ok(taken) => return taken,
                Err(Some(deadline)) => _ = timeout_at(deadline, changed).await,
                Err(None) => changed.await,
            }
        }
    }

    /// How many inputs are worth a turn beside those that are under way.
    fn share(&self, state: &State) -> usize {
        (state.in_hand / (self.workers - 1).max(1)).clamp(1, MAX_INPUTS / 2)
    }

    /// If it is too early, gives the time at which it no longer is.
    fn take(&self) -> Result<(Batch<'_>, Vec<Waiter>), Option<Instant>> {
        let mut state = locked(&self.state);
        let deadline = state.waiting.front().map(|(arrived, ..)| *arrived + LONGEST_GATHERING).ok_or(None)?;
        if state.waiting.len() < self.share(&state) && Instant::now() < deadline {
            return Err(Some(deadline));
        }
        let (mut inputs, mut callers, mut bytes) = (Vec::new(), Vec::new(), 0);
        while inputs.len() < MAX_INPUTS
            && bytes < BATCH_BYTES as usize
            && let Some((_, input, caller)) = state.waiting.pop_front()
        {
            bytes += input.size();
            inputs.push(input);
            callers.push(caller);
        }
        state.in_hand += inputs.len();
        if !state.waiting.is_empty() {
            self.changed.notify_last();
        }
        Ok((Batch { lane: self, inputs }, callers))
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        locked(&self.lane.state).in_hand -= self.inputs.len();
    }
}
