//! How far a reader may run ahead of the process that takes its records.

use std::{sync::Arc, time::Duration};

use baton_connector::{Backlog, Context, Deployed};
use baton_core::{QueueName, Result};
use baton_model::{
    Channel,
    connector::ConnectorSource,
    process::{Activity, InboundId},
};
use tokio::time::Instant;

use crate::syntax::Reading;

/// Without `maxAhead`, whichever of these is less.
const RECORDS_AHEAD: u64 = 10_000;
const BYTES_AHEAD: u64 = 32 << 20;
/// However large the records are, so that one slow instance does not stop the others.
const LEAST_AHEAD: u64 = 16;
/// A turn takes all that waits in the queue and holds several copies of it, so this is what bounds memory.
const BYTES_QUEUED: u64 = 1 << 20;
const LONG_WAIT: Duration = Duration::from_secs(30);

/// From one directory to one version of a process.
pub struct Flow {
    pub context: Context,
    deployed: Arc<dyn Deployed>,
    /// Among the process's sources.
    index: usize,
    pub reading: Reading,
    /// Of a recent record. It rises at once and falls slowly.
    size: u64,
}

impl Flow {
    pub fn new(context: &Context, deployed: &Arc<dyn Deployed>, index: usize, reading: &Reading) -> Self {
        Self { context: context.clone(), deployed: deployed.clone(), index, reading: reading.clone(), size: 0 }
    }

    pub fn directory(&self) -> &ConnectorSource {
        &self.deployed.process().connector_sources[self.index]
    }

    pub fn queue(&self) -> QueueName {
        QueueName::from_stored(&self.directory().queue)
    }

    /// False once the node or the version is leaving.
    pub fn is_open(&self) -> bool {
        let (process, channel) = (self.deployed.process(), Channel::Queue(self.directory().queue.clone()));
        // The live instances of a retired process still get their messages, so a source that starts none goes on.
        let starts = || process.inbounds.iter().any(|one| one.creates_instance && one.channels.contains(&channel));
        !self.context.stopping.is_cancelled() && self.deployed.is_newest() && !(self.deployed.is_retired() && starts())
    }

    pub fn note(&mut self, bytes: usize, records: usize) {
        self.size = (self.size - self.size / 8).max((bytes / records.max(1)) as u64);
    }

    /// Waits until there is room, and says for how many records. `None` if it is no longer open.
    pub async fn wait(&self) -> Result<Option<usize>> {
        let (mut pause, mut tell_at) = (Duration::from_millis(5), Some(Instant::now() + LONG_WAIT));
        while self.is_open() {
            match self.room().await? {
                0 => drop(self.context.pause(pause).await),
                room => return Ok(Some(room as usize)),
            }
            pause = (pause + pause / 8).min(Duration::from_millis(500));
            if tell_at.take_if(|at| *at <= Instant::now()).is_some() {
                let (path, process) = (&self.directory().address, &self.deployed.process().name);
                tracing::info!("Reading {path} waits for {process} to catch up; see `maxAhead` and `maxDepth`");
            }
        }
        Ok(None)
    }

    async fn room(&self) -> Result<u64> {
        let by_size = (BYTES_AHEAD / self.size.max(1)).clamp(LEAST_AHEAD, RECORDS_AHEAD);
        let most = self.reading.max_ahead.unwrap_or(by_size);
        let counted = self.each_record_starts().then_some(&*self.deployed.process().name);
        let Backlog { queued, in_hand, room } = self.context.inbound.backlog(&self.queue(), counted, most).await?;
        let most_queued = (BYTES_QUEUED / self.size.max(1)).max(2);
        Ok(room.min(most.saturating_sub(queued + in_hand)).min(most_queued.saturating_sub(queued)))
    }

    /// Otherwise a live instance may be waiting for the very records that counting it would hold back.
    fn each_record_starts(&self) -> bool {
        let (process, channel) = (self.deployed.process(), Channel::Queue(self.directory().queue.clone()));
        let reads = |id: InboundId| process[id].channels.contains(&channel);
        let gathers = process.nodes.iter().any(|node| match &node.activity {
            Activity::Aggregate(aggregate) => reads(aggregate.part) || aggregate.closer.is_some_and(reads),
            Activity::Resequence(resequence) => reads(resequence.inbound),
            _ => false,
        });
        !gathers && process.inbounds.iter().all(|one| one.creates_instance || !one.channels.contains(&channel))
    }
}
