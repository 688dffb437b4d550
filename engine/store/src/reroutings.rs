//! How far the routing of parked messages by a new catalog has got. It all needs the exclusive deployment lock.

use baton_core::{Result, Seq};

use crate::Connection;

/// Of the messages that were sent to one of the processes or came from one of the queues.
#[derive(Default, sqlx::FromRow)]
pub struct Rerouting {
    pub processes: Vec<String>,
    pub queues: Vec<String>,
    pub has_keys: bool,
    pub after: Seq,
}

pub async fn add(db: &mut Connection, rerouting: &Rerouting) -> Result<()> {
    let query = sqlx::query("insert into reroutings (processes, queues, has_keys, after) values ($1, $2, $3, $4)");
    let query = query.bind(&rerouting.processes).bind(&rerouting.queues).bind(rerouting.has_keys);
    query.bind(rerouting.after).execute(db).await?;
    Ok(())
}

/// Removes the one that has waited longest for its next batch.
pub async fn take_next(db: &mut Connection) -> Result<Option<Rerouting>> {
    let query = sqlx::query_as("delete from reroutings where id = (select min(id) from reroutings) returning *");
    Ok(query.fetch_optional(db).await?)
}

/// Removes those that have any of its processes or queues.
pub async fn take_overlapping(db: &mut Connection, rerouting: &Rerouting) -> Result<Vec<Rerouting>> {
    let query = sqlx::query_as("delete from reroutings where processes && $1 or queues && $2 returning *");
    Ok(query.bind(&rerouting.processes).bind(&rerouting.queues).fetch_all(db).await?)
}
