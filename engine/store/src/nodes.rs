//! Nodes, their clients' sessions, and the temporary queues that belong to those.

use std::collections::HashSet;

use baton_core::{NodeInfo, Profile, Result};
use uuid::Uuid;

use crate::{Connection, Time, codec, column};

/// The other nodes.
#[derive(sqlx::FromRow)]
pub struct Peers {
    pub count: i64,
    /// A client of one of them is following changes.
    pub watched: bool,
}

/// Records that the node lives.
pub async fn heartbeat(db: &mut Connection, node: Uuid, watched: bool, routes: &[&str]) -> Result<Peers> {
    let query = sqlx::query_as(
        "with seen as (
             insert into nodes (id, seen_at, watched, routes) values ($1, now(), $2, $3)
             on conflict (id) do update set seen_at = now(), watched = $2, routes = $3
         ), marked as (
             insert into epoch default values on conflict do nothing
         )
         select count(*), coalesce(bool_or(watched), false) as watched from nodes where id <> $1",
    );
    Ok(query.bind(node).bind(watched).bind(routes).fetch_one(db).await?)
}

/// It tells this installation from any other.
pub async fn site(db: &mut Connection) -> Result<Uuid> {
    Ok(sqlx::query_scalar("select id from site").fetch_one(db).await?)
}

/// Of the callers of all nodes.
pub async fn routes(db: &mut Connection) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar("select unnest(routes) from nodes").fetch_all(db).await?)
}

pub async fn set_profile(db: &mut Connection, node: Uuid, profile: &Profile) -> Result<()> {
    let query = sqlx::query("update nodes set profile = $2 where id = $1");
    query.bind(node).bind(codec::encode(profile)).execute(db).await?;
    Ok(())
}

/// Oldest first.
pub async fn list(db: &mut Connection) -> Result<Vec<NodeInfo>> {
    let query = sqlx::query_as("select id, seen_at, profile from nodes where profile is not null order by id");
    let rows: Vec<(Uuid, Time, Vec<u8>)> = query.fetch_all(db).await?;
    let nodes = rows.into_iter().map(|(id, seen_at, profile)| {
        Ok(NodeInfo { id, seen_at: seen_at.into(), profile: codec::decode("node", &profile)? })
    });
    nodes.collect()
}

/// Only a node with a row is ever taken over. So one that has woken and taken on something new keeps it, and whatever
/// gives a node a session puts a missing row back.
pub async fn remove(db: &mut Connection, node: Uuid) -> Result<()> {
    let query = sqlx::query("delete from nodes where id = $1 and not exists (select from sessions where node = $1)");
    query.bind(node).execute(db).await?;
    Ok(())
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

/// It is safe to repeat.
pub async fn open_sessions(db: &mut Connection, sessions: &[Uuid], node: Uuid) -> Result<()> {
    let query = sqlx::query(
        "with listed as (
             insert into nodes (id, seen_at, watched, routes)
             select $2, now(), false, '{}' where not exists (select from nodes where id = $2) on conflict do nothing
         )
         insert into sessions (id, node) select unnest($1::uuid[]), $2 on conflict do nothing",
    );
    query.bind(sessions).bind(node).execute(db).await?;
    Ok(())
}

pub async fn sessions(db: &mut Connection, node: Uuid) -> Result<Vec<Uuid>> {
    Ok(sqlx::query_scalar("select array(select id from sessions where node = $1)").bind(node).fetch_one(db).await?)
}

/// Those that have not ended, and that nobody is ending. They cannot end during this transaction.
pub async fn pin_sessions(db: &mut Connection, sessions: &[Uuid]) -> Result<HashSet<Uuid>> {
    if sessions.is_empty() {
        return Ok(HashSet::new());
    }
    let query = sqlx::query_scalar("select id from sessions where id = any($1) for key share skip locked");
    Ok(query.bind(sessions).fetch_all(db).await?.into_iter().collect())
}

/// Waits for whoever has them pinned, so that later statements see all that they came to own. Gives their queues.
pub async fn close_sessions(db: &mut Connection, sessions: &[Uuid]) -> Result<Vec<String>> {
    sqlx::query("delete from sessions where id = any($1)").bind(sessions).execute(&mut *db).await?;
    let query = sqlx::query_scalar("select queue from temporary_queues where session = any($1)");
    Ok(query.bind(sessions).fetch_all(db).await?)
}

/// Each with its session.
pub async fn add_temporary_queues(db: &mut Connection, queues: &[(&str, Uuid)]) -> Result<()> {
    let query =
        sqlx::query("insert into temporary_queues (queue, session) select * from unnest($1::text[], $2::uuid[])");
    query.bind(column(queues, |queue| queue.0)).bind(column(queues, |queue| queue.1)).execute(db).await?;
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
