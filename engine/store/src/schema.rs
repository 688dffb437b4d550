//! Setting up the schema, and bringing it up to date. Only a server that starts changes a schema that exists.

use std::sync::{Arc, Weak};

use baton_core::{Error, ErrorKind, Result};
use sqlx::{
    Executor,
    migrate::{MigrateError, Migrator},
};
use tokio::time::{sleep, timeout};

use crate::{Connection, server::Server};

fn migrator() -> Migrator {
    sqlx::migrate!("../../migrations")
}

/// Under a lock, so that nodes can start together.
pub async fn migrate(server: &Arc<Server>) -> Result<()> {
    let mut db = server.find().await?;
    db.execute(
        "set lock_timeout = 0; set statement_timeout = 0; reset enable_seqscan; reset enable_bitmapscan;
         reset enable_hashjoin; reset enable_mergejoin; reset enable_sort",
    )
    .await?;
    let mut migrator = migrator();
    // Creating a schema takes a right that its owner may lack, even with `if not exists`.
    if !sqlx::query_scalar("select to_regnamespace('baton') is not null").fetch_one(&mut db).await? {
        migrator.create_schema("baton");
    }
    let watchdog = tokio::spawn(keep_watch(Arc::downgrade(server)));
    let migrating = async { Ok(migrator.run_direct(None, &mut db.driver, false).await) };
    let outcome = db.state.watch(Box::pin(migrating)).await;
    watchdog.abort();
    outcome?.map_err(|error| match error {
        MigrateError::VersionMissing(version) => too_new(version),
        other => ErrorKind::Invalid.because(format!("cannot bring the database's schema up to date: {other}")),
    })?;
    db.close().await;
    Ok(())
}

/// Whether any release has set the schema up. That of a later release is refused.
pub async fn exists(db: &mut Connection) -> Result<bool> {
    if !sqlx::query_scalar("select to_regclass('baton._sqlx_migrations') is not null").fetch_one(&mut *db).await? {
        return Ok(false);
    }
    let versions: Vec<i64> = sqlx::query_scalar("select version from _sqlx_migrations").fetch_all(db).await?;
    let known = migrator();
    match versions.iter().find(|version| !known.version_exists(**version)) {
        Some(version) => Err(too_new(*version)),
        None => Ok(!versions.is_empty()),
    }
}

fn too_new(version: i64) -> Error {
    ErrorKind::Invalid.because(format!(
        "the database has schema version {version}, from a newer Baton; run that release or a later one"
    ))
}

/// Does for the connections of a migration or a command what the heartbeat does for a node's.
pub async fn keep_watch(server: Weak<Server>) {
    while let Some(patience) = server.upgrade().map(|server| server.watchdog.patience) {
        sleep(patience).await;
        let Some(server) = server.upgrade() else { return };
        let review = async {
            let mut db = server.connect().await?;
            let slow = server.watchdog.review(&mut db).await?;
            db.close().await;
            Ok::<_, Error>(slow)
        };
        match timeout(3 * patience, Box::pin(review)).await {
            Ok(Ok(None)) => {}
            Ok(Ok(Some(slow))) => tracing::info!("Still waiting, since {slow}"),
            _ => server.watchdog.give_up("it does not answer", |_| true),
        }
    }
}
