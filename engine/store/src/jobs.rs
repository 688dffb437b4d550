//! Jobs, the instances that each has left, and what became of the others. All change only under the lock on the job's row.
//!
//! A turn only tries that lock, and whoever waits for it holds no other.

use std::ops::Range;

use baton_core::{Error, InstanceSummary, Job, JobOutcome, JobResult, Result};
use baton_model::{InstanceId, Span, process::NodeId};
use sqlx::{Row, postgres::PgRow};
use uuid::Uuid;

use crate::{Connection, Time, codec, column, instances::summary_from, time};

fn from_row(row: &PgRow) -> Result<Job> {
    let count = |name: &str| row.try_get::<i64, _>(name).map(|count| count as u64);
    let status: &str = row.try_get("status")?;
    let (notes, stopped): (Option<&[u8]>, Option<&[u8]>) = (row.try_get("notes")?, row.try_get("stopped")?);
    Ok(Job {
        notes: notes.map(|notes| codec::decode("job", notes)).transpose()?.unwrap_or_default(),
        stopped: stopped.map(|stopped| codec::decode("job", stopped)).transpose()?,
        id: row.try_get("id")?,
        spec: codec::decode("job", row.try_get("spec")?)?,
        status: status.parse().map_err(|_| Error::corrupt("status", status))?,
        created_at: row.try_get::<Time, _>("created_at")?.into(),
        updated_at: row.try_get::<Time, _>("updated_at")?.into(),
        total: count("total")?,
        succeeded: count("succeeded")?,
        skipped: count("skipped")?,
        failed: count("failed")?,
        awaited: count("awaited")?,
        failures: codec::decode("job", row.try_get("failures")?)?,
    })
}

async fn by_id(db: &mut Connection, statement: &'static str, id: Uuid) -> Result<Option<Job>> {
    sqlx::query(statement).bind(id).fetch_optional(db).await?.as_ref().map(from_row).transpose()
}

pub async fn read(db: &mut Connection, id: Uuid) -> Result<Option<Job>> {
    by_id(db, "select * from jobs where id = $1", id).await
}

pub async fn lock(db: &mut Connection, id: Uuid) -> Result<Option<Job>> {
    by_id(db, "select * from jobs where id = $1 for no key update", id).await
}

pub async fn try_lock_running(db: &mut Connection, id: Uuid) -> Result<Option<Job>> {
    by_id(db, "select * from jobs where id = $1 and status = 'running' for no key update skip locked", id).await
}

/// The running job that has waited longest for a batch. It takes no lock.
pub async fn next(db: &mut Connection) -> Result<Option<Job>> {
    let query = sqlx::query(
        "select * from jobs where status = 'running' and succeeded + skipped + failed + awaited < total
         order by updated_at limit 1",
    );
    query.fetch_optional(db).await?.as_ref().map(from_row).transpose()
}

/// Newest first.
pub async fn list(db: &mut Connection, before: Option<Uuid>, limit: usize) -> Result<Vec<Job>> {
    let query = sqlx::query("select * from jobs where id < $1 order by id desc limit $2");
    query.bind(before.unwrap_or(Uuid::max())).bind(limit as i64).fetch_all(db).await?.iter().map(from_row).collect()
}

/// The instances that follow the first `done`.
pub async fn items(db: &mut Connection, job: Uuid, done: u64, limit: usize) -> Result<Vec<InstanceId>> {
    let query = sqlx::query_scalar(
        "select instance from job_items where job = $1 and position > $2 order by position limit $3",
    );
    let ids: Vec<Uuid> = query.bind(job).bind(done as i64).bind(limit as i64).fetch_all(db).await?;
    Ok(ids.into_iter().map(InstanceId).collect())
}

pub async fn add(db: &mut Connection, job: &Job, instances: &[InstanceId]) -> Result<()> {
    let query = sqlx::query(
        "with items as (
             insert into job_items (job, instance, position) select $1, * from unnest($2::uuid[]) with ordinality
         )
         insert into jobs (id, created_at, updated_at, total, status, spec, failures)
         values ($1, $3, $3, cardinality($2), $4, $5, $6)",
    );
    let query = query.bind(job.id).bind(column(instances, |id| id.0)).bind(time(job.created_at));
    let query = query.bind(<&str>::from(job.status)).bind(codec::encode(&job.spec)).bind(codec::encode(&job.failures));
    query.execute(db).await?;
    Ok(())
}

/// Stores its progress with the new `results`, and drops the items that are `over`, counted from 0.
pub async fn update(db: &mut Connection, job: &Job, over: Range<u64>, results: &[JobResult]) -> Result<()> {
    let query = sqlx::query(
        "with dropped as (delete from job_items where job = $1 and position > $2 and position <= $3),
              counted as (insert into job_results (job, instance, outcome, detail)
                          select $1, * from unnest($13::uuid[], $14::text[], $15::text[]))
         update jobs
         set updated_at = $4, status = $5, succeeded = $6, skipped = $7, failed = $8, failures = $9, awaited = $10,
             notes = $11, stopped = $12
         where id = $1",
    );
    let query = query.bind(job.id).bind(over.start as i64).bind(over.end as i64).bind(time(job.updated_at));
    let query = query.bind(<&str>::from(job.status)).bind(job.succeeded as i64).bind(job.skipped as i64);
    let query = query.bind(job.failed as i64).bind(codec::encode(&job.failures)).bind(job.awaited as i64);
    let query = query.bind(codec::encode(&job.notes)).bind(job.stopped.as_ref().map(codec::encode));
    let query =
        query.bind(column(results, |one| one.instance.0)).bind(column(results, |one| <&str>::from(one.outcome)));
    query.bind(column(results, |one| one.detail.clone())).execute(db).await?;
    Ok(())
}

/// For a job that is stopped: records the instances that it has not counted, as they stand.
pub async fn set_aside_rest(db: &mut Connection, job: Uuid) -> Result<()> {
    let query = sqlx::query(
        "with items as (delete from job_items where job = $1 returning instance),
              calls as (delete from job_calls where job = $1 returning instance)
         insert into job_results (job, instance, outcome)
         select $1, instance, 'pending' from items union all select $1, instance, 'waiting' from calls",
    );
    query.bind(job).execute(db).await?;
    Ok(())
}

pub async fn results(
    db: &mut Connection,
    job: Uuid,
    outcome: JobOutcome,
    after: Option<InstanceId>,
    limit: usize,
) -> Result<Vec<JobResult>> {
    // The items' positions are in the order of their ids.
    let query = sqlx::query_as(
        "(select instance, detail from job_results
          where job = $1 and outcome = $2 and ($3::uuid is null or instance > $3) order by instance limit $4)
         union all
         (select instance, null::text from job_calls
          where job = $1 and $2 = 'waiting' and ($3 is null or instance > $3) order by instance limit $4)
         union all
         (select instance, null::text from job_items
          where job = $1 and $2 = 'pending' and ($3 is null or instance > $3) order by position limit $4)
         order by instance limit $4",
    );
    let query = query.bind(job).bind(<&str>::from(outcome)).bind(after.map(|id| id.0)).bind(limit as i64);
    let rows: Vec<(Uuid, Option<String>)> = query.fetch_all(db).await?;
    Ok(rows.into_iter().map(|(id, detail)| JobResult { instance: InstanceId(id), outcome, detail }).collect())
}

/// Those of the instances that exist.
pub async fn summaries(db: &mut Connection, ids: &[InstanceId]) -> Result<Vec<InstanceSummary>> {
    let query = sqlx::query(
        "select id, process, version, status, started_at, updated_at, parent, spot, stays from instances
         where id = any($1)",
    );
    query.bind(column(ids, |id| id.0)).fetch_all(db).await?.iter().map(summary_from).collect()
}

/// Those of the running instances that have a timer.
pub async fn with_timer(db: &mut Connection, ids: &[InstanceId]) -> Result<Vec<InstanceId>> {
    let query = sqlx::query_scalar("select id from instances where id = any($1) and wake_at is not null");
    let ids: Vec<Uuid> = query.bind(column(ids, |id| id.0)).fetch_all(db).await?;
    Ok(ids.into_iter().map(InstanceId).collect())
}

/// Notes that each instance, as this transaction sees it, is in a call at that activity, or else has work left.
pub async fn add_calls(db: &mut Connection, job: Uuid, calls: &[(InstanceId, Option<NodeId>)]) -> Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "insert into job_calls (job, instance, stay)
         select $1, instance, coalesce(
                    (select substring(stays from start for 12) from instances, generate_series(1, length(stays), 12) start
                     where id = instance and substring(stays from start for 4) = activity),
                    activity, '')
         from unnest($2::uuid[], $3::bytea[]) calling (instance, activity)",
    );
    let query = query.bind(job).bind(column(calls, |(id, _)| id.0));
    query.bind(column(calls, |(_, activity)| activity.map(|id| id.0.to_be_bytes()))).execute(db).await?;
    Ok(())
}

/// The running jobs that wait for calls. It takes no lock.
pub async fn with_calls(db: &mut Connection) -> Result<Vec<Uuid>> {
    Ok(sqlx::query_scalar("select id from jobs where status = 'running' and awaited > 0").fetch_all(db).await?)
}

/// Removes some of the job's calls that have ended, and gives their instances, unless those have an inbox to work off.
pub async fn take_ended_calls(db: &mut Connection, job: Uuid) -> Result<Vec<InstanceId>> {
    let query = sqlx::query_scalar(
        "delete from job_calls
         where job = $1 and instance = any(array(
             select instance from job_calls
             where job = $1 and (select status in ('running', 'suspended') and stay <> '' and position(stay in stays) > 0
                                        or status = 'running' and inbox >= $2
                                 from instances where id = instance) is not true
             limit 2000))
         returning instance",
    );
    let ids: Vec<Uuid> = query.bind(job).bind(baton_core::instance::Inbox::Behind).fetch_all(db).await?;
    Ok(ids.into_iter().map(InstanceId).collect())
}

pub async fn forget_ended(db: &mut Connection, after: Span) -> Result<()> {
    let query = sqlx::query(
        "with gone as (
             delete from jobs where id = any(array(
                 select id from jobs where status <> 'running' and updated_at < now() - $1 * interval '1 millisecond'
                 for update skip locked))
             returning id
         )
         delete from job_results where job = any(array(table gone))",
    );
    query.bind(after.millis as f64).execute(db).await?;
    Ok(())
}
