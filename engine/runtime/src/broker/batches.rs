//! Work on many messages, a batch to a transaction. It covers the messages that were there when it began.
//!
//! For a request with an idempotency key, each batch commits with its position. A repeat goes on from there, on any
//! node, and two that run at once take turns.

use baton_core::{Error, ErrorKind, Result};
use baton_store::requests::Progress;

use super::Broker;
use crate::node::{UnitOfWork, attempt};

/// Work that stopped before its end.
#[derive(Debug)]
pub struct Unfinished {
    /// The messages that it is known to have acted on.
    pub count: u64,
    pub cause: Error,
}

#[derive(Default)]
pub(super) struct Batches {
    /// The caller sets `after` and `last` before the first batch, and moves `after` past each batch's messages.
    pub progress: Progress,
}

impl Batches {
    /// The transaction for the next batch, unless the work is done.
    pub async fn next<'n>(&mut self, broker: &'n Broker) -> Result<Option<UnitOfWork<'n>>> {
        // After a batch that acted on nothing, only what is stored tells what another try has done meanwhile.
        if self.is_done() && !attempt::is_under_way() {
            return Ok(None);
        }
        let mut work = broker.database.begin_unlocked().await?;
        if let Some(stored) = attempt::progress(&mut work.db).await? {
            // A batch that acts on nothing is not committed, so this try may be ahead of what is stored.
            self.progress = Progress { after: stored.after.max(self.progress.after), ..stored };
        }
        if self.is_done() {
            return Ok(None);
        }
        if broker.shutdown.is_draining() && self.progress.after > 0 {
            return Err(ErrorKind::Unavailable.because("this node is stopping"));
        }
        Ok(Some(work))
    }

    /// Of a batch that has acted on `count` messages.
    pub async fn commit(&mut self, work: UnitOfWork<'_>, count: usize) -> Result<()> {
        if count > 0 {
            let progress = Progress { count: self.progress.count + count as u64, ..self.progress };
            attempt::advance(progress);
            work.commit().await?;
            self.progress = progress;
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.progress.after >= self.progress.last
    }

    pub fn end(self, outcome: Result<()>) -> Result<u64, Unfinished> {
        let count = self.progress.count;
        outcome.map(|()| count).map_err(|cause| Unfinished { count, cause })
    }
}
