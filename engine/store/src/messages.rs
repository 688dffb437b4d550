//! The messages in queues. Whoever changes one holds its row's lock.
//!
//! An empty table is a queue's usual state, and a plan made on one must still hold with a backlog. So rows are looked
//! up one number at a time, never with `seq = any`, which would walk the whole queue; and a row's state is tested in
//! ways that no partial index can serve.

use baton_core::{Envelope, KeyId, NewMessage, Order, QueueName, QueuedMessage, Result};
use baton_model::{Timestamp, message::MAX_PRIORITY};
use sqlx::{
    Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::Query,
};
use uuid::Uuid;

use crate::{BATCH_BYTES, Connection, Time, batch::within_batch, codec, column, portions, time};

pub(crate) fn message_from(row: &PgRow) -> Result<QueuedMessage> {
    let mut envelope = codec::envelope(row.try_get("seq")?, row.try_get("head")?, row.try_get("body")?);
    envelope.message.delivery_count = row.try_get::<i32, _>("deliveries")? as u32;
    Ok(QueuedMessage {
        queue: QueueName::from_stored(row.try_get("queue")?),
        seq: row.try_get("seq")?,
        envelope,
        leased: row.try_get("leased")?,
        hidden_until: row.try_get::<Option<Time>, _>("hidden_until")?.map(Timestamp::from),
    })
}

/// A statement that ends by naming the messages of the queue `$1` that are numbered `$2`, and that are locked already.
macro_rules! on_locked {
    ($statement:literal) => {
        sqlx::query(concat!(
            $statement,
            " where ctid = any(array(
                  select (select ctid from messages where queue = $1 and seq = number) from unnest($2::bigint[]) number))"
        ))
    };
}

fn whole(rows: Vec<PgRow>) -> Result<Vec<QueuedMessage>> {
    rows.iter().map(message_from).collect()
}

/// A statement that adds the messages `$rows` in order, with `$values` in the further `$columns`. Their parameters start
/// at `$9`.
macro_rules! adding {
    ($rows:expr, $columns:literal, $values:literal) => {
        $crate::messages::bound(
            $rows,
            concat!(
                "insert into messages (queue, rank, group_key, hidden_until, expires_at, head, body, call",
                $columns,
                ") select unnest($1::text[]), unnest($2::smallint[]), unnest($3::uuid[]), unnest($4::timestamptz[]),
                          unnest($5::timestamptz[]), unnest($6::bytea[]), unnest($7::bytea[]), unnest($8::uuid[])",
                $values
            ),
        )
    };
}

pub(crate) use adding;

pub(crate) fn bound<'q>(rows: &'q [NewMessage], statement: &'static str) -> Query<'q, Postgres, PgArguments> {
    let fields = column(rows, |row| &row.envelope.message.fields);
    sqlx::query(statement)
        .bind(column(rows, |row| row.queue.as_str()))
        .bind(column(&fields, |fields| i16::from(MAX_PRIORITY.saturating_sub(fields.priority()))))
        .bind(column(&fields, |fields| fields.group.as_deref().map(|group| KeyId::group(group).0)))
        .bind(column(rows, |row| row.hidden_until.map(time)))
        .bind(column(rows, |row| row.envelope.message.expires_at.map(time)))
        .bind(column(rows, |row| codec::head(&row.envelope)))
        .bind(column(rows, |row| codec::body(&row.envelope)))
        .bind(column(rows, |row| row.envelope.message.call_key().map(|key| key.0)))
}

/// Adds them in order.
pub async fn add(db: &mut Connection, rows: &[NewMessage]) -> Result<()> {
    for rows in portions(rows, |row| row.envelope.size()) {
        adding!(rows, "", "").execute(&mut *db).await?;
    }
    Ok(())
}

/// Locks the first ready messages that processes have not declined, and that no message in flight holds back. It needs
/// the queue's lock.
///
/// It stops at one that another transaction has locked, and says whether it did. That one may well stay in the queue,
/// as when it is being moved to the front, and a later message with its key must not overtake it.
pub async fn lock_for_processes(
    db: &mut Connection,
    queue: &QueueName,
    order: Order,
    limit: usize,
) -> Result<(Vec<QueuedMessage>, bool)> {
    let query = sqlx::query(within_batch!(
        "coalesce(octet_length(body) + octet_length(head), 0)",
        "place, number",
        "select front.*, ready.*
         from (select rank as place, seq as number from messages
               where queue = $1 and not declined and hidden_until is null
                 and not ($3 and exists (select from messages where queue = $1 and blocking))
                 and (group_key is null or not $4 or group_key <> all(array(
                         select group_key from messages where queue = $1 and blocking and group_key is not null)))
               order by rank, seq limit $2) front
         left join lateral (select * from messages where queue = $1 and seq = number and num_nulls(hidden_until) = 1
                            for update skip locked) ready on true"
    ));
    let query = query.bind(queue.as_str()).bind(limit as i64);
    let mut rows = query.bind(order == Order::Serial).bind(order == Order::Grouped).fetch_all(db).await?;
    let locked_by_another = rows.iter().position(|row| matches!(row.try_get::<Option<i64>, _>("seq"), Ok(None)));
    rows.truncate(locked_by_another.unwrap_or(rows.len()));
    Ok((whole(rows)?, locked_by_another.is_some()))
}

pub async fn decline(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<()> {
    if !seqs.is_empty() {
        let query = on_locked!("update messages set declined = true");
        query.bind(queue.as_str()).bind(seqs).execute(db).await?;
    }
    Ok(())
}

/// Lets processes look again at what they declined. A leased message is left alone, so that its consumer need not wait
/// to settle it: [`requeue`] does the same for it.
pub async fn reconsider(db: &mut Connection, queues: &[&str]) -> Result<()> {
    let query =
        sqlx::query("update messages set declined = false where queue = any($1) and declined and leased::integer = 0");
    query.bind(queues).execute(db).await?;
    Ok(())
}

/// A place in the order of delivery: rank, then number.
pub type Position = (i16, i64);
pub const START: Position = (-1, 0);

#[derive(Clone)]
pub struct Candidate {
    pub position: Position,
    pub group: Option<Uuid>,
    /// Present as far as the scan asked for it.
    pub envelope: Option<Envelope>,
    /// Of as much of it.
    bytes: usize,
}

pub struct Scan<'a> {
    pub queue: &'a QueueName,
    pub after: Position,
    pub except_groups: &'a [Uuid],
    pub with_heads: bool,
    pub with_bodies: bool,
    pub limit: usize,
}

/// The next ready messages that have not expired, without locking them. With heads or bodies, a page may be cut short.
pub async fn scan(db: &mut Connection, scan: &Scan<'_>, now: Timestamp) -> Result<Vec<Candidate>> {
    let query = sqlx::query_as(within_batch!(
        "(octet_length(body) + coalesce(octet_length(head), 0))",
        "rank, seq",
        "select rank, seq, group_key, deliveries, case when $5 then head end as head,
                case when $6 then body else '' end as body
         from unnest(array[false, true]) side,
              lateral (select * from messages
                       where queue = $1 and declined = side and (rank, seq) > ($2, $3) and hidden_until is null
                         and coalesce(group_key <> all($4), true) and coalesce(expires_at > $8, true)
                       order by rank, seq limit $7) ready
         order by rank, seq limit $7"
    ));
    let query = query.bind(scan.queue.as_str()).bind(scan.after.0).bind(scan.after.1).bind(scan.except_groups);
    let query = query.bind(scan.with_heads).bind(scan.with_bodies).bind(scan.limit as i64).bind(time(now));
    type Found = (i16, i64, Option<Uuid>, i32, Option<Vec<u8>>, Vec<u8>);
    let rows: Vec<Found> = query.fetch_all(db).await?;
    let candidates = rows.into_iter().map(|(rank, seq, group, deliveries, head, body)| {
        let bytes = body.len() + head.as_ref().map_or(0, Vec::len);
        let mut envelope = head.map(|head| codec::envelope(seq, &head, body));
        if let Some(envelope) = &mut envelope {
            envelope.message.delivery_count = deliveries as u32 + 1;
        }
        Candidate { position: (rank, seq), group, envelope, bytes }
    });
    Ok(candidates.collect())
}

/// Whether a page of [`scan`] may have ended for its bytes.
pub fn may_be_cut(page: &[Candidate]) -> bool {
    page.iter().map(|candidate| candidate.bytes).sum::<usize>() >= BATCH_BYTES as usize
}

/// The first ready message of each group, for up to `limit` groups. It locks nothing.
pub async fn group_heads(
    db: &mut Connection,
    queue: &QueueName,
    limit: usize,
    now: Timestamp,
) -> Result<Vec<Candidate>> {
    let query = sqlx::query_as(
        "with recursive heads (rank, seq, group_key) as (
             (select rank, seq, group_key from messages
              where queue = $1 and group_key is not null and hidden_until is null and coalesce(expires_at > $3, true)
              order by group_key, rank, seq limit 1)
             union all
             select next.* from heads, lateral (
                 select rank, seq, group_key from messages
                 where queue = $1 and group_key > heads.group_key and hidden_until is null
                   and coalesce(expires_at > $3, true)
                 order by group_key, rank, seq limit 1) next
         )
         select * from heads limit $2",
    );
    let rows: Vec<(i16, i64, Option<Uuid>)> =
        query.bind(queue.as_str()).bind(limit as i64).bind(time(now)).fetch_all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(rank, seq, group)| Candidate { position: (rank, seq), group, envelope: None, bytes: 0 })
        .collect())
}

/// The groups that must wait for a message in flight. `None` stands for messages without a group.
pub async fn blocked_groups(db: &mut Connection, queue: &QueueName) -> Result<Vec<Option<Uuid>>> {
    let query = sqlx::query_scalar("select distinct group_key from messages where queue = $1 and blocking");
    Ok(query.bind(queue.as_str()).fetch_all(db).await?)
}

/// Has the messages that are leased, or await redelivery, hold back others as `order` demands.
pub async fn impose_order(db: &mut Connection, queue: &QueueName, order: Order) -> Result<()> {
    let query = sqlx::query(
        "update messages set blocking = true
         where ctid = any(array(
             select ctid from messages
             where queue = $1 and deliveries > 0 and num_nulls(hidden_until) = 0 and ($2 or ($3 and group_key is not null))
             for update skip locked))",
    );
    query.bind(queue.as_str()).bind(order == Order::Serial).bind(order == Order::Grouped).execute(db).await?;
    Ok(())
}

/// Locks those that are still ready and that nobody else has locked.
pub async fn lock_ready(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<QueuedMessage>> {
    if seqs.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "rank, seq",
        "select ready.* from unnest($2::bigint[]) number,
         lateral (select * from messages where queue = $1 and seq = number and num_nulls(hidden_until) = 1
                  for update skip locked) ready"
    ));
    whole(query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?)
}

/// Waits for the rows' locks, and gives the number and delivery count of those that are leased, and whether each
/// holds back others.
pub async fn lock_leased(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<(i64, i32, bool)>> {
    let query = sqlx::query_as(
        "select open.* from (select number from unnest($2::bigint[]) number order by number) wanted,
         lateral (select seq, deliveries, blocking from messages where queue = $1 and seq = number and leased
                  for update) open",
    );
    Ok(query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?)
}

/// Ends the leases. The messages are ready at once, or hidden until the given time. Unless the delivery
/// `counts`, it is forgotten.
pub async fn requeue(
    db: &mut Connection,
    queue: &QueueName,
    seqs: &[i64],
    until: Option<Timestamp>,
    counts: bool,
) -> Result<()> {
    let query = on_locked!(
        "update messages set leased = false, holder = null, hidden_until = $3, blocking = blocking and $3 is not null,
                             declined = false, deliveries = deliveries - (not $4)::integer"
    );
    query.bind(queue.as_str()).bind(seqs).bind(until.map(time)).bind(counts).execute(db).await?;
    Ok(())
}

pub async fn remove(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<()> {
    let (Some(first), Some(last)) = (seqs.iter().min(), seqs.iter().max()) else { return Ok(()) };
    // A few that lie close together are found by one walk along the index, for less than it takes to look up each.
    let query = if seqs.len() <= 256 && last - first < 4 * seqs.len() as i64 {
        let query = sqlx::query(
            "delete from messages where queue = $1 and seq between $3 and $4 and array_position($2::bigint[], seq) > 0",
        );
        query.bind(queue.as_str()).bind(seqs).bind(first).bind(last)
    } else {
        on_locked!("delete from messages").bind(queue.as_str()).bind(seqs)
    };
    query.execute(db).await?;
    Ok(())
}

/// The first of the messages, as many as make a batch.
pub async fn read(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<QueuedMessage>> {
    let query = sqlx::query(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq",
        "select one.* from unnest($2::bigint[]) number,
         lateral (select * from messages where queue = $1 and seq = number limit 1) one"
    ));
    whole(query.bind(queue.as_str()).bind(seqs).fetch_all(db).await?)
}

/// Like [`read`], for messages of several queues, and newest first.
pub async fn read_across(db: &mut Connection, places: &[(String, i64)]) -> Result<Vec<QueuedMessage>> {
    let query = sqlx::query(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq desc",
        "select one.* from unnest($1::text[], $2::bigint[]) wanted (name, number),
         lateral (select * from messages where queue = name and seq = number limit 1) one"
    ));
    let query = query.bind(column(places, |place| place.0.as_str())).bind(column(places, |place| place.1));
    whole(query.fetch_all(db).await?)
}

/// The next messages in the order of arrival, whatever their state. Only an empty page is the last.
pub async fn page(db: &mut Connection, queue: &QueueName, after: i64, limit: usize) -> Result<Vec<QueuedMessage>> {
    let query = sqlx::query(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq",
        "select * from messages where queue = $1 and seq > $2 order by seq limit $3"
    ));
    whole(query.bind(queue.as_str()).bind(after).bind(limit as i64).fetch_all(db).await?)
}

/// The sizes of the messages that [`page`] would come to.
pub async fn sizes(db: &mut Connection, queue: &QueueName, after: i64, limit: usize) -> Result<Vec<i32>> {
    let query = sqlx::query_scalar(
        "select octet_length(body) + octet_length(head) from messages where queue = $1 and seq > $2 order by seq limit $3",
    );
    Ok(query.bind(queue.as_str()).bind(after).bind(limit as i64).fetch_all(db).await?)
}

/// The newest messages of several queues together. Only an empty page is the last.
pub async fn newest(db: &mut Connection, queues: &[&str], before: i64, limit: usize) -> Result<Vec<QueuedMessage>> {
    let query = sqlx::query(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq desc",
        "select latest.* from unnest($1::text[]) name,
         lateral (select * from messages where queue = name and seq < $2 order by seq desc limit $3) latest
         order by seq desc limit $3"
    ));
    whole(query.bind(queues).bind(before).bind(limit as i64).fetch_all(db).await?)
}

pub async fn last(db: &mut Connection, queue: &QueueName) -> Result<i64> {
    let query = sqlx::query_scalar("select coalesce(max(seq), 0) from messages where queue = $1");
    Ok(query.bind(queue.as_str()).fetch_one(db).await?)
}

/// Removes those that are not leased, and says which they were.
pub async fn remove_waiting(db: &mut Connection, queue: &QueueName, seqs: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "select seq from unnest($2::bigint[]) number,
         lateral (select seq from messages where queue = $1 and seq = number and leased::integer = 0 for update) waiting",
    );
    let waiting: Vec<i64> = query.bind(queue.as_str()).bind(seqs).fetch_all(&mut *db).await?;
    remove(db, queue, &waiting).await.map(|()| waiting)
}

/// Locks the next messages that are not leased, and says which they are, in order.
pub async fn lock_next_waiting(db: &mut Connection, queue: &QueueName, after: i64, limit: usize) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "select seq from messages where queue = $1 and seq > $2 and leased::integer = 0 order by seq limit $3 for update",
    );
    Ok(query.bind(queue.as_str()).bind(after).bind(limit as i64).fetch_all(db).await?)
}

/// Empties the queues, and says how many messages were waiting and how many leased.
pub async fn remove_all(db: &mut Connection, queues: &[&str]) -> Result<(usize, usize)> {
    let query = sqlx::query_as(
        "with removed as (delete from messages where queue = any($1) returning leased)
         select count(*) filter (where not leased), count(*) filter (where leased) from removed",
    );
    let (waiting, leased): (i64, i64) = query.bind(queues).fetch_one(db).await?;
    Ok((waiting as usize, leased as usize))
}

/// A leased message: its queue, number and delivery count.
pub type LeaseRow = (String, i64, i32);

/// The leases that last as long as these sessions, each with its session.
pub async fn held_by(db: &mut Connection, sessions: &[Uuid]) -> Result<Vec<(Uuid, LeaseRow)>> {
    let query = sqlx::query_as(
        "select session, held.* from unnest($2::uuid[]) session,
         lateral (select queue, seq, deliveries from messages where hidden_until = $1 and holder = session offset 0) held",
    );
    let rows: Vec<(Uuid, String, i64, i32)> = query.bind(time(Timestamp::MAX)).bind(sessions).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(session, queue, seq, deliveries)| (session, (queue, seq, deliveries))).collect())
}

/// The leases among the first `limit` messages whose hiding has ended. To pass over the others would cost each batch
/// as much as there are delays that have passed.
pub async fn lapsed(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<LeaseRow>> {
    let query = sqlx::query_as(
        "select queue, seq, deliveries
         from (select queue, seq, deliveries, leased from messages where hidden_until <= $1
               order by hidden_until limit $2 for update skip locked) due
         where leased",
    );
    Ok(query.bind(time(now)).bind(limit as i64).fetch_all(db).await?)
}

/// Makes ready the delayed messages among the first `limit` whose hiding has ended, and names each one's queue.
pub async fn reveal(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "update messages set hidden_until = null, blocking = false
         where ctid = any(array(select ctid from messages where hidden_until <= $1
                                order by hidden_until limit $2 for update skip locked))
           and leased::integer = 0
         returning queue",
    );
    Ok(query.bind(time(now)).bind(limit as i64).fetch_all(db).await?)
}

/// Locks messages that have expired. A leased one is left to its consumer.
pub async fn lock_expired(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<QueuedMessage>> {
    let query = sqlx::query(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq",
        "select * from messages where expires_at <= $1 and not leased
         order by expires_at limit $2 for update skip locked"
    ));
    whole(query.bind(time(now)).bind(limit as i64).fetch_all(db).await?)
}
