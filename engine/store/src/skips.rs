//! What a consumer reads to learn which messages its selector can pass over for good. Nothing here takes a lock.

use baton_core::{Envelope, QueueName, Result};

use crate::{Connection, codec};

/// The transactions that may be adding messages now. One takes this lock before it draws a number, and keeps it until
/// its rows are visible.
pub async fn writers(db: &mut Connection) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "select virtualtransaction from pg_locks
         where relation = 'messages'::regclass and mode = 'RowExclusiveLock' and pid is distinct from pg_backend_pid()
           and database = (select oid from pg_database where datname = current_database())",
    );
    Ok(query.fetch_all(db).await?)
}

/// The next messages in the order of arrival, whatever their state. Only an empty page is the last.
pub async fn page(
    db: &mut Connection,
    queue: &QueueName,
    after: i64,
    limit: usize,
    with_bodies: bool,
) -> Result<Vec<(i64, Envelope)>> {
    if with_bodies {
        let page = crate::messages::page(db, queue, after, limit).await?;
        return Ok(page.into_iter().map(|one| (one.seq, one.envelope)).collect());
    }
    let query = sqlx::query_as("select seq, head from messages where queue = $1 and seq > $2 order by seq limit $3");
    let rows: Vec<(i64, Vec<u8>)> = query.bind(queue.as_str()).bind(after).bind(limit as i64).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(seq, head)| (seq, codec::envelope(seq, &head, Vec::new()))).collect())
}

/// Those of the messages that are still in the queue.
pub async fn remaining(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "select seq from unnest($2::bigint[]) number,
         lateral (select seq from messages where queue = $1 and seq = number limit 1) found",
    );
    Ok(query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?)
}
