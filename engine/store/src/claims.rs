//! How nodes share timers, busy instances and internal messages.
//!
//! A turn goes through a lane's work in order, and tries a lock for each piece: for its instance, or for its partition. It
//! passes over what another turn has claimed. Nobody waits for a claim, and it guards no row. The lane's own lock is shared,
//! so whoever takes that for itself stops the lane on all nodes.

use baton_core::{Lane, Result};
use baton_model::{InstanceId, Span, Timestamp};
use uuid::Uuid;

use crate::{BATCH_BYTES, Connection, Time, time};

/// A turn looks no further than this for work that is not claimed.
const REACH: i64 = 2048;

/// What an internal message is claimed by.
macro_rules! partition {
    () => {
        "coalesce(partition, recipient, '00000000-0000-0000-0000-000000000000')"
    };
}

pub(crate) use partition;

pub struct Claimed<T> {
    pub work: T,
    /// When more is due, unless the limit was reached. If that has passed, others have it.
    pub next: Option<Timestamp>,
}

/// Instances with a timer that is due or, in the lane of busy ones, with work left. Longest waiting first, and as
/// many as make a batch by the size of their rows.
pub async fn instances(
    db: &mut Connection,
    lane: &Lane,
    now: Timestamp,
    limit: usize,
) -> Result<Claimed<Vec<InstanceId>>> {
    let query = sqlx::query_as(
        "with claimed as materialized (
             select * from (select id, octet_length(state) as size from instances where busy = $1 and wake_at <= $2
                            order by wake_at limit $4) due
             where (select pg_try_advisory_xact_lock_shared($5)) and pg_try_advisory_xact_lock(1111577679, uuid_hash(id))
             limit $3
         )
         select array(select id from claimed), array(select size from claimed),
                (select wake_at from instances
                 where busy = $1 and wake_at is not null and (select count(*) from claimed) < $3
                 order by wake_at offset (select count(*) from claimed) limit 1)",
    );
    let query = query.bind(*lane == Lane::Busy).bind(time(now)).bind(limit as i64).bind(REACH);
    let (ids, sizes, next): (Vec<Uuid>, Vec<i32>, Option<Time>) =
        query.bind(lane.lock().lock_number()).fetch_one(db).await?;
    let (mut work, mut bytes) = (Vec::new(), 0);
    for (id, size) in ids.into_iter().zip(sizes) {
        if bytes >= BATCH_BYTES {
            return Ok(Claimed { work, next: Some(now.plus(Span::from_millis(1))) });
        }
        bytes += i64::from(size);
        work.push(InstanceId(id));
    }
    Ok(Claimed { work, next: next.map(Timestamp::from) })
}

pub struct Partitions {
    /// One for each message that was found, so some may be there twice.
    pub(crate) ids: Vec<Uuid>,
    /// The number of the last that was found and has no delay.
    pub(crate) through: i64,
}

impl Partitions {
    pub fn messages_found(&self) -> usize {
        self.ids.len()
    }

    /// So that messages are taken from them beyond those that were found.
    pub fn unbounded(self) -> Self {
        Self { through: i64::MAX, ..self }
    }
}

/// The partitions of the oldest internal messages that are due. Those must be read by a later statement: this one may
/// have passed over a message whose partition it then got.
pub async fn partitions(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Claimed<Partitions>> {
    let query = sqlx::query_as(concat!(
        "with lane as materialized (select pg_try_advisory_xact_lock_shared($4) as is_open),
         prompt as materialized (
             select * from (select seq, ",
        partition!(),
        " as id from mail where due_at is null order by seq limit $3) due
             where (table lane) and pg_try_advisory_xact_lock(1111577680, uuid_hash(id)) limit $2
         ), delayed as materialized (
             select * from (select ",
        partition!(),
        " as id from mail where due_at <= $1 order by due_at, seq limit $3) due
             where (table lane) and pg_try_advisory_xact_lock(1111577680, uuid_hash(id)) limit $2
         )
         select array(select id from prompt union all select id from delayed), (select coalesce(max(seq), 0) from prompt),
                least((select $1 from mail where due_at is null order by seq offset (select count(*) from prompt) limit 1),
                      (select due_at from mail where due_at is not null
                       order by due_at, seq offset (select count(*) from delayed) limit 1))"
    ));
    let query = query.bind(time(now)).bind(limit as i64).bind(REACH).bind(Lane::Internal.lock().lock_number());
    let (ids, through, next): (_, _, Option<Time>) = query.fetch_one(db).await?;
    Ok(Claimed { work: Partitions { ids, through }, next: next.map(Timestamp::from) })
}
