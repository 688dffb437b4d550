//! Finding instances and reading their history. Nothing here takes a lock.

use std::ops::Range;

use baton_core::{Digest, InstanceSummary, Result};
use baton_model::{InstanceId, Timestamp, process::NodeId};
use sqlx::Row;
use uuid::Uuid;

use crate::{Connection, Time, Transaction, column, counters::Cohort, instances::summary_from, pool::Pool};

/// A transaction whose statements all see one moment.
pub async fn snapshot(pool: &Pool) -> Result<Transaction> {
    pool.begin_with("begin isolation level repeatable read read only").await
}

/// Which index a search walks.
pub enum Index<'a> {
    All,
    /// The newest of each come straight from the index, however rare they are.
    Cohorts(&'a [Cohort]),
    /// As in the search index.
    Key(String),
    /// Any of these: a range and two values of the search index, the last bytes of the instance's id, and a message that it took.
    Like {
        keys: Range<String>,
        ids: [String; 2],
        id_end: Option<[u8; 4]>,
        message: Option<Uuid>,
    },
    Parent(InstanceId),
}

/// Looks at up to `reach` instances, and gives up to `limit` of them.
pub struct Search<'a> {
    pub index: Index<'a>,
    /// The start is included, and the end is not.
    pub ids: Range<Uuid>,
    pub reach: usize,
    pub limit: usize,
    pub prefilter: Prefilter<'a>,
}

/// Cheap tests that every match passes. They spare sending and decoding most of what does not match.
pub struct Prefilter<'a> {
    /// It is in one of these.
    pub cohorts: Option<&'a [Cohort]>,
    /// It seems to stay at one of these.
    pub activities: Option<Vec<NodeId>>,
    /// Its state has one of these in it, or refers to large values.
    pub needles: Option<Vec<Vec<u8>>>,
}

pub struct Candidates {
    /// Newest first.
    pub passed: Vec<InstanceSummary>,
    /// The oldest that was looked at, unless there are no more.
    pub stopped_at: Option<InstanceId>,
}

/// Sifts `$rows`, which are instances between `$1` and `$2`, newest first. The last within reach is always given.
macro_rules! prefiltered {
    ($rows:literal) => {
        sqlx::query(concat!(
            "select * from (
                 select id, process, version, status, started_at, updated_at, parent, spot, stays,
                        row_number() over (order by place desc) = $3 as is_last,
                        ($5::text[] is null or concat_ws('>', process, version, status, spot) = any($5))
                        and ($6::bytea[] is null or exists (select from unnest($6) node where position(node in stays) > 0))
                        and ($7::bytea[] is null or large <> ''
                             or position($7[1] in state) > 0 or position($7[2] in state) > 0) as passed
                 from (",
            $rows,
            " limit $3) reached
             ) sifted
             where passed or is_last limit $4"
        ))
    };
}

pub async fn instances(db: &mut Connection, search: &Search<'_>) -> Result<Candidates> {
    let query = match search.index {
        Index::All => {
            prefiltered!("select *, id as place from instances where id >= $1 and id < $2 order by place desc")
        }
        Index::Key(_) => prefiltered!(
            "select found.*, instance as place
             from key_values, lateral (select * from instances where id = key_values.instance limit 1) found
             where value = $8 and instance >= $1 and instance < $2 order by place desc"
        ),
        // A value may have any number of instances, so the spellings are found first, each by one step in the index.
        Index::Like { .. } => prefiltered!(
            "with recursive spellings (spelling) as (
                 (select value from key_values where value >= $8 and value < $9 order by value limit 1)
                 union all
                 select (select value from key_values where value > spelling and value < $9 order by value limit 1)
                 from spellings where spelling is not null
             ), named as (
                 select instance
                 from ((select spelling from spellings limit 100) union all select unnest($10::text[])) wanted,
                 lateral (select instance from key_values where value = spelling and instance >= $1 and instance < $2
                          order by instance desc limit $3) newest
                 union
                 select instance
                 from ((select instance from history where step = 1 and substring(uuid_send(instance) from 13) = $11 offset 0)
                       union all (select instance from history where message = $12 offset 0)) stepped
                 where instance >= $1 and instance < $2
             )
             select found.*, instance as place
             from named, lateral (select * from instances where id = named.instance limit 1) found order by place desc"
        ),
        Index::Parent(_) => prefiltered!(
            "select *, uuid_send(id) as place from instances
             where parent = $8 and uuid_send(id) >= uuid_send($1) and uuid_send(id) < uuid_send($2) order by place desc"
        ),
        // Only the cohorts with the newest members can have any of the newest, and none older than the last of those.
        Index::Cohorts(_) => prefiltered!(
            "with heads as materialized (
                 select cohort.*, head
                 from unnest($8::text[], $9::text[], $10::integer[], $11::text[]) cohort (name, state, number, at),
                 lateral (select uuid_send(id) as head from instances
                          where (process, status, version, spot) = (name, cohort.state, number, at)
                            and uuid_send(id) >= uuid_send($1) and uuid_send(id) < uuid_send($2)
                          order by uuid_send(id) desc limit 1) first
                 order by head desc limit $3
             )
             select newest.* from heads,
             lateral (select *, uuid_send(id) as place from instances
                      where (process, status, version, spot) = (name, heads.state, number, at) and uuid_send(id) <= head
                        and uuid_send(id) >= coalesce((select head from heads order by head desc offset $3 - 1),
                                                      uuid_send($1))
                      order by uuid_send(id) desc limit $3) newest
             order by place desc"
        ),
    };
    let Prefilter { cohorts, activities, needles } = &search.prefilter;
    let name = |one: &Cohort| format!("{}>{}>{}>{}", one.process, one.version, one.status, one.location);
    let query = query.bind(search.ids.start).bind(search.ids.end).bind(search.reach as i64).bind(search.limit as i64);
    let query = query
        .bind(cohorts.map(|cohorts| column(cohorts, name)))
        .bind(activities.as_ref().map(|nodes| column(nodes, |node| node.0.to_be_bytes())))
        .bind(needles);
    let query = match &search.index {
        Index::All => query,
        Index::Key(text) => query.bind(text),
        Index::Like { keys, ids, id_end, message } => query
            .bind(&keys.start)
            .bind(&keys.end)
            .bind(&ids[..])
            .bind(id_end.as_ref().map(|end| &end[..]))
            .bind(message),
        Index::Parent(parent) => query.bind(parent.0),
        Index::Cohorts(cohorts) => bind_cohorts(query, cohorts),
    };
    let rows = query.fetch_all(db).await?;
    let mut found = Candidates { passed: Vec::new(), stopped_at: None };
    for (number, row) in (1..).zip(&rows) {
        if number == search.limit || row.try_get("is_last")? {
            found.stopped_at = Some(InstanceId(row.try_get("id")?));
        }
        if row.try_get("passed")? {
            found.passed.push(summary_from(row)?);
        }
    }
    Ok(found)
}

/// Of each cohort, in order.
pub async fn youngest(db: &mut Connection, cohorts: &[Cohort]) -> Result<Vec<Option<InstanceId>>> {
    let query = sqlx::query(
        "select (select id from instances where (process, status, version, spot) = (name, cohort.state, number, at)
                 order by uuid_send(id) desc limit 1)
         from unnest($1::text[], $2::text[], $3::integer[], $4::text[]) cohort (name, state, number, at)",
    );
    let rows = bind_cohorts(query, cohorts).fetch_all(db).await?;
    rows.iter().map(|row| Ok(row.try_get::<Option<Uuid>, _>(0)?.map(InstanceId))).collect()
}

type Query<'a> = sqlx::query::Query<'a, sqlx::Postgres, sqlx::postgres::PgArguments>;

fn bind_cohorts<'a>(query: Query<'a>, cohorts: &[Cohort]) -> Query<'a> {
    query
        .bind(column(cohorts, |cohort| cohort.process.as_str()))
        .bind(column(cohorts, |cohort| cohort.status.as_str()))
        .bind(column(cohorts, |cohort| cohort.version as i32))
        .bind(column(cohorts, |cohort| cohort.location.as_str()))
}

pub async fn summary(db: &mut Connection, id: InstanceId) -> Result<Option<InstanceSummary>> {
    let query = sqlx::query(
        "select id, process, version, status, started_at, updated_at, parent, spot, stays from instances where id = $1",
    );
    query.bind(id.0).fetch_optional(db).await?.as_ref().map(summary_from).transpose()
}

pub struct HistoryRow {
    pub step: u32,
    pub at: Timestamp,
    /// As the turn ended.
    pub version: u32,
    pub large: Vec<Digest>,
    pub entries: Vec<u8>,
    pub is_followed: bool,
}

type StoredStep = (i32, Time, i32, Vec<u8>, Vec<u8>, bool);

/// Up to `limit` steps, and fewer if they have far more than `limit` entries.
pub async fn history(db: &mut Connection, id: InstanceId, from_step: u32, limit: usize) -> Result<Vec<HistoryRow>> {
    // The first step is not counted, as all but the end of it may have been on the page before.
    let query = sqlx::query_as(
        "select step, at, version, large, entries, is_followed
         from (select *, lead(step) over steps is not null as is_followed,
                      sum(octet_length(entries)) filter (where step > $2) over steps - octet_length(entries) as before
               from history where instance = $1 and step >= $2 window steps as (order by step)
               order by step limit $3) sized
         where coalesce(before, 0) < $3 * 2048",
    );
    let query = query.bind(id.0).bind(i32::try_from(from_step).unwrap_or(i32::MAX)).bind(limit as i64);
    let rows: Vec<StoredStep> = query.fetch_all(db).await?;
    let rows = rows.into_iter().map(|(step, at, version, large, entries, is_followed)| HistoryRow {
        step: step as u32,
        at: at.into(),
        version: version as u32,
        large: large.as_chunks().0.to_vec(),
        entries,
        is_followed,
    });
    Ok(rows.collect())
}
