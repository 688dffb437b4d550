//! Pools of connections, and transactions on them.
//!
//! The connection that was used last is handed out first, which keeps its backend's caches warm and spares it a test.
//! One that has failed, or has met a server that takes no writes, never comes back.

use std::{
    future::poll_fn,
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use baton_core::{Error, ErrorKind, Result, locked};
use futures_util::future::BoxFuture;
use sqlx::{Executor, FromRow};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};

use crate::{
    Connection,
    database::{self, Moment},
    locks::DeploymentLock,
    server::Server,
    warnings,
};

/// Generous, so that load is not taken for an outage. The heartbeat notices a real one, and cuts this wait short.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(15);
/// For how long connecting is tried again, as when a balancer leads to a standby or the server has no room.
const RETRY_FOR: Duration = Duration::from_secs(3);
/// A connection that was in use this recently is not worth a round trip to test.
const FRESH: Duration = Duration::from_millis(100);
const TEST_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(600);
/// A backend's caches only grow.
const LONGEST_LIFE: Duration = Duration::from_secs(1800);

/// Clones are handles on the same pool.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    server: Arc<Server>,
    /// One for each connection that may be in use.
    places: Arc<Semaphore>,
    /// Each with the time since which it rests, the newest last.
    resting: Mutex<Vec<(Instant, Connection)>>,
}

impl Pool {
    pub fn new(server: &Arc<Server>, size: usize) -> Self {
        Self(Arc::new(Shared {
            server: server.clone(),
            places: Arc::new(Semaphore::new(size)),
            resting: Mutex::default(),
        }))
    }

    pub async fn acquire(&self) -> Result<Pooled> {
        // Waiting and connecting are boxed, or they would swell every future that leads here.
        let place = match self.0.places.clone().try_acquire_owned() {
            Ok(place) => place,
            Err(_) => Box::pin(self.wait_for_place()).await?,
        };
        let fresh = locked(&self.0.resting).pop_if(|(since, db)| since.elapsed() < FRESH && db.is_usable());
        let db = match fresh {
            Some((_, db)) => db,
            None => self.test_or_connect().await?,
        };
        Ok(Pooled { pool: self.clone(), held: Some((db, place)), in_transaction: false })
    }

    async fn wait_for_place(&self) -> Result<OwnedSemaphorePermit> {
        let refusal = |cause: &str| ErrorKind::Unavailable.because(format!("{cause}; try again shortly"));
        let place = timeout(ACQUIRE_TIMEOUT, self.0.places.clone().acquire_owned()).await;
        let place = place.map_err(|_| refusal("no connection to PostgreSQL came free in time"))?;
        place.map_err(|_| refusal("this node is stopping"))
    }

    fn test_or_connect(&self) -> BoxFuture<'_, Result<Connection>> {
        Box::pin(async move {
            let (began, mut pause) = (Instant::now(), Duration::from_millis(5));
            loop {
                let rested = locked(&self.0.resting).pop();
                if let Some((since, mut db)) = rested {
                    match timeout(TEST_TIMEOUT, db.ping()).await {
                        Ok(Ok(())) => return Ok(db),
                        Ok(Err(_)) => {}
                        // A firewall that has forgotten this one has also forgotten those that have rested for longer.
                        Err(_) => locked(&self.0.resting).retain(|(other, _)| *other > since),
                    }
                    continue;
                }
                match self.0.server.connect().await {
                    Err(_) if began.elapsed() < RETRY_FOR => sleep(pause).await,
                    outcome => return outcome,
                }
                pause = (2 * pause).min(RETRY_FOR / 10);
            }
        })
    }

    /// Closes the resting connections that are old, long unused or given up.
    pub fn prune(&self) {
        let is_stale = |(since, db): &mut (Instant, Connection)| {
            since.elapsed() > LONGEST_REST || db.state.opened.elapsed() > LONGEST_LIFE || !db.is_usable()
        };
        for (_, db) in locked(&self.0.resting).extract_if(.., is_stale) {
            tokio::spawn(db.close());
        }
    }

    /// Those in use are closed as they come back.
    pub async fn close(&self) {
        self.0.places.close();
        let resting = std::mem::take(&mut *locked(&self.0.resting));
        for (_, db) in resting {
            db.close().await;
        }
    }

    /// Takes the lock and then reads the moment, in one round trip.
    pub async fn begin(&self, lock: DeploymentLock) -> Result<(Transaction, Moment)> {
        let mut db = self.acquire().await?;
        // Several statements in one round trip cannot be the driver's prepared ones, and would be planned every time.
        if !std::mem::replace(&mut db.has_prepared, true) {
            let statements = format!("{}; prepare moment as {}", DeploymentLock::PREPARE, database::MOMENT);
            if let Err(error) = db.execute(sqlx::AssertSqlSafe(statements)).await {
                db.state.spoil();
                return Err(error.into());
            }
        }
        let mut transaction = Transaction::on(db);
        let opening = sqlx::AssertSqlSafe([lock.begin(), "execute moment"].join("; "));
        let row = transaction.fetch_all(opening).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        Ok((transaction, Moment::from_row(&row)?))
    }

    /// For work that needs no view. `opening` is a form of `begin`.
    pub async fn begin_with(&self, opening: &'static str) -> Result<Transaction> {
        let mut transaction = Transaction::on(self.acquire().await?);
        transaction.execute(opening).await?;
        Ok(transaction)
    }

    fn put_back(&self, mut db: Connection) {
        if db.is_usable() && !self.0.places.is_closed() {
            // Or it would keep buffers as large as the largest statement that it has ever had.
            sqlx::Connection::shrink_buffers(&mut db.driver);
            locked(&self.0.resting).push((Instant::now(), db));
        }
    }
}

/// Dropping it gives it back.
pub struct Pooled {
    pool: Pool,
    /// Present until it is dropped.
    held: Option<(Connection, OwnedSemaphorePermit)>,
    in_transaction: bool,
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let Some((mut db, place)) = self.held.take().filter(|(db, _)| db.is_usable()) else { return };
        if !self.in_transaction && !db.state.is_waiting() {
            return self.pool.put_back(db);
        }
        let (pool, in_transaction) = (self.pool.clone(), self.in_transaction);
        tokio::spawn(async move {
            let is_clean = if in_transaction { db.execute("ROLLBACK").await.is_ok() } else { db.ping().await.is_ok() };
            if is_clean {
                pool.put_back(db);
            }
            drop(place);
        });
    }
}

impl Deref for Pooled {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.held.as_ref().expect("it has not been dropped").0
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.held.as_mut().expect("it has not been dropped").0
    }
}

/// Dropping it rolls it back.
pub struct Transaction(Pooled);

impl Transaction {
    fn on(mut db: Pooled) -> Self {
        db.in_transaction = true;
        db.state.take_failure();
        Self(db)
    }

    /// `Ok` means that a synchronous standby has it too, if there is one and the transaction has written anything.
    pub async fn commit(mut self) -> Result<()> {
        // After an error that nobody noticed, COMMIT alone would roll back and report success.
        let statement = if self.state.take_failure() { "SELECT; COMMIT" } else { "COMMIT" };
        let (mut committing, mut has_warned) = (self.execute(statement), false);
        poll_fn(|cx| {
            let (outcome, warned) = warnings::caught(|| committing.as_mut().poll(cx));
            has_warned |= warned;
            outcome
        })
        .await?;
        drop(committing);
        self.0.in_transaction = false;
        if has_warned {
            return Err(Error::in_doubt("PostgreSQL stopped waiting for its synchronous standby"));
        }
        Ok(())
    }

    /// Unlike dropping it, this returns only when its locks are free.
    pub async fn rollback(mut self) -> Result<()> {
        self.execute("ROLLBACK").await?;
        self.0.in_transaction = false;
        Ok(())
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}
