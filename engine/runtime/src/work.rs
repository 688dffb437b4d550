//! A transaction that changes something. Nobody hears of its effects before it has committed.

use std::time::Duration;

use baton_model::Timestamp;
use sqlx::PgPool;
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Error, Result,
    node::Node,
    outbox::Outbox,
    store::{
        self,
        database::{Fate, TransactionId},
        locks::{DeploymentLock, Transaction},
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
}

impl<'a> Work<'a> {
    pub async fn begin(node: &'a Node, pool: &PgPool, lock: DeploymentLock) -> Result<Self> {
        let mut db = node.unless_down(store::locks::begin(pool, lock)).await?;
        let view = node.cache.view(&mut db).await?;
        Ok(Self { node, db, outbox: Outbox::new(view.clone()), view })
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

    pub async fn commit(mut self) -> Result<()> {
        self.outbox.flush(&mut self.db).await?;
        let transaction = store::counters::append(&mut self.db, &self.outbox.tally).await?;
        if let Err(error) = self.db.commit().await {
            resolve(self.node, &transaction, error.into()).await?;
        }
        self.outbox.announce(self.node, self.view.now);
        Ok(())
    }
}

/// A commit that fails may have lost only its answer, so this asks PostgreSQL. `Ok` means that it did commit.
async fn resolve(node: &Node, transaction: &TransactionId, failure: Error) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while let Ok(fate) = timeout_at(deadline, store::database::fate(&node.turns, transaction)).await {
        match fate {
            Ok(Fate::Committed) => return Ok(()),
            Ok(Fate::Aborted) => return Err(failure),
            Ok(Fate::Unknowable) => break,
            Ok(Fate::Undecided) | Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
            Ok(Fate::Undecided) | Err(_) => break,
        }
    }
    Err(Error::in_doubt("the connection to PostgreSQL was lost while committing"))
}
