//! Nodes, their clients' sessions, and the temporary queues that belong to those.

use std::time::Duration;

use sqlx::postgres::PgListener;
use uuid::Uuid;

use super::Connection;
use crate::Result;

/// Records that the node lives, and says whether any other does.
pub async fn heartbeat(db: &mut Connection, node: Uuid) -> Result<bool> {
    let query = sqlx::query_scalar(
        "with seen as (
             insert into nodes (id, seen_at) values ($1, now()) on conflict (id) do update set seen_at = now()
         ), marked as (
             insert into epoch default values on conflict do nothing
         )
         select exists (select from nodes where id <> $1)",
    );
    Ok(query.bind(node).fetch_one(db).await?)
}

pub async fn silent(db: &mut Connection, for_at_least: Duration) -> Result<Vec<Uuid>> {
    let query = sqlx::query_scalar("select id from nodes where seen_at < now() - make_interval(secs => $1)");
    Ok(query.bind(for_at_least.as_secs_f64()).fetch_all(db).await?)
}

pub async fn remove(db: &mut Connection, node: Uuid) -> Result<()> {
    sqlx::query("delete from nodes where id = $1").bind(node).execute(db).await?;
    Ok(())
}

pub async fn listen(listener: &mut PgListener) -> Result<()> {
    Ok(listener.listen("baton").await?)
}

/// `NOTIFY` takes a database-wide lock as it commits, so this runs outside any turn.
pub async fn notify(db: &mut Connection, payloads: &[String]) -> Result<()> {
    let query = sqlx::query(
        "select set_config('synchronous_commit', 'off', true), pg_notify('baton', payload)
         from unnest($1::text[]) payload",
    );
    query.bind(payloads).execute(db).await?;
    Ok(())
}

pub async fn open_session(db: &mut Connection, session: Uuid, node: Uuid) -> Result<()> {
    sqlx::query("insert into sessions (id, node) values ($1, $2)").bind(session).bind(node).execute(db).await?;
    Ok(())
}

pub async fn sessions(db: &mut Connection, node: Uuid) -> Result<Vec<Uuid>> {
    Ok(sqlx::query_scalar("select id from sessions where node = $1").bind(node).fetch_all(db).await?)
}

/// Keeps the session from ending during this transaction, if it has not ended already.
pub async fn pin_session(db: &mut Connection, session: Uuid) -> Result<bool> {
    let query = sqlx::query("select from sessions where id = $1 for key share");
    Ok(query.bind(session).fetch_optional(db).await?.is_some())
}

/// Waits for whoever has it pinned, so that later statements see all that it came to own. Gives its queues.
pub async fn close_session(db: &mut Connection, session: Uuid) -> Result<Vec<String>> {
    sqlx::query("delete from sessions where id = $1").bind(session).execute(&mut *db).await?;
    Ok(sqlx::query_scalar("select queue from temporary_queues where session = $1").bind(session).fetch_all(db).await?)
}

pub async fn add_temporary_queue(db: &mut Connection, queue: &str, session: Uuid) -> Result<()> {
    let query = sqlx::query("insert into temporary_queues (queue, session) values ($1, $2)");
    query.bind(queue).bind(session).execute(db).await?;
    Ok(())
}

/// Those that exist. They cannot be dropped during this transaction.
pub async fn pin_temporary_queues(db: &mut Connection, queues: &[&str]) -> Result<Vec<String>> {
    let query =
        sqlx::query_scalar("select queue from temporary_queues where queue = any($1) order by queue for key share");
    Ok(query.bind(queues).fetch_all(db).await?)
}

/// Waits for senders that have them pinned.
pub async fn remove_temporary_queues(db: &mut Connection, queues: &[&str]) -> Result<()> {
    let query = sqlx::query(
        "delete from temporary_queues
         where queue = any(array(select queue from temporary_queues where queue = any($1) order by queue for update))",
    );
    query.bind(queues).execute(db).await?;
    Ok(())
}
