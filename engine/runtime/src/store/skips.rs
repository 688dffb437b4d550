//! What a consumer reads to learn which messages its selector can pass over for good. Nothing here takes a lock.

use super::Connection;
use crate::{Result, broker::QueueName};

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

/// Those of the messages that are still in the queue.
pub async fn remaining(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "select seq from unnest($2::bigint[]) number,
         lateral (select seq from messages where queue = $1 and seq = number limit 1) found",
    );
    Ok(query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?)
}
