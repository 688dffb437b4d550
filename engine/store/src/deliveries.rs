//! Giving messages to consumers, and taking their acknowledgements. Each statement serves any number of queues.
//!
//! Rows are looked up as in [`crate::messages`], and for the same reason.

use baton_core::{NewMessage, Order, QueueName, QueuedMessage, Result, Settlement};
use baton_model::Timestamp;
use sqlx::Row;
use uuid::Uuid;

use crate::{
    BATCH_BYTES, Connection,
    batch::within_batch,
    column,
    messages::{adding, message_from},
    portions, time,
};

/// The most messages that [`lock_first`] locks.
const MOST_AT_ONCE: usize = 2048;

pub struct Wanted<'a> {
    pub queue: &'a QueueName,
    pub most: usize,
    pub order: Order,
}

pub struct Firsts {
    /// For each queue, in the order of delivery. `None` if it is grouped and a ready message has a group, since that may
    /// be locked only under the queue's lock.
    pub messages: Vec<Option<Vec<QueuedMessage>>>,
    /// How many of the queues had their whole share. The batch was full before the others had.
    pub served: usize,
}

/// Locks the first ready messages of each queue. They must be queues that no process takes from.
pub async fn lock_first(db: &mut Connection, wanted: &[Wanted<'_>], now: Timestamp) -> Result<Firsts> {
    let query = sqlx::query(within_batch!(
        "coalesce(octet_length(body), 0)",
        "place, declined, rank, seq",
        "select place, has_groups, first.*
         from unnest($1::text[], $2::bigint[], $3::boolean[]) with ordinality wanted (name, most, grouped, place),
         lateral (select grouped and (select true from messages
                                      where queue = name and group_key is not null and hidden_until is null
                                      order by group_key, rank, seq limit 1) is not null as has_groups offset 0) checked
         left join lateral (select queue, declined, rank, seq, deliveries, leased, hidden_until, head, body from messages
                            where queue = name and hidden_until is null and coalesce(expires_at > $4, true)
                            order by declined, rank, seq
                            limit case when has_groups then 0 else most end for update skip locked) first on true
         where has_groups or seq is not null
         limit $5"
    ));
    let query = query
        .bind(column(wanted, |one| one.queue.as_str()))
        .bind(column(wanted, |one| one.most as i64))
        .bind(column(wanted, |one| one.order == Order::Grouped));
    let rows = query.bind(time(now)).bind(MOST_AT_ONCE as i64).fetch_all(db).await?;
    let (mut messages, mut last, mut bytes) = (vec![Some(Vec::new()); wanted.len()], 0, 0);
    for row in &rows {
        last = row.try_get::<i64, _>("place")? as usize - 1;
        if row.try_get::<bool, _>("has_groups")? {
            messages[last] = None;
        } else {
            bytes += row.try_get::<&[u8], _>("body")?.len();
            messages[last].get_or_insert_default().push(message_from(row)?);
        }
    }
    let is_full = rows.len() == MOST_AT_ONCE || bytes >= BATCH_BYTES as usize;
    Ok(Firsts { messages, served: if is_full { last } else { wanted.len() } })
}

pub struct Lease<'a> {
    pub queue: &'a QueueName,
    pub seq: i64,
    /// The session that gets the message, if it goes to one.
    pub holder: Option<Uuid>,
    pub order: Order,
}

/// The messages are locked already.
pub async fn lease(db: &mut Connection, leases: &[Lease<'_>], until: Timestamp) -> Result<()> {
    if leases.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "with leases as materialized (
             select (select ctid from messages where queue = name and seq = number) as place, session, serial, grouped
             from unnest($1::text[], $2::bigint[], $3::uuid[], $4::boolean[], $5::boolean[])
                  given (name, number, session, serial, grouped)
         )
         update messages set leased = true, deliveries = deliveries + 1, hidden_until = $6, holder = session,
                             blocking = serial or (grouped and group_key is not null)
         from leases where messages.ctid = place",
    );
    let query = query
        .bind(column(leases, |lease| lease.queue.as_str()))
        .bind(column(leases, |lease| lease.seq))
        .bind(column(leases, |lease| lease.holder))
        .bind(column(leases, |lease| lease.order == Order::Serial))
        .bind(column(leases, |lease| lease.order == Order::Grouped));
    query.bind(time(until)).execute(db).await?;
    Ok(())
}

/// Adds messages that are on their first delivery, each to one of the `holders` and until its `hidden_until`. They hold
/// back no others. Gives their numbers.
pub async fn add_leased(db: &mut Connection, rows: &[NewMessage], holders: &[Uuid]) -> Result<Vec<i64>> {
    let mut numbers = Vec::with_capacity(rows.len());
    for rows in portions(rows, |row| row.envelope.size()) {
        let query = adding!(rows, ", leased, deliveries, holder", ", true, 1, unnest($9::uuid[]) returning seq");
        for row in query.bind(&holders[numbers.len()..][..rows.len()]).fetch_all(&mut *db).await? {
            numbers.push(row.try_get(0)?);
        }
    }
    // They were drawn in the order of the rows, whatever that of the answer.
    numbers.sort_unstable();
    Ok(numbers)
}

/// Removes the messages whose delivery is still open, and gives the queue, number and delivery count of each, and
/// whether it held back others.
///
/// It waits for their locks in the order given. A row that changes meanwhile is locked, but stays.
pub async fn acknowledge(db: &mut Connection, settlements: &[&Settlement]) -> Result<Vec<(String, i64, i32, bool)>> {
    let query = sqlx::query_as(
        "delete from messages where ctid = any(array(
             select open.ctid from unnest($1::text[], $2::bigint[], $3::bigint[]) given (name, number, delivery),
             lateral (select ctid from messages
                      where queue = name and seq = number and leased and deliveries = delivery for update) open))
         returning queue, seq, deliveries, blocking",
    );
    let query = query
        .bind(column(settlements, |one| one.queue.as_str()))
        .bind(column(settlements, |one| one.receipt.seq))
        .bind(column(settlements, |one| i64::from(one.receipt.delivery)));
    Ok(query.fetch_all(db).await?)
}

/// Those of the queues that have a ready message, and perhaps others that do.
///
/// It costs a look at each of them or at each queue with messages, whichever are fewer.
pub async fn with_ready(db: &mut Connection, queues: &[&str]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "with recursive ready (name) as (
             (select queue from messages where hidden_until is null order by queue, declined, rank, seq limit 1)
             union all
             select next.* from ready, lateral (select queue from messages where queue > name and hidden_until is null
                                                order by queue, declined, rank, seq limit 1) next
         )
         select name from ready limit $1",
    );
    let all: Vec<String> = query.bind(queues.len() as i64 + 1).fetch_all(&mut *db).await?;
    if all.len() <= queues.len() {
        return Ok(all);
    }
    let query = sqlx::query_scalar(
        "select name from unnest($1::text[]) name
         where (select true from messages where queue = name and hidden_until is null
                order by declined, rank, seq limit 1)",
    );
    Ok(query.bind(queues).fetch_all(db).await?)
}
