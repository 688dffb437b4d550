//! The requests of `invoke` activities, wherever they wait: found by their call's key, and withdrawn.
//!
//! A turn may not wait for these rows' locks, so a row that is locked is passed over and reported.

use baton_core::{QueueName, Result, Seq};
use baton_model::{InstanceId, MessageId, Timestamp};
use uuid::Uuid;

use crate::{Connection, column, time};

/// What became of one row that had a call's key.
pub enum Found {
    /// It waited in this queue, and is gone.
    Removed(QueueName),
    /// Another transaction is handling it.
    Locked,
    /// Only a turn that has these keys may remove it.
    Parked(Seq, Vec<Uuid>),
    /// An instance has taken it, and belongs to the call.
    Callee(InstanceId),
}

/// Removes the queued and internal messages that nobody has taken, and marks the messages that are leased.
///
/// It is one statement, so that a request which moves from one table to the next is seen in one of them.
pub async fn withdraw(db: &mut Connection, calls: &[MessageId]) -> Result<Vec<(MessageId, Found)>> {
    let query = sqlx::query_as(
        "with removed as (
             delete from messages where ctid = any(array(
                 select ctid from messages where call = any($1) and leased::integer = 0 for update skip locked))
             returning call, seq, queue
         ), marked as (
             update messages set withdrawn = true where ctid = any(array(
                 select ctid from messages where call = any($1) and leased::integer = 1 for update skip locked))
             returning call, seq
         ), unsent as (
             delete from mail where ctid = any(array(select ctid from mail where call = any($1) for update skip locked))
             returning call, seq
         ), locked as (
             (select call, seq from messages where call = any($1)
              except select call, seq from removed except table marked)
             union all (select call, seq from mail where call = any($1) except table unsent)
         )
         select call, queue, null::bigint, null::bytea, null::uuid from removed
         union all select call, null, null, null, null from locked
         union all select call, null, seq, keys, null from parked where call = any($1)
         union all select call, null, null, null, instance from callees where call = any($1)",
    );
    type Row = (Uuid, Option<String>, Option<Seq>, Option<Vec<u8>>, Option<Uuid>);
    let rows: Vec<Row> = query.bind(column(calls, |call| call.0)).fetch_all(db).await?;
    let found = rows.into_iter().map(|(call, queue, seq, keys, instance)| {
        let found = match (queue, seq.zip(keys), instance) {
            (Some(queue), ..) => Found::Removed(QueueName::from_stored(&queue)),
            (_, Some((seq, keys)), _) => {
                Found::Parked(seq, crate::parked::split_keys(&keys).into_iter().map(|key| key.0).collect())
            }
            (.., Some(instance)) => Found::Callee(InstanceId(instance)),
            (None, None, None) => Found::Locked,
        };
        (MessageId(call), found)
    });
    Ok(found.collect())
}

/// Where each call still has a request that has not expired: in which queue or, without one, at which process. With
/// neither, an instance is working on it or it is on its way to one. One that was marked as withdrawn is wanted again.
pub async fn outstanding(
    db: &mut Connection,
    calls: &[MessageId],
    now: Timestamp,
) -> Result<Vec<(Uuid, Option<String>, Option<String>)>> {
    let query = sqlx::query_as(
        "with wanted_again as (
             update messages set withdrawn = false
             where ctid = any(array(select ctid from messages where call = any($1) and withdrawn for update skip locked))
         )
         select call, queue, null from messages where call = any($1) and (leased or coalesce(expires_at > $2, true))
         union all select call, queue, process from parked where call = any($1)
         union all select call, null, null from mail where call = any($1)
         union all select call, null, null from callees where call = any($1)",
    );
    Ok(query.bind(column(calls, |call| call.0)).bind(time(now)).fetch_all(db).await?)
}

/// Those of the queue's messages, which are locked, that were marked as withdrawn.
pub async fn marked(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "select number from unnest($2::bigint[]) number
         where (select withdrawn from messages where queue = $1 and seq = number) order by number",
    );
    Ok(query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?)
}

/// Needs the instances' locks.
pub async fn change_callees(
    db: &mut Connection,
    added: &[(MessageId, InstanceId)],
    removed: &[(MessageId, InstanceId)],
) -> Result<()> {
    if !added.is_empty() || !removed.is_empty() {
        let query = sqlx::query(
            "with added as (insert into callees (call, instance) select unnest($1::uuid[]), unnest($2::uuid[]))
             delete from callees where ctid = any(array(
                 select (select ctid from callees where call = gone.call and instance = gone.instance)
                 from unnest($3::uuid[], $4::uuid[]) gone (call, instance)))",
        );
        let query = query.bind(column(added, |row| row.0.0)).bind(column(added, |row| row.1.0));
        query.bind(column(removed, |row| row.0.0)).bind(column(removed, |row| row.1.0)).execute(db).await?;
    }
    Ok(())
}
