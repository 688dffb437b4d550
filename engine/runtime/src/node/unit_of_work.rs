//! A transaction that changes something. Nobody hears of its effects before it has committed.

use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, SystemTime},
};

use baton_core::{CounterDeltas, Error, ErrorKind, NewMessage, QueueName, Result, Signal, Steps, locked};
use baton_decide::{Outbox, View};
use baton_model::Timestamp;
use baton_store::{
    self as store, Transaction,
    database::{CommitStatus, TransactionId},
    locks::DeploymentLock,
};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    attempt,
    database::{Database, Purpose},
    definitions::Definitions,
    lines::Promise,
    wakeups::Wakeups,
};
use crate::telemetry::write_log;

/// How long a caller is kept waiting to learn what became of a commit.
const PATIENCE: Duration = Duration::from_secs(4);

/// Dropping it rolls it back.
pub struct UnitOfWork<'a> {
    database: &'a Database,
    began: SystemTime,
    pub db: Transaction,
    pub view: View,
    pub outbox: Outbox,
    /// The messages that it has leased to connected consumers.
    pub promises: Vec<Promise>,
    /// The counts that are written already, which has also named the transaction.
    counted: CounterDeltas,
    id: Option<TransactionId>,
}

impl Database {
    pub fn begin(&self, purpose: Purpose, lock: DeploymentLock) -> BoxFuture<'_, Result<UnitOfWork<'_>>> {
        self.begin_with(purpose, lock, None)
    }

    /// For a change to the settings. Its view has them as this node last read them, or a run of changes would read them
    /// all again each time.
    pub async fn begin_on_settings(&self) -> Result<UnitOfWork<'_>> {
        self.begin_with(Purpose::Query, DeploymentLock::Unneeded, self.definitions.settings_generation()).await
    }

    fn begin_with(
        &self,
        purpose: Purpose,
        lock: DeploymentLock,
        settings: Option<i64>,
    ) -> BoxFuture<'_, Result<UnitOfWork<'_>>> {
        Box::pin(async move {
            let began = SystemTime::now();
            let (mut db, mut moment) = self.unless_down(self.pool(purpose).begin(lock)).await?;
            moment.settings = settings.unwrap_or(moment.settings);
            let view = self.definitions.view_at(moment, &mut db).await?;
            Ok(UnitOfWork {
                database: self,
                began,
                db,
                outbox: Outbox::new(view.clone()),
                view,
                promises: Vec::new(),
                counted: CounterDeltas::default(),
                id: None,
            })
        })
    }

    /// For a client's request that touches no instance and no key.
    pub async fn begin_unlocked(&self) -> Result<UnitOfWork<'_>> {
        self.begin(Purpose::Query, DeploymentLock::Unneeded).await
    }
}

impl<'a> UnitOfWork<'a> {
    pub fn definitions(&self) -> &'a Definitions {
        &self.database.definitions
    }

    pub fn wakeups(&self) -> &'a Wakeups {
        &self.database.wakeups
    }

    /// Moves the time on, after a wait for locks.
    pub fn set_time(&mut self, now: Timestamp) {
        self.view.now = self.view.now.max(now);
        // Searches by time go by ids, which must therefore have the same millisecond.
        self.view.micros = self.view.micros.max(self.view.now.millis() * 1000);
    }

    /// Writes them together with the counts so far. If nothing is counted later, that spares the commit a statement.
    pub async fn write_steps(&mut self, steps: &Steps) -> Result<()> {
        self.flush().await?;
        if let Some(id) = store::steps::write(&mut self.db, steps, &self.outbox.deltas, self.view.now).await? {
            self.counted.absorb(std::mem::take(&mut self.outbox.deltas));
            self.id = Some(id);
        }
        Ok(())
    }

    pub fn commit(mut self) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.flush().await?;
            attempt::record(&mut self.db).await?;
            let transaction = match self.id.filter(|_| self.outbox.deltas.changed().next().is_none()) {
                Some(id) => id,
                None => store::counters::append(&mut self.db, &self.outbox.deltas).await?,
            };
            let outcome = match self.db.commit().await {
                Err(error) => Box::pin(resolve(self.database, &transaction, error)).await,
                committed => committed,
            };
            self.promises.into_iter().for_each(|promise| promise.conclude(&outcome));
            outcome?;
            self.outbox.deltas.absorb(self.counted);
            announce(self.database, self.outbox, self.view.now, self.began);
            Ok(())
        })
    }

    /// Writes the messages gathered so far.
    pub fn flush(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let mut messages = std::mem::take(&mut self.outbox.messages);
            self.discard_undeliverable(&mut messages).await?;
            let Self { db, outbox, view, .. } = self;
            for message in &messages {
                outbox.deltas.entered(&message.queue);
                if message.hidden_until.is_none() {
                    outbox.signals.insert(Signal::Queue(message.queue.clone()));
                }
            }
            store::messages::add(db, &messages).await?;
            store::internal::add(db, &std::mem::take(&mut outbox.internal), view.now).await?;
            store::journal::add(db, &std::mem::take(&mut outbox.journal)).await
        })
    }

    async fn discard_undeliverable(&mut self, messages: &mut Vec<NewMessage>) -> Result<()> {
        let queues = messages.iter().map(|message| &message.queue);
        let temporary: BTreeSet<&str> = queues.filter(|queue| queue.is_temporary()).map(QueueName::as_str).collect();
        if !temporary.is_empty() {
            let existing = store::nodes::pin_temporary_queues(&mut self.db, &Vec::from_iter(temporary)).await?;
            let existing: HashSet<String> = existing.into_iter().collect();
            let before = messages.len();
            messages.retain(|message| !message.queue.is_temporary() || existing.contains(message.queue.as_str()));
            self.outbox.deltas.discarded(before - messages.len());
        }
        Ok(())
    }
}

/// A commit that fails may have lost only its answer, so this asks PostgreSQL. `Ok` means that it did commit.
async fn resolve(database: &Database, transaction: &TransactionId, failure: Error) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while let Ok(commit_status) = timeout_at(deadline, inquire(database, transaction)).await {
        match commit_status {
            Ok(CommitStatus::Committed) => return Ok(()),
            Ok(CommitStatus::Aborted) => return Err(failure),
            Ok(CommitStatus::Unknowable) => break,
            Ok(CommitStatus::Undecided) | Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
            Ok(CommitStatus::Undecided) | Err(_) => break,
        }
    }
    Err(match failure.kind {
        ErrorKind::InDoubt => failure,
        _ => Error::in_doubt("the connection to PostgreSQL was lost before the commit was confirmed"),
    })
}

/// A commit that was cut off while it waited for a synchronous standby shows as committed, and a failover would undo
/// it. The standby gets commits in order, so it has that one once it has confirmed a later one.
async fn inquire(database: &Database, transaction: &TransactionId) -> Result<CommitStatus> {
    let mut db = database.pool(Purpose::Background).begin_with("begin").await?;
    let commit_status = store::database::commit_status(&mut db, transaction).await?;
    if commit_status == CommitStatus::Committed {
        store::counters::append(&mut db, &CounterDeltas::default()).await?;
        db.commit().await?;
    }
    Ok(commit_status)
}

fn announce(database: &Database, outbox: Outbox, now: Timestamp, began: SystemTime) {
    let Database { wakeups, telemetry, busy_at, .. } = database;
    *locked(busy_at) = Instant::now();
    telemetry.observe(outbox.observed, &outbox.deltas, now);
    outbox.due.into_iter().for_each(|(lane, at)| wakeups.lanes.schedule(lane, at.since(now)));
    outbox.signals.into_iter().for_each(|signal| wakeups.signal(signal));
    outbox.logs.into_iter().for_each(write_log);
    telemetry.record(outbox.notes, began);
}
