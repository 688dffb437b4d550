//! A transaction that changes something. Nobody hears of its effects before it has committed.

use std::time::Duration;

use baton_model::Timestamp;
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Error, ErrorKind, Result,
    node::Node,
    outbox::Outbox,
    store::{
        self,
        counters::Tally,
        database::{Fate, TransactionId},
        locks::DeploymentLock,
        pool::{Pool, Transaction},
        steps::Steps,
    },
    view::View,
};

/// How long a caller is kept waiting to learn what became of a commit.
const PATIENCE: Duration = Duration::from_secs(4);

/// Dropping it rolls it back.
pub struct Work<'a> {
    pub node: &'a Node,
    pub db: Transaction,
    pub view: View,
    pub outbox: Outbox,
    /// The counts that are written already, which has also named the transaction.
    counted: Tally,
    id: Option<TransactionId>,
}

impl<'a> Work<'a> {
    pub async fn begin(node: &'a Node, pool: &'a Pool, lock: DeploymentLock) -> Result<Self> {
        let (mut db, moment) = node.unless_down(pool.begin(lock)).await?;
        let view = node.cache.view_at(moment, &mut db).await?;
        Ok(Self { node, db, outbox: Outbox::new(view.clone()), view, counted: Tally::default(), id: None })
    }

    /// For a client's request that touches only the broker.
    pub async fn on_broker(node: &'a Node) -> Result<Self> {
        Self::begin(node, &node.queries, DeploymentLock::Unneeded).await
    }

    /// Moves the time on, after a wait for locks.
    pub fn set_time(&mut self, now: Timestamp) {
        self.view.now = self.view.now.max(now);
        // Searches by time go by ids, which must therefore have the same millisecond.
        self.view.micros = self.view.micros.max(self.view.now.millis() * 1000);
    }

    /// Writes them together with the counts so far. If nothing is counted later, that spares the commit a statement.
    pub async fn write_steps(&mut self, steps: &Steps) -> Result<()> {
        self.outbox.flush(&mut self.db).await?;
        if let Some(id) = store::steps::write(&mut self.db, steps, &self.outbox.tally, self.view.now).await? {
            self.counted.absorb(std::mem::take(&mut self.outbox.tally));
            self.id = Some(id);
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        self.outbox.flush(&mut self.db).await?;
        crate::idempotency::attempt::record(&mut self.db).await?;
        let transaction = match self.id.filter(|_| self.outbox.tally.deltas().next().is_none()) {
            Some(id) => id,
            None => store::counters::append(&mut self.db, &self.outbox.tally).await?,
        };
        if let Err(error) = self.db.commit().await {
            Box::pin(resolve(self.node, &transaction, error)).await?;
        }
        self.outbox.tally.absorb(self.counted);
        self.outbox.announce(self.node, self.view.now);
        Ok(())
    }
}

/// A commit that fails may have lost only its answer, so this asks PostgreSQL. `Ok` means that it did commit.
async fn resolve(node: &Node, transaction: &TransactionId, failure: Error) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while let Ok(fate) = timeout_at(deadline, inquire(node, transaction)).await {
        match fate {
            Ok(Fate::Committed) => return Ok(()),
            Ok(Fate::Aborted) => return Err(failure),
            Ok(Fate::Unknowable) => break,
            Ok(Fate::Undecided) | Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
            Ok(Fate::Undecided) | Err(_) => break,
        }
    }
    Err(match failure.kind {
        ErrorKind::InDoubt => failure,
        _ => Error::in_doubt("the connection to PostgreSQL was lost before the commit was confirmed"),
    })
}

/// A commit that was cut off while it waited for a synchronous standby shows as committed, and a failover would undo
/// it. The standby gets commits in order, so it has that one once it has confirmed a later one.
async fn inquire(node: &Node, transaction: &TransactionId) -> Result<Fate> {
    let mut db = node.turns.begin_with("begin").await?;
    let fate = store::database::fate(&mut db, transaction).await?;
    if fate == Fate::Committed {
        store::counters::append(&mut db, &Tally::default()).await?;
        db.commit().await?;
    }
    Ok(fate)
}
