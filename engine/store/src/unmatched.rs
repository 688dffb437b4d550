//! Finding held messages, and instances whose keys are nearly theirs. Nothing here takes a lock.

use baton_core::{
    Kind, Names, Result, Seq,
    key::{search_range, search_text},
};
use baton_model::InstanceId;
use uuid::Uuid;

use crate::{BATCH_BYTES, Connection, column};

/// How many held messages one statement looks at.
pub const REACH: usize = 1000;

/// Of one process: those sent to it, and those from its queues.
pub struct Addressed<'a> {
    pub process: &'a str,
    pub queues: Vec<&'a str>,
}

/// The newest messages with a time limit on their wait, and where to go on if there may be more. Some may since have
/// got an instance to wait for.
pub async fn held(
    db: &mut Connection,
    to: Option<&Addressed<'_>>,
    before: Seq,
    limit: usize,
) -> Result<(Vec<Seq>, Option<Seq>)> {
    let query = sqlx::query_as(
        "select seq, $1::text is null or coalesce(process = $1, queue = any($2)), octet_length(body)
         from parked where held_until is not null and -seq > -$3 order by -seq limit $4",
    );
    let reach = if to.is_some() { REACH.max(limit + 1) } else { limit + 1 };
    let query = query.bind(to.map(|to| to.process)).bind(to.map(|to| &to.queues)).bind(before).bind(reach as i64);
    let rows: Vec<(Seq, bool, i32)> = query.fetch_all(db).await?;
    let (mut seqs, mut bytes) = (Vec::new(), 0);
    for (seq, _, size) in rows.iter().filter(|(_, wanted, _)| *wanted) {
        if seqs.len() == limit || bytes >= BATCH_BYTES {
            return Ok((seqs, Some(seq + 1)));
        }
        seqs.push(*seq);
        bytes += i64::from(*size);
    }
    Ok((seqs, rows.get(reach - 1).map(|(seq, ..)| *seq)))
}

/// Among the newest [`REACH`], those for a process or from a queue of these names.
pub async fn count_held(db: &mut Connection, names: &Names) -> Result<u64> {
    let query = sqlx::query_as(
        "select process is not null, coalesce(process, queue, ''), count(*)
         from (select process, queue, keys from parked where held_until is not null order by -seq limit $1) held
         where (select true
                from generate_series(1, length(keys), 16) start,
                lateral (select from key_owners
                         where key = encode(substring(keys from start for 16), 'hex')::uuid limit 1) owners
                limit 1) is null
         group by 1, 2",
    );
    let mut rows: Vec<(bool, String, i64)> = query.bind(REACH as i64).fetch_all(db).await?;
    rows.retain(|(is_process, name, _)| names.has(if *is_process { Kind::Process } else { Kind::Queue }, name));
    Ok(rows.iter().map(|(.., count)| *count as u64).sum())
}

/// For each value, by its position: a few instances that have had it in a key, and a few that have had one like it.
pub async fn lookalikes(db: &mut Connection, values: &[&str]) -> Result<Vec<(usize, InstanceId)>> {
    let query = sqlx::query_as(
        "select position, instance
         from unnest($1::text[], $2::text[], $3::text[]) with ordinality wanted (low, exact, high, position),
         lateral ((select instance from key_values where value = exact order by value desc, instance desc limit 3)
                  union all
                  (select instance from key_values where value >= low and value < exact
                   order by value desc, instance desc limit 3)
                  union all
                  (select instance from key_values where value > exact and value < high
                   order by value desc, instance desc limit 3)) alike",
    );
    let query = query
        .bind(column(values, |value| search_range(value).start))
        .bind(column(values, |value| search_text(value)))
        .bind(column(values, |value| search_range(value).end));
    let rows: Vec<(i64, Uuid)> = query.fetch_all(db).await?;
    Ok(rows.into_iter().map(|(position, id)| (position as usize - 1, InstanceId(id))).collect())
}
