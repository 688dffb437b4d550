//! Deleting ended instances, and the oldest steps of long histories. Both only try the instances' locks.

use std::ops::Range;

use baton_core::{Result, Retention};
use baton_model::{InstanceId, Timestamp};
use uuid::Uuid;

use crate::{Connection, codec, column, counters::Cohort, time};

pub async fn policy(db: &mut Connection) -> Result<Retention> {
    let stored: Option<Vec<u8>> = sqlx::query_scalar("select policy from retention").fetch_optional(db).await?;
    stored.map_or_else(|| Ok(Retention::default()), |blob| codec::decode("retention", &blob))
}

pub async fn set_policy(db: &mut Connection, policy: &Retention) -> Result<()> {
    let query =
        sqlx::query("insert into retention (policy) values ($1) on conflict (only_row) do update set policy = $1");
    query.bind(codec::encode(policy)).execute(db).await?;
    Ok(())
}

/// How many instances ended within the period given for their process.
pub async fn count_ended(db: &mut Connection, periods: &[(&str, Range<Timestamp>)]) -> Result<u64> {
    let query = sqlx::query_scalar::<_, i64>(
        "select coalesce(sum(amount), 0)::bigint
         from unnest($1::text[], $2::timestamptz[], $3::timestamptz[]) rule (name, since, before),
         lateral (select count(*) as amount from instances
                  where process = name and updated_at >= since and updated_at < before
                    and status in ('completed', 'faulted', 'terminated')) ended",
    );
    let query = query.bind(column(periods, |rule| rule.0)).bind(column(periods, |rule| time(rule.1.start)));
    Ok(query.bind(column(periods, |rule| time(rule.1.end))).fetch_one(db).await? as u64)
}

/// How many steps the histories of live instances have beyond the number given for their process.
pub async fn count_steps_over(db: &mut Connection, lengths: &[(&str, u32)]) -> Result<u64> {
    let query = sqlx::query_scalar::<_, i64>(
        "select coalesce(sum(greatest(steps + 1 - (select min(step) from history where instance = id) - kept, 0)), 0)::bigint
         from unnest($1::text[], $2::bigint[]) rule (name, kept),
         lateral (select id, steps from instances
                  where process = name and status in ('running', 'incident', 'suspended') and steps > kept offset 0) long",
    );
    let query = query.bind(column(lengths, |rule| rule.0)).bind(column(lengths, |rule| i64::from(rule.1)));
    Ok(query.fetch_one(db).await? as u64)
}

/// Locks up to `limit` instances that ended before the time given for their process, and gives each with its steps.
pub async fn lock_ended(
    db: &mut Connection,
    before: &[(&str, Timestamp)],
    limit: usize,
) -> Result<Vec<(InstanceId, i32)>> {
    let query = sqlx::query_as(
        "select id, steps
         from unnest($1::text[], $2::timestamptz[]) rule (name, before),
         lateral (select id, steps from instances
                  where process = name and updated_at < before and status in ('completed', 'faulted', 'terminated')
                  order by updated_at limit $3 for update skip locked) ended
         limit $3",
    );
    let query = query.bind(column(before, |rule| rule.0)).bind(column(before, |rule| time(rule.1)));
    let rows: Vec<(Uuid, i32)> = query.bind(limit as i64).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(id, steps)| (InstanceId(id), steps)).collect())
}

/// Deletes ended instances with all that is theirs, and says how they were counted.
pub async fn delete(db: &mut Connection, ids: &[InstanceId]) -> Result<Vec<Cohort>> {
    let query = sqlx::query_as(
        "with steps as (delete from history where instance = any($1)),
              large as (delete from large_values where instance = any($1)),
              buffers as (delete from chunks where instance = any($1)),
              keys as (delete from key_values where uuid_send(instance) = any($2)),
              gone as (delete from instances where id = any($1) returning process, version, status, spot)
         select process, version, status, spot, count(*) from gone group by 1, 2, 3, 4",
    );
    let query = query.bind(column(ids, |id| id.0)).bind(column(ids, |id| &id.0.as_bytes()[..]));
    query.fetch_all(db).await?.into_iter().map(Cohort::from_row).collect()
}

/// Needs the instances' locks.
pub async fn note_long_histories(db: &mut Connection, ids: &[InstanceId]) -> Result<()> {
    if !ids.is_empty() {
        let query = sqlx::query("insert into long_histories select unnest($1::uuid[]) on conflict do nothing");
        query.bind(column(ids, |id| id.0)).execute(db).await?;
    }
    Ok(())
}

pub struct LongHistory {
    pub instance: InstanceId,
    pub process: String,
    pub first_step: u32,
    pub last_step: u32,
}

/// Locks one of the instances that were noted.
pub async fn lock_long_history(db: &mut Connection) -> Result<Option<LongHistory>> {
    let query = sqlx::query_as(
        "select id, process, coalesce((select min(step) from history where instance = id), steps), steps
         from long_histories noted,
         lateral (select id, process, steps from instances where id = noted.instance for no key update skip locked) found
         limit 1",
    );
    let row: Option<(Uuid, String, i32, i32)> = query.fetch_optional(db).await?;
    Ok(row.map(|(id, process, first, last)| LongHistory {
        instance: InstanceId(id),
        process,
        first_step: first as u32,
        last_step: last as u32,
    }))
}

/// Needs the instances' locks.
pub async fn forget_notes(db: &mut Connection, ids: &[InstanceId]) -> Result<()> {
    let query = sqlx::query("delete from long_histories where instance = any($1)");
    query.bind(column(ids, |id| id.0)).execute(db).await?;
    Ok(())
}

/// Deletes the steps before `first_kept`, and the large values that only they referred to. Needs the instance's lock.
pub async fn trim_history(db: &mut Connection, id: InstanceId, first_kept: u32) -> Result<()> {
    // A value that the state still refers to stays, and goes when the state lets go of it. The end of the instance's id
    // was found by its first step, so that goes into the search index.
    let query = sqlx::query(
        "with trimmed as (
             delete from history where instance = $1 and step < $2 returning large
         ), listed as (
             insert into key_values (value, instance) values ('#' || right($1::text, 8), $1) on conflict do nothing
         ), unwanted as materialized (
             select substring(large from start for 32) as digest
             from trimmed, generate_series(1, length(large), 32) start
             except
             select substring(large from start for 32)
             from history, generate_series(1, length(large), 32) start
             where instance = $1 and step >= $2 and exists (select from trimmed where large <> '')
         ), held as materialized (
             select substring(large from start for 32) as digest
             from instances, generate_series(1, length(large), 32) start where id = $1
         ), released as (
             update large_values set in_history = false
             where instance = $1 and digest = any(array(table unwanted intersect table held))
         )
         delete from large_values where instance = $1 and digest = any(array(table unwanted except table held))",
    );
    query.bind(id.0).bind(first_kept as i32).execute(db).await?;
    Ok(())
}
