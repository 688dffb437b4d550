//! Connecting, migrating, and learning what became of a commit.

use std::time::Duration;

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, Executor, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use uuid::Uuid;

use super::{Connection, Time};
use crate::{ErrorKind, Result};

/// Generous, so that load is not taken for an outage. The heartbeat notices a real one, and cuts this wait short.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that was in use this recently is not worth a round trip to test.
pub const FRESH: Duration = Duration::from_millis(100);

pub fn options(url: &str) -> Result<PgConnectOptions> {
    let options: PgConnectOptions = url.parse().map_err(|error| {
        ErrorKind::Invalid.because(format!("expected a database URL such as postgres://user@host/database: {error}"))
    })?;
    let name = options.get_application_name().unwrap_or("baton").to_owned();
    Ok(options.application_name(&name).disable_statement_logging())
}

/// sqlx reads the TLS files once and keeps them until a TLS option is set. With these options it reads them again.
pub fn with_fresh_certificates(options: &PgConnectOptions) -> PgConnectOptions {
    options.clone().ssl_mode(options.get_ssl_mode())
}

/// Brings the schema up to date, under a lock, so that nodes can start together.
pub async fn migrate(options: &PgConnectOptions) -> Result<()> {
    let unreachable = |cause: &dyn std::fmt::Display| {
        let place = format!("{}:{}", options.get_host(), options.get_port());
        ErrorKind::Unavailable.because(format!("cannot connect to PostgreSQL at {place}: {cause}"))
    };
    let connecting = tokio::time::timeout(CONNECT_TIMEOUT, options.connect());
    let mut db = connecting.await.map_err(|late| unreachable(&late))?.map_err(|error| unreachable(&error))?;
    db.execute("set search_path = baton; set client_min_messages = warning").await?;
    let mut migrator = sqlx::migrate!("../../migrations");
    // Creating a schema takes a right that its owner may lack, even with `if not exists`.
    if !sqlx::query_scalar("select to_regnamespace('baton') is not null").fetch_one(&mut db).await? {
        migrator.create_schema("baton");
    }
    migrator.run_direct(None, &mut db, false).await.map_err(|error| {
        ErrorKind::Invalid.because(match error {
            sqlx::migrate::MigrateError::VersionMissing(version) => {
                format!(
                    "the database has schema version {version}, from a newer Baton; run that release or a later one"
                )
            }
            other => format!("cannot bring the database's schema up to date: {other}"),
        })
    })?;
    Ok(db.close().await?)
}

/// A connection outside the pools. Unlike theirs, it fails at once if PostgreSQL refuses it.
pub async fn connect(options: &PgConnectOptions, turn_timeout: Duration) -> Result<Connection> {
    let mut db = with_fresh_certificates(options).connect().await?;
    db.execute(AssertSqlSafe(session_settings(turn_timeout))).await?;
    Ok(db)
}

fn session_settings(turn_timeout: Duration) -> String {
    // Plans are made once, perhaps while the tables are empty, so they are pinned to index look-ups.
    // A node that freezes while it is sent a large result is not idle, so only the TCP timeout frees its locks.
    format!(
        "set search_path = baton;
         set default_transaction_isolation = 'read committed';
         set idle_in_transaction_session_timeout = {0};
         set tcp_user_timeout = {0};
         set plan_cache_mode = force_generic_plan;
         set enable_seqscan = off;
         set enable_bitmapscan = off;
         set enable_hashjoin = off;
         set enable_mergejoin = off;
         set enable_sort = off;
         set jit = off;
         select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'",
        turn_timeout.as_millis()
    )
}

pub fn pool(options: &PgConnectOptions, size: u32, turn_timeout: Duration) -> PgPool {
    let session = session_settings(turn_timeout);
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(move |db, _| {
            let session = AssertSqlSafe(session.clone());
            Box::pin(async move { db.execute(session).await.map(drop) })
        })
        .test_before_acquire(false)
        .before_acquire(|db, seen| {
            Box::pin(async move {
                if seen.idle_for > FRESH {
                    db.ping().await?;
                }
                Ok(true)
            })
        })
        .connect_lazy_with(options.clone())
}

pub async fn server_started(db: &mut Connection) -> Result<Time> {
    Ok(sqlx::query_scalar("select pg_postmaster_start_time()").fetch_one(db).await?)
}

/// Of the connections that the server has from this address.
pub async fn client_ports(db: &mut Connection) -> Result<Vec<i32>> {
    let query = sqlx::query_scalar("select client_port from pg_stat_activity where client_addr = inet_client_addr()");
    Ok(query.fetch_all(db).await?)
}

/// What every transaction first needs to know.
#[derive(sqlx::FromRow)]
pub struct Moment {
    pub now: Time,
    pub catalog: i64,
    pub topology: i64,
    pub settings: i64,
}

pub const MOMENT: &str = "select clock_timestamp() as now, catalog, topology, settings from generations";

pub async fn moment(db: &mut Connection) -> Result<Moment> {
    Ok(sqlx::query_as(MOMENT).fetch_one(db).await?)
}

/// Names a transaction, so that another connection can ask about it.
#[derive(sqlx::FromRow)]
pub struct TransactionId {
    id: String,
    epoch: Option<Uuid>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Committed,
    Aborted,
    Undecided,
    /// PostgreSQL has crashed since, so the transaction that committed under this id may be another.
    Unknowable,
}

pub async fn fate(pool: &PgPool, transaction: &TransactionId) -> Result<Fate> {
    // An id that has not been handed out is an error to ask about. It is one that a crash wiped from the log.
    let query = sqlx::query_as(
        "select case when $1::text::xid8 < pg_current_xact_id() then pg_xact_status($1::text::xid8) else 'aborted' end,
                (select token from epoch)",
    );
    let (status, epoch): (Option<String>, Option<Uuid>) = query.bind(&transaction.id).fetch_one(pool).await?;
    Ok(match status.as_deref() {
        Some("committed") if epoch.is_some() && epoch == transaction.epoch => Fate::Committed,
        Some("aborted") => Fate::Aborted,
        Some("in progress") => Fate::Undecided,
        _ => Fate::Unknowable,
    })
}
