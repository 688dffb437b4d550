//! Giving messages to consumers, and taking their acknowledgements. Each statement serves any number of queues.
//!
//! Rows are looked up as in [`crate::messages`], and for the same reason.

use baton_core::{NewMessage, Order, QueueName, Receipt, Received, Result, Settlement};
use baton_model::{Timestamp, Value};
use sqlx::{Row, postgres::PgRow};
use uuid::Uuid;

use crate::{BATCH_BYTES, Connection, batch::within_batch, codec, column, messages::adding, portions, time};

/// The most messages that [`lock_first`] locks.
const MOST_AT_ONCE: usize = 2048;

/// The columns of a message that is about to be delivered. A long body is left for [`read_bodies`].
macro_rules! delivered {
    () => {
        "declined, rank, seq, deliveries, head, octet_length(body) as size,
         case when octet_length(body) > 65536 then '' else body end as body"
    };
}

fn next_delivery(row: &PgRow) -> Result<Received> {
    let receipt = Receipt { seq: row.try_get("seq")?, delivery: row.try_get::<i32, _>("deliveries")? as u32 + 1 };
    let (size, body): (i32, Vec<u8>) = (row.try_get("size")?, row.try_get("body")?);
    let unread = size as usize - body.len();
    let head: &[u8] = row.try_get("head")?;
    let mut envelope = codec::envelope(receipt.seq, head, body);
    envelope.message.delivery_count = receipt.delivery;
    Ok(Received { envelope, receipt, unread, head_size: head.len() })
}

pub struct Wanted<'a> {
    pub queue: &'a QueueName,
    pub most: usize,
    pub order: Order,
}

pub struct Firsts {
    /// For each queue, in the order of delivery. `None` if it is grouped and a ready message has a group, since that may
    /// be locked only under the queue's lock.
    pub messages: Vec<Option<Vec<Received>>>,
    /// How many of the queues had their whole share. The batch was full before the others had.
    pub served: usize,
}

/// Locks the first ready messages of each queue. They must be queues that no process takes from.
pub async fn lock_first(db: &mut Connection, wanted: &[Wanted<'_>], now: Timestamp) -> Result<Firsts> {
    let query = sqlx::query(within_batch!(
        "coalesce(size + octet_length(head), 0)",
        "place, declined, rank, seq",
        concat!(
            "select place, has_groups, first.*
         from unnest($1::text[], $2::bigint[], $3::boolean[]) with ordinality wanted (name, most, grouped, place),
         lateral (select grouped and (select true from messages
                                      where queue = name and group_key is not null and hidden_until is null
                                      order by group_key, rank, seq limit 1) is not null as has_groups offset 0) checked
         left join lateral (select ",
            delivered!(),
            " from messages
                            where queue = name and hidden_until is null and coalesce(expires_at > $4, true)
                            order by declined, rank, seq
                            limit case when has_groups then 0 else most end for update skip locked) first on true
         where has_groups or seq is not null
         limit $5"
        )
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
            let message = next_delivery(row)?;
            bytes += message.size();
            messages[last].get_or_insert_default().push(message);
        }
    }
    let is_full = rows.len() == MOST_AT_ONCE || bytes >= BATCH_BYTES as usize;
    Ok(Firsts { messages, served: if is_full { last } else { wanted.len() } })
}

/// Locks those that are still ready and that nobody else has locked.
pub async fn lock_chosen(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<Received>> {
    if seqs.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query(within_batch!(
        "(size + octet_length(head))",
        "rank, seq",
        concat!(
            "select ready.* from unnest($2::bigint[]) number, lateral (select ",
            delivered!(),
            " from messages where queue = $1 and seq = number and num_nulls(hidden_until) = 1
              for update skip locked) ready"
        )
    ));
    query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?.iter().map(next_delivery).collect()
}

/// Gives the messages their unread bodies. One that has left the queue stays unread.
pub async fn read_bodies(db: &mut Connection, queue: &QueueName, messages: &mut [Received]) -> Result<()> {
    let unread = Vec::from_iter(messages.iter_mut().filter(|message| message.unread > 0));
    if unread.is_empty() {
        return Ok(());
    }
    let query = sqlx::query_scalar(
        "select (select body from messages where queue = $1 and seq = number)
         from unnest($2::bigint[]) with ordinality given (number, place) order by place",
    );
    let seqs = Vec::from_iter(unread.iter().map(|message| message.receipt.seq));
    let bodies: Vec<Option<Vec<u8>>> = query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?;
    for (message, bytes) in unread.into_iter().zip(bodies).filter_map(|(message, bytes)| Some((message, bytes?))) {
        let body = &mut message.envelope.message.body;
        (*body, message.unread) = (Value::from_stored(body.stored().0, bytes.into()), 0);
    }
    Ok(())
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
