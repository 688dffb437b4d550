//! The locks, all of which last until their transaction ends.
//!
//! A transaction waits for locks only in this order, so there are no deadlocks:
//!
//! 1. the deployment lock;
//! 2. keys, by lock number;
//! 3. instances' rows, by id.
//!
//! Anything else it only tries, such as the [claims](crate::claims) on stored work.
//!
//! A key's owner, listeners and parked messages change only under that key's lock, and
//! are read in a later statement than the one that took it, so that the snapshot is fresh.

use baton_core::{KeyId, Result};
use baton_model::Timestamp;

use crate::{Connection, Time};

/// PostgreSQL's lock table is shared by all connections, and holds about 12,000 by default.
pub const MAX_KEY_LOCKS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeploymentLock {
    /// For work that touches no instance and no key.
    Unneeded,
    Shared,
    /// No turn runs anywhere meanwhile, so this stands for every key's lock.
    Exclusive,
}

impl DeploymentLock {
    /// Locks named by two numbers never collide with keys, which have one. The first spells "BATN".
    pub const PREPARE: &str = "prepare share_deployments as select pg_advisory_xact_lock_shared(1111577678, 0)";

    /// Begins a transaction that has it, on a connection that has run [`Self::PREPARE`].
    pub fn begin(self) -> &'static str {
        match self {
            Self::Unneeded => "begin",
            Self::Shared => "begin; execute share_deployments",
            Self::Exclusive => "begin; select pg_advisory_xact_lock(1111577678, 0)",
        }
    }
}

/// Waits until no other deployment is under way. It comes before every other lock, and stops no turn.
pub async fn lock_out_deployments(db: &mut Connection) -> Result<()> {
    sqlx::query("select pg_advisory_xact_lock(1111577678, 1)").execute(db).await?;
    Ok(())
}

/// Takes the exclusive deployment lock, in a transaction that has locked nothing that a turn could wait for.
pub async fn lock_out_turns(db: &mut Connection) -> Result<()> {
    sqlx::query("select pg_advisory_xact_lock(1111577678, 0)").execute(db).await?;
    Ok(())
}

/// Waits for the keys, and gives the time at which it had them all.
pub async fn lock(db: &mut Connection, keys: &[KeyId]) -> Result<Timestamp> {
    let query = sqlx::query_scalar(
        "select clock_timestamp()
         from (select count(pg_advisory_xact_lock(number)) as locked from unnest($1::bigint[]) number) locks
         where locked >= 0",
    );
    let now: Time = query.bind(numbers(keys)).fetch_one(db).await?;
    Ok(now.into())
}

/// Whether it got them all.
pub async fn try_lock(db: &mut Connection, keys: &[KeyId]) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select coalesce(bool_and(pg_try_advisory_xact_lock(number)), true) from unnest($1::bigint[]) number",
    );
    Ok(query.bind(numbers(keys)).fetch_one(db).await?)
}

/// The transactions that have written to the table and not yet ended, of those `among` if that is given.
pub async fn writers(db: &mut Connection, table: &str, among: Option<&[String]>) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "select virtualtransaction from pg_locks
         where database = (select oid from pg_database where datname = current_database())
           and relation = $1::text::regclass and mode = 'RowExclusiveLock' and granted
           and coalesce(virtualtransaction = any($2), true)",
    );
    Ok(query.bind(table).bind(among).fetch_all(db).await?)
}

fn numbers(keys: &[KeyId]) -> Vec<i64> {
    let mut numbers: Vec<i64> = keys.iter().map(|key| key.lock_number()).collect();
    numbers.sort_unstable();
    numbers
}
