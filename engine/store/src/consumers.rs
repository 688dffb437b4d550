//! The connected consumers that other nodes must know of. A row goes with its session.
//!
//! Sessions are locked before the keys of shared subscriptions, and those before the topology.

use baton_core::{KeyId, QueueName, Result};
use uuid::Uuid;

use crate::{Connection, column, topology};

pub struct NewConsumer<'a> {
    pub id: Uuid,
    pub session: Uuid,
    pub queue: &'a QueueName,
    pub exclusive: bool,
    pub alone: bool,
    pub shared_as: Option<KeyId>,
}

#[derive(sqlx::FromRow)]
pub struct FormerConsumer {
    pub queue: String,
    pub exclusive: bool,
    pub shared_as: Option<Uuid>,
}

pub async fn add(db: &mut Connection, new: &NewConsumer<'_>) -> Result<()> {
    let query = sqlx::query(
        "insert into consumers (id, session, queue, exclusive, alone, shared_as) values ($1, $2, $3, $4, $5, $6)",
    );
    let query = query.bind(new.id).bind(new.session).bind(new.queue.as_str()).bind(new.exclusive).bind(new.alone);
    query.bind(new.shared_as.map(|key| key.0)).execute(&mut *db).await?;
    if new.exclusive { topology::advance(db, &[new.queue.as_str()]).await } else { Ok(()) }
}

/// `None` if the queue has no consumer, and otherwise whether that must be its only one.
pub async fn is_alone(db: &mut Connection, queue: &QueueName) -> Result<Option<bool>> {
    let query = sqlx::query_scalar("select alone from consumers where queue = $1 limit 1");
    Ok(query.bind(queue.as_str()).fetch_optional(db).await?)
}

/// The queue of a shared subscription that has a consumer. It needs the key's lock.
pub async fn shared_queue(db: &mut Connection, key: KeyId) -> Result<Option<QueueName>> {
    let query = sqlx::query_scalar("select queue from consumers where shared_as = $1 limit 1");
    Ok(query.bind(key.0).fetch_optional(db).await?.map(|name: String| QueueName::from_stored(&name)))
}

/// Removes these consumers, each given with its session, and their hold on groups.
pub async fn remove(db: &mut Connection, consumers: &[(Uuid, Uuid)]) -> Result<Vec<FormerConsumer>> {
    let query = sqlx::query_as(
        "with freed as (
             delete from group_owners where (session, consumer) in (select * from unnest($1::uuid[], $2::uuid[]))
             returning queue
         ), gone as (
             delete from consumers where id = any($2) returning queue, exclusive, shared_as
         )
         select * from gone union select queue, false, null from freed",
    );
    Ok(query.bind(column(consumers, |one| one.0)).bind(column(consumers, |one| one.1)).fetch_all(db).await?)
}

/// As [`remove`], for sessions that are about to be closed. It first waits for whoever has them pinned.
pub async fn remove_of(db: &mut Connection, sessions: &[Uuid]) -> Result<Vec<FormerConsumer>> {
    let lock = sqlx::query("select from sessions where id = any($1) order by id for update");
    lock.bind(sessions).execute(&mut *db).await?;
    let query = sqlx::query_as(
        "with freed as (
             delete from group_owners where session = any($1) returning queue
         ), gone as (
             delete from consumers where session = any($1) returning queue, exclusive, shared_as
         )
         select * from gone union select queue, false, null from freed",
    );
    Ok(query.bind(sessions).fetch_all(db).await?)
}

/// Has every node find out who is next, if any of them was exclusive.
pub async fn announce_leaving(db: &mut Connection, former: &[FormerConsumer]) -> Result<()> {
    let queues = Vec::from_iter(former.iter().filter(|one| one.exclusive).map(|one| one.queue.as_str()));
    if queues.is_empty() { Ok(()) } else { topology::advance(db, &queues).await }
}
