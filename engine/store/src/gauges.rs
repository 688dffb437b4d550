//! What a scrape asks. Each statement reads counters or the end of an index, so a backlog does not slow it.

use std::collections::HashMap;

use baton_core::{Envelope, Result};
use baton_model::Timestamp;

use crate::{Connection, codec};

/// By how many seconds the earliest timer is overdue, and how many HTTP calls nobody has begun.
pub async fn backlog(db: &mut Connection) -> Result<(f64, i64)> {
    let query = sqlx::query_as(
        "select greatest(extract(epoch from now() - (select min(wake_at) from instances where not busy)), 0)::float8,
                (select count(*)
                 from (select from outbox where holder is null and kind = 'http' order by seq limit 10000) waiting)",
    );
    Ok(query.fetch_one(db).await?)
}

/// Of every queue that has had a message, by name.
pub async fn queue_depths(db: &mut Connection) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "select name, sum(amount)::bigint from counters
         where kind = 'queue' and name <> '*' and counter in ('waiting', 'leased') group by 1 order by 1",
    );
    Ok(query.fetch_all(db).await?)
}

/// When each queue's longest-standing ready message was accepted. It is the first of one of the priorities.
pub async fn oldest_ready(db: &mut Connection, queues: &[&str]) -> Result<HashMap<String, Timestamp>> {
    let query = sqlx::query_as(
        "select name, head
         from unnest($1::text[]) name,
         lateral (select min(seq) as oldest
                  from generate_series(0, 19) line,
                  lateral (select seq from messages
                           where queue = name and hidden_until is null
                             and (declined, rank) >= (line >= 10, (line % 10)::smallint)
                           order by declined, rank, seq limit 1) firsts) ready,
         lateral (select head from messages where queue = name and seq = oldest limit 1) message",
    );
    let rows: Vec<(String, Vec<u8>)> = query.bind(queues).fetch_all(db).await?;
    // A damaged message has no age, and must not spoil the other figures.
    let heads =
        rows.into_iter().filter_map(|(name, head)| Some((name, codec::decode::<Envelope>("message", &head).ok()?)));
    Ok(heads.map(|(name, head)| (name, head.message.timestamp)).collect())
}
