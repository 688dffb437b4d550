//! How far each producer that numbers its messages has got, so that a send which it repeats is known.

use std::{collections::BTreeMap, ops::RangeInclusive};

use baton_core::{KeyId, Result};
use baton_model::Timestamp;
use uuid::Uuid;

use crate::{Connection, column, time};

/// Records the end of each producer's range. False if one had already come to its start, and then the transaction must
/// not commit. It waits for any other that is recording the same producer.
pub async fn advance(
    db: &mut Connection,
    ranges: &BTreeMap<KeyId, RangeInclusive<i64>>,
    keep_until: Timestamp,
) -> Result<bool> {
    if ranges.is_empty() {
        return Ok(true);
    }
    let query = sqlx::query(
        "insert into producers (expires_at, key, sequence)
         select date_trunc('hour', $4::timestamptz) + interval '1 hour', * from unnest($1::uuid[], $3::bigint[])
         on conflict (key) do update set sequence = excluded.sequence, expires_at = excluded.expires_at
         where producers.sequence < ($2::bigint[])[array_position($1, excluded.key)]",
    );
    let query = query.bind(Vec::from_iter(ranges.keys().map(|key| key.0)));
    let query = query.bind(Vec::from_iter(ranges.values().map(|range| *range.start())));
    let query = query.bind(Vec::from_iter(ranges.values().map(|range| *range.end())));
    Ok(query.bind(time(keep_until)).execute(db).await?.rows_affected() == ranges.len() as u64)
}

/// The last number of those that are known.
pub async fn last(db: &mut Connection, producers: &[KeyId]) -> Result<BTreeMap<KeyId, i64>> {
    let query = sqlx::query_as("select key, sequence from producers where key = any($1)");
    let rows: Vec<(Uuid, i64)> = query.bind(column(producers, |key| key.0)).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(key, sequence)| (KeyId(key), sequence)).collect())
}
