//! Pools of connections, and the transactions of turns.
//!
//! The driver's pool hands out the connection that has rested longest, and tests each one that comes back. Under load
//! that costs a round trip for every turn and keeps no backend's caches warm, so a connection that has just committed
//! is kept aside for the next turn.

use std::{
    ops::{Deref, DerefMut},
    sync::Mutex,
    time::{Duration, Instant},
};

use sqlx::{Executor, FromRow, PgPool, Postgres, pool::PoolConnection, postgres::PgConnectOptions};

use super::{
    Connection,
    database::{self, FRESH, Moment},
    locks::DeploymentLock,
};
use crate::{Result, locked};

pub type Pooled = PoolConnection<Postgres>;

pub struct Pool {
    pub all: PgPool,
    /// The newest last.
    warm: Mutex<Vec<(Instant, Pooled)>>,
}

impl Pool {
    pub fn new(options: &PgConnectOptions, size: u32, turn_timeout: Duration) -> Self {
        Self { all: database::pool(options, size, turn_timeout), warm: Mutex::default() }
    }

    pub async fn acquire(&self) -> Result<Pooled> {
        self.release_cold();
        let warm = locked(&self.warm).pop();
        match warm {
            Some((_, db)) => Ok(db),
            // It has the whole of connecting in it, which would swell every future that leads here.
            None => Ok(Box::pin(self.all.acquire()).await?),
        }
    }

    /// For those who use the driver's transactions, and so cannot have a connection that is kept aside.
    pub fn shared(&self) -> &PgPool {
        locked(&self.warm).clear();
        &self.all
    }

    pub fn release_cold(&self) {
        locked(&self.warm).retain(|(since, _)| since.elapsed() < FRESH);
    }

    pub async fn close(&self) {
        let closed = self.all.close();
        locked(&self.warm).clear();
        closed.await;
    }

    /// Takes the lock and then reads the moment, in one round trip.
    pub async fn begin(&self, lock: DeploymentLock) -> Result<(Transaction<'_>, Moment)> {
        let mut transaction = Transaction { pool: self, db: Some(self.acquire().await?) };
        let opening = sqlx::AssertSqlSafe([lock.begin(), database::MOMENT].join("; "));
        let row = transaction.fetch_all(opening).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        Ok((transaction, Moment::from_row(&row)?))
    }

    fn keep_warm(&self, db: Pooled) {
        let has_spare = self.all.num_idle() > 0 || self.all.size() < self.all.options().get_max_connections();
        let mut warm = locked(&self.warm);
        if has_spare && !self.all.is_closed() {
            warm.push((Instant::now(), db));
        }
    }
}

/// Dropping it rolls it back.
pub struct Transaction<'p> {
    pool: &'p Pool,
    /// Present until it ends.
    db: Option<Pooled>,
}

impl Transaction<'_> {
    pub async fn commit(mut self) -> Result<()> {
        // After an error that nobody noticed, COMMIT alone would roll back and report success.
        self.execute("SELECT; COMMIT").await?;
        self.db.take().into_iter().for_each(|db| self.pool.keep_warm(db));
        Ok(())
    }

    /// Unlike dropping it, this returns only when its locks are free.
    pub async fn rollback(mut self) -> Result<()> {
        self.execute("ROLLBACK").await?;
        self.db = None;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let Some(mut db) = self.db.take() else { return };
        tokio::spawn(async move {
            if db.execute("ROLLBACK").await.is_err() {
                drop(db.detach());
            }
        });
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.db.as_ref().expect("the transaction has not ended")
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Connection {
        self.db.as_mut().expect("the transaction has not ended")
    }
}
