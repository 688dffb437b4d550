//! How old the input is that no turn has routed yet. Nothing here waits for a lock.
//!
//! A turn that is routing a message has not yet committed its removal, so the message still counts.

use baton_core::{Backlog, Result};
use baton_model::Timestamp;

use crate::{Connection, Time, codec, column, time};

/// The rank of a message that an overdue alarm waits for. It comes before every priority.
const URGENT: i16 = -1;

/// For each backlog that has input, a time before which none of it arrived. The messages numbered `except` don't count.
///
/// Of a queue it reads the first message of each priority. One further back drew its number later, so it was committed
/// after that one was sent.
pub async fn oldest(
    db: &mut Connection,
    backlogs: &[&Backlog],
    except: &[i64],
    now: Timestamp,
) -> Result<Vec<Option<Timestamp>>> {
    let query = sqlx::query_as(
        "with recursive wanted (name, recipient, place) as (
             select * from unnest($1::text[], $2::uuid[]) with ordinality
         ), firsts (place, name, rank, seq, head) as (
             select place, name, ($5 - 1)::smallint, 0::bigint, null::bytea from wanted where name is not null
             union all
             select place, name, next.*
             from firsts, lateral (select rank, seq, head from messages
                                   where queue = name and not declined and hidden_until is null
                                     and rank > firsts.rank and seq <> all($3)
                                   order by rank, seq limit 1) next
         )
         select place, seq, head, null::timestamptz from firsts where head is not null
         union all
         -- Delays that have ended, unnoticed so far. The name is hidden from the planner, which would read the queue.
         select place, 0, null, (select hidden_until from messages
                                 where hidden_until <= $4 and not leased and not declined and queue || '' = name
                                 order by hidden_until limit 1)
         from wanted where name is not null
         union all
         select place, 0, null, (select arrived_at from mail where mail.recipient = filed order by arrived_at limit 1)
         from wanted, unnest(array[recipient, '00000000-0000-0000-0000-000000000000']) filed where name is null",
    );
    let query = query
        .bind(column(backlogs, |backlog| if let Backlog::Queue(name) = backlog { Some(&**name) } else { None }))
        .bind(column(backlogs, |backlog| backlog.recipient()));
    type Found = (i64, i64, Option<Vec<u8>>, Option<Time>);
    let rows: Vec<Found> = query.bind(except).bind(time(now)).bind(URGENT).fetch_all(db).await?;
    let mut oldest = vec![None; backlogs.len()];
    for (place, seq, head, at) in rows {
        let first = head.map(|head| codec::envelope(seq, &head, Vec::new()));
        let sent = first.map(|first| first.arrived_at().min(first.message.timestamp));
        let known: &mut Option<Timestamp> = &mut oldest[place as usize - 1];
        *known = known.iter().copied().chain(sent).chain(at.map(Timestamp::from)).min();
    }
    Ok(oldest)
}

/// Moves the messages to the front of their queue, where they go in the order of their numbers. It stops at one that is
/// locked, since those after it may have to stay behind it.
pub async fn expedite(db: &mut Connection, queue: &str, seqs: &[i64]) -> Result<()> {
    let query = sqlx::query(
        "with behind as materialized (
             select number, (select ctid from messages where queue = $1 and seq = number for update skip locked) as place
             from unnest($2::bigint[]) number
             where (select rank from messages where queue = $1 and seq = number) <> $3)
         update messages set rank = $3
         where ctid = any(array(
             select place from behind where number < all(select number from behind where place is null)))",
    );
    query.bind(queue).bind(seqs).bind(URGENT).execute(db).await?;
    Ok(())
}

/// Whether a ready message has been moved to the front.
pub async fn has_expedited(db: &mut Connection, queue: &str) -> Result<bool> {
    let query = sqlx::query_as(
        "select rank, seq from messages where queue = $1 and not declined and hidden_until is null
         order by rank, seq limit 1",
    );
    let first: Option<(i16, i64)> = query.bind(queue).fetch_optional(db).await?;
    Ok(first.is_some_and(|(rank, _)| rank == URGENT))
}

pub async fn is_expedited(db: &mut Connection, queue: &str, seq: i64) -> Result<bool> {
    let query = sqlx::query_scalar("select rank from messages where queue = $1 and seq = $2");
    Ok(query.bind(queue).bind(seq).fetch_optional(db).await? == Some(URGENT))
}
