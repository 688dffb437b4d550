//! Which connected consumer gets each group's messages. Reading and writing need the queue's lock.

use baton_core::{KeyId, QueueName, Result};
use uuid::Uuid;

use crate::{Connection, column};

pub struct Ownership {
    pub group: Uuid,
    pub consumer: Uuid,
    pub session: Uuid,
}

/// Each of the groups, with its consumer if it has one with that selector.
pub async fn read(
    db: &mut Connection,
    queue: &QueueName,
    selector: KeyId,
    groups: &[Uuid],
) -> Result<Vec<(Uuid, Option<Uuid>)>> {
    let query = sqlx::query_as(
        "select key, (select consumer from group_owners where queue = $1 and group_key = key and selector = $3)
         from unnest($2::uuid[]) key",
    );
    Ok(query.bind(queue.as_str()).bind(groups).bind(selector.0).fetch_all(db).await?)
}

/// The groups that have messages in flight, each with its own consumer if they are all leased to that.
pub async fn in_flight(db: &mut Connection, queue: &QueueName) -> Result<Vec<(Uuid, Option<Uuid>)>> {
    let query = sqlx::query_as(
        "select key, (select consumer from group_owners
                      where queue = $1 and group_key = key and holders = array[session])
         from (select group_key as key, array_agg(distinct holder) as holders from messages
               where queue = $1 and blocking and group_key is not null group by group_key) in_flight",
    );
    Ok(query.bind(queue.as_str()).fetch_all(db).await?)
}

/// No group may come twice, and the sessions are pinned. A group stays with its consumer for a day after its last message.
pub async fn write(db: &mut Connection, queue: &QueueName, selector: KeyId, rows: &[Ownership]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "insert into group_owners (queue, selector, expires_at, group_key, consumer, session)
         select $1, $2, date_trunc('hour', now()) + interval '25 hours', * from unnest($3::uuid[], $4::uuid[], $5::uuid[])
         on conflict (queue, group_key) do update
         set selector = $2, expires_at = excluded.expires_at, consumer = excluded.consumer, session = excluded.session
         where group_owners.expires_at < excluded.expires_at or group_owners.consumer <> excluded.consumer",
    );
    let query = query.bind(queue.as_str()).bind(selector.0).bind(column(rows, |row| row.group));
    query.bind(column(rows, |row| row.consumer)).bind(column(rows, |row| row.session)).execute(db).await?;
    Ok(())
}

pub async fn remove(db: &mut Connection, queue: &QueueName, groups: &[Uuid]) -> Result<()> {
    if !groups.is_empty() {
        let query = sqlx::query("delete from group_owners where queue = $1 and group_key = any($2)");
        query.bind(queue.as_str()).bind(groups).execute(db).await?;
    }
    Ok(())
}
