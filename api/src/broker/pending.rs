//! The steps of a connection, or of one of its lanes, whose client has yet to hear what became of them.

use std::{collections::VecDeque, time::Duration};

use baton_runtime::{ErrorKind, Runtime};
use tokio::time::Instant;

use super::{
    connection::Connection,
    error::Error,
    mapping::Mapping,
    pipeline::{Pipeline, Progress},
    read_ahead::ReadAhead,
    step::Step,
};

/// Between two tries of a step that waits for room.
pub(super) const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Pending<M: Mapping> {
    pub pipeline: Pipeline,
    /// The receipt and the budget of each.
    pub unconfirmed: VecDeque<(Option<M::Receipt>, ReadAhead)>,
    /// While its first step waits for room: for how long after the last try, and until when.
    pub pause: Duration,
    pub retry_at: Instant,
}

impl<M: Mapping<Receipt: Send + Sync>> Pending<M> {
    pub fn new(runtime: &Runtime) -> Self {
        let pipeline = Pipeline::new(runtime.clone());
        Self { pipeline, unconfirmed: VecDeque::new(), pause: SHORTEST_PAUSE, retry_at: Instant::now() }
    }

    pub fn push(&mut self, step: Step, unconfirmed: (Option<M::Receipt>, ReadAhead)) {
        self.pipeline.steps.push_back(step);
        self.unconfirmed.push_back(unconfirmed);
    }

    /// Commits and confirms all the steps, or else says why the first that is left has to wait.
    pub async fn commit(
        &mut self,
        connection: &Connection,
        mapping: &mut M,
    ) -> Result<Option<baton_runtime::Error>, M::Refusal> {
        let before = self.unconfirmed.len();
        loop {
            match self.pipeline.advance().await {
                Ok(Progress::Done) => return Ok(None),
                Ok(Progress::Committed(count)) => {
                    // The receipts go out before the messages that the steps' credit lets through.
                    mapping
                        .confirm(&mut self.unconfirmed.range(..count).filter_map(|(receipt, _)| receipt.as_ref()))
                        .await;
                    self.unconfirmed.drain(..count);
                    self.pipeline.steps.drain(..count);
                }
                Ok(Progress::Blocked(full)) => {
                    let has_advanced = self.unconfirmed.len() < before;
                    self.pause = if has_advanced { SHORTEST_PAUSE } else { (self.pause * 2).min(LONGEST_PAUSE) };
                    self.retry_at = Instant::now() + self.pause;
                    return Ok(Some(full));
                }
                Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::Internal) => {
                    Box::pin(self.refuse_first(connection, mapping, error)).await?;
                }
                Err(error) => return Err(self.blame_first(error)),
            }
        }
    }

    async fn refuse_first(
        &mut self,
        connection: &Connection,
        mapping: &mut M,
        error: baton_runtime::Error,
    ) -> Result<(), M::Refusal> {
        let (refusal, step) = (self.blame_first(error), self.pipeline.steps.pop_front());
        self.unconfirmed.pop_front();
        self.pipeline.set_aside();
        mapping.refuse(refusal).await?;
        Ok(connection.release(step.unwrap_or_default(), M::KEEPS_ROLLED_BACK).await?)
    }

    pub fn blame_first(&mut self, error: baton_runtime::Error) -> M::Refusal {
        M::blame(Error::from(error).into(), self.unconfirmed.front_mut().and_then(|(receipt, _)| receipt.take()))
    }

    /// Whether a client that has gone counts on any of the sends. It takes a commit without an answer for a rollback.
    pub fn is_counted_on(&self) -> bool {
        let mut sending =
            self.pipeline.steps.iter().zip(&self.unconfirmed).filter(|(step, _)| !step.post.sends.is_empty());
        sending.any(|(step, (receipt, _))| !step.is_commit() && !receipt.as_ref().is_some_and(M::is_awaited))
    }

    /// Takes out the steps of one lane.
    pub fn split_off(&mut self, lane: u64, runtime: &Runtime) -> Self {
        let mut apart = Self::new(runtime);
        let steps = std::mem::take(&mut self.pipeline.steps);
        for (step, unconfirmed) in steps.into_iter().zip(std::mem::take(&mut self.unconfirmed)) {
            if step.lane == Some(lane) { &mut apart } else { &mut *self }.push(step, unconfirmed);
        }
        apart.retry_at += SHORTEST_PAUSE;
        apart
    }
}
