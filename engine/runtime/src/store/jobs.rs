//! Jobs, and the instances that each has left. Both change only under the lock on the job's row.
//!
//! A turn only tries that lock, and whoever waits for it holds no other.

use std::ops::Range;

use baton_model::{InstanceId, Span, process::NodeId};
use sqlx::{Row, postgres::PgRow};
use uuid::Uuid;

use super::{Connection, Time, codec, column, time};
use crate::{Error, Job, Result, insight::Spot};

fn from_row(row: &PgRow) -> Result<Job> {
    let count = |name: &str| row.try_get::<i64, _>(name).map(|count| count as u64);
    let status: &str = row.try_get("status")?;
    Ok(Job {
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

/// Stores its progress, and drops the items that are `over`, counted from 0.
pub async fn update(db: &mut Connection, job: &Job, over: Range<u64>) -> Result<()> {
    let query = sqlx::query(
        "with dropped as (delete from job_items where job = $1 and position > $2 and position <= $3),
              abandoned as (delete from job_calls where job = $1 and $5 <> 'running')
         update jobs
         set updated_at = $4, status = $5, succeeded = $6, skipped = $7, failed = $8, failures = $9, awaited = $10
         where id = $1",
    );
    let query = query.bind(job.id).bind(over.start as i64).bind(over.end as i64).bind(time(job.updated_at));
    let query = query.bind(<&str>::from(job.status)).bind(job.succeeded as i64).bind(job.skipped as i64);
    query.bind(job.failed as i64).bind(codec::encode(&job.failures)).bind(job.awaited as i64).execute(db).await?;
    Ok(())
}

/// Notes that each instance, as this transaction has written it, is in a call at that activity.
pub async fn add_calls(db: &mut Connection, job: Uuid, calls: &[(InstanceId, NodeId)]) -> Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "insert into job_calls (job, instance, stay)
         select $1, instance, coalesce(
                    (select substring(stays from start for 12) from instances, generate_series(1, length(stays), 12) start
                     where id = instance and substring(stays from start for 4) = activity),
                    activity)
         from unnest($2::uuid[], $3::bytea[]) calling (instance, activity)",
    );
    let query = query.bind(job).bind(column(calls, |(id, _)| id.0));
    query.bind(column(calls, |(_, activity)| activity.0.to_be_bytes())).execute(db).await?;
    Ok(())
}

/// The running jobs that wait for calls. It takes no lock.
pub async fn with_calls(db: &mut Connection) -> Result<Vec<Uuid>> {
    Ok(sqlx::query_scalar("select id from jobs where status = 'running' and awaited > 0").fetch_all(db).await?)
}

/// Removes some of the job's calls that have ended, and gives where each instance stands now.
pub async fn take_ended_calls(db: &mut Connection, job: Uuid) -> Result<Vec<(InstanceId, Spot)>> {
    let query = sqlx::query_as(
        "delete from job_calls
         where job = $1 and instance = any(array(
             select instance from job_calls
             where job = $1 and (select status in ('running', 'suspended') and position(stay in stays) > 0
                                 from instances where id = instance) is not true
             limit 10000))
         returning instance, coalesce((select spot from instances where id = instance), '')",
    );
    let rows: Vec<(Uuid, String)> = query.bind(job).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(id, spot)| (InstanceId(id), Spot::of_cohort(&spot))).collect())
}

pub async fn forget_ended(db: &mut Connection, after: Span) -> Result<()> {
    let query = sqlx::query(
        "delete from jobs where id = any(array(
             select id from jobs where status <> 'running' and updated_at < now() - $1 * interval '1 millisecond'
             for update skip locked))",
    );
    query.bind(after.millis as f64).execute(db).await?;
    Ok(())
}
