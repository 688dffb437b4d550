//! Finding instances and reading their history. Nothing here takes a lock.

use baton_model::{InstanceId, Timestamp};
use sqlx::PgPool;
use uuid::Uuid;

use super::{Connection, Time, instances::InstanceSummary, locks::Transaction};
use crate::Result;

/// A transaction whose statements all see one moment.
pub async fn snapshot(pool: &PgPool) -> Result<Transaction> {
    Ok(pool.begin_with("begin isolation level repeatable read read only").await?)
}

pub struct Search<'a> {
    pub processes: Vec<&'a str>,
    pub statuses: Vec<&'static str>,
    /// As in the search index.
    pub key: Option<String>,
    pub before: Option<InstanceId>,
    pub limit: usize,
}

/// Newest first.
pub async fn instances(db: &mut Connection, search: &Search<'_>) -> Result<Vec<InstanceSummary>> {
    let statement = match search.key {
        Some(_) => {
            "select found.*
             from key_values,
             lateral (select id, process, version, status, started_at, updated_at from instances
                      where id = key_values.instance limit 1) found
             where value = $1 and instance < $4 and process = any($2) and status = any($3)
             order by instance desc limit $5"
        }
        // The newest of each process and status come straight from the index, however rare that pair is.
        None => {
            "select id, process, version, status, started_at, updated_at
             from instances
             where id = any(array(
                 select id
                 from unnest($2::text[]) name, unnest($3::text[]) wanted,
                 lateral (select id from instances
                          where process = name and status = wanted and uuid_send(id) < uuid_send($4)
                          order by uuid_send(id) desc limit $5) newest
                 order by id desc limit $5))
             order by id desc"
        }
    };
    let query = sqlx::query(statement).bind(&search.key).bind(&search.processes).bind(&search.statuses);
    let query = query.bind(search.before.map_or(Uuid::max(), |id| id.0)).bind(search.limit as i64);
    query.fetch_all(db).await?.iter().map(InstanceSummary::from_row).collect()
}

pub async fn summary(db: &mut Connection, id: InstanceId) -> Result<Option<InstanceSummary>> {
    let query = sqlx::query("select id, process, version, status, started_at, updated_at from instances where id = $1");
    query.bind(id.0).fetch_optional(db).await?.as_ref().map(InstanceSummary::from_row).transpose()
}

pub struct HistoryRow {
    pub step: u32,
    pub at: Timestamp,
    pub large: Vec<super::instances::Digest>,
    pub entries: Vec<u8>,
}

pub async fn history(db: &mut Connection, id: InstanceId, from_step: u32, limit: usize) -> Result<Vec<HistoryRow>> {
    let query = sqlx::query_as(
        "select step, at, large, entries from history where instance = $1 and step >= $2 order by step limit $3",
    );
    let query = query.bind(id.0).bind(i32::try_from(from_step).unwrap_or(i32::MAX)).bind(limit as i64);
    let rows: Vec<(i32, Time, Vec<u8>, Vec<u8>)> = query.fetch_all(db).await?;
    let rows = rows.into_iter().map(|(step, at, large, entries)| HistoryRow {
        step: step as u32,
        at: at.into(),
        large: large.as_chunks().0.to_vec(),
        entries,
    });
    Ok(rows.collect())
}
