//! How far a reader may run ahead of the process that takes its records.

use std::time::Duration;

use baton_core::{Result, counters::CounterKind, queue::QueueName};
use baton_interpreter::Status;
use baton_model::{
    Channel, Process,
    process::{Activity, Directory, InboundId},
};
use baton_store as store;
use tokio::time::Instant;

use super::Files;

/// Without `maxAhead`, whichever of these is less.
const RECORDS_AHEAD: u64 = 10_000;
const BYTES_AHEAD: u64 = 32 << 20;
/// However large the records are, so that one slow instance does not stop the others.
const LEAST_AHEAD: u64 = 16;
/// A turn takes all that waits in the queue and holds several copies of it, so this is what bounds memory.
const BYTES_QUEUED: u64 = 1 << 20;
const LONG_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Flow {
    /// Of a recent record. It rises at once and falls slowly.
    size: u64,
}

impl Flow {
    pub fn note(&mut self, bytes: usize, records: usize) {
        self.size = (self.size - self.size / 8).max((bytes / records.max(1)) as u64);
    }

    /// Waits until there is room, and says for how many records. `None` if the node or the version is leaving.
    pub async fn wait(&self, files: &Files, source: &super::reader::Source) -> Result<Option<usize>> {
        let (mut pause, mut tell_at) = (Duration::from_millis(5), Some(Instant::now() + LONG_WAIT));
        while !files.shutdown.is_draining() && source.is_current(files) {
            match self.room(files, &source.version.process, source.directory()).await? {
                0 => drop(files.shutdown.pause(pause).await),
                room => return Ok(Some(room as usize)),
            }
            pause = (pause + pause / 8).min(Duration::from_millis(500));
            if tell_at.take_if(|at| *at <= Instant::now()).is_some() {
                let (path, process) = (&source.directory().path, &source.version.process.name);
                tracing::info!("Reading {path} waits for {process} to catch up; see `maxAhead` and `maxDepth`");
            }
        }
        Ok(None)
    }

    async fn room(&self, files: &Files, process: &Process, directory: &Directory) -> Result<u64> {
        let (mut db, view) = files.database.look().await?;
        let by_size = (BYTES_AHEAD / self.size.max(1)).clamp(LEAST_AHEAD, RECORDS_AHEAD);
        let most = directory.reading.max_ahead.unwrap_or(by_size);
        // In the order in which a record moves, so that one on the move is counted twice rather than not at all.
        let queues = store::counters::read(&mut db, CounterKind::Queue, &[&directory.queue]).await?;
        let depth: u64 = queues.values().map(|counts| counts.depth()).sum();
        let mut ahead = depth + store::files::parked(&mut db, &directory.queue, most).await?;
        if each_record_starts(process, directory) {
            let counts = store::counters::read(&mut db, CounterKind::Process, &[&process.name]).await?;
            let live = Status::ALL.into_iter().filter(|status| !status.is_ended());
            ahead +=
                live.flat_map(|status| counts.values().map(move |counts| counts.get(status.as_str()))).sum::<u64>();
        }
        let most_queued = (BYTES_QUEUED / self.size.max(1)).max(2);
        let mut room = most.saturating_sub(ahead).min(most_queued.saturating_sub(depth));
        if let Some(limit) = view.topology.policy(&QueueName::from_stored(&directory.queue)).max_depth {
            room = room.min(limit.saturating_sub(depth));
        }
        if let Some(limit) = view.config.max_depth {
            room = room.min(limit.saturating_sub(store::counters::total_depth(&mut db).await?));
        }
        Ok(room)
    }
}

/// Otherwise a live instance may be waiting for the very records that counting it would hold back.
fn each_record_starts(process: &Process, directory: &Directory) -> bool {
    let channel = Channel::Queue(directory.queue.clone());
    let reads = |id: InboundId| process[id].channels.contains(&channel);
    let gathers = process.nodes.iter().any(|files| match &files.activity {
        Activity::Aggregate(aggregate) => reads(aggregate.part) || aggregate.closer.is_some_and(reads),
        Activity::Resequence(resequence) => reads(resequence.inbound),
        _ => false,
    });
    !gathers && process.inbounds.iter().all(|inbound| inbound.creates_instance || !inbound.channels.contains(&channel))
}
