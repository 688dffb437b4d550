//! Schedules. Whoever changes or fires one holds the deployment lock and the schedule's row.

use baton_core::{KeyId, QueueName, Result, Schedule, ScheduleTarget};
use baton_model::{Destination, Timestamp, schedule::Plan};
use sqlx::{Row, postgres::PgRow};

use crate::{Connection, Time, codec, time};

/// One that is damaged gets a plan that is none. So it is paused when it falls due, and can be replaced or deleted.
fn from_row(row: &PgRow) -> Result<Schedule> {
    let stand_in =
        |_| (Plan::new("damaged"), ScheduleTarget::Destination(Destination::Queue("baton.schedules".into())), None);
    let (plan, target, declared) = codec::decode("schedule", row.try_get("definition")?).unwrap_or_else(stand_in);
    let time = |name| row.try_get::<Option<Time>, _>(name).map(|at| at.map(Timestamp::from));
    Ok(Schedule {
        name: row.try_get("name")?,
        plan,
        target,
        declared,
        paused: row.try_get("paused")?,
        next_at: time("next_at")?,
        last_at: time("last_at")?,
        fired: row.try_get("fired")?,
        skipped: row.try_get("skipped")?,
    })
}

pub async fn list(db: &mut Connection, after: &str, limit: usize) -> Result<Vec<Schedule>> {
    let query = sqlx::query("select * from schedules where name > $1 order by name limit $2");
    query.bind(after).bind(limit as i64).fetch_all(db).await?.iter().map(from_row).collect()
}

pub async fn read(db: &mut Connection, name: &str) -> Result<Option<Schedule>> {
    let query = sqlx::query("select * from schedules where name = $1");
    query.bind(name).fetch_optional(db).await?.as_ref().map(from_row).transpose()
}

pub async fn lock(db: &mut Connection, name: &str) -> Result<Option<Schedule>> {
    let query = sqlx::query("select * from schedules where name = $1 for update");
    query.bind(name).fetch_optional(db).await?.as_ref().map(from_row).transpose()
}

pub async fn lock_due(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<Schedule>> {
    let query =
        sqlx::query("select * from schedules where next_at <= $1 order by next_at limit $2 for update skip locked");
    query.bind(time(now)).bind(limit as i64).fetch_all(db).await?.iter().map(from_row).collect()
}

/// The time, and that of the earliest tick.
pub async fn next(db: &mut Connection) -> Result<(Timestamp, Option<Timestamp>)> {
    let query = sqlx::query_as("select clock_timestamp(), (select min(next_at) from schedules)");
    let (now, next): (Time, Option<Time>) = query.fetch_one(db).await?;
    Ok((now.into(), next.map(Timestamp::from)))
}

pub async fn save(db: &mut Connection, schedule: &Schedule) -> Result<()> {
    let query = sqlx::query(
        "insert into schedules (name, process, definition, paused, next_at, last_at, fired, skipped)
         values ($1, $2, $3, $4, $5, $6, $7, $8)
         on conflict (name) do update
         set definition = $3, paused = $4, next_at = $5, last_at = $6, fired = $7, skipped = $8",
    );
    let query = query
        .bind(&schedule.name)
        .bind(schedule.owner())
        .bind(codec::encode(&(&schedule.plan, &schedule.target, &schedule.declared)))
        .bind(schedule.paused)
        .bind(schedule.next_at.map(time))
        .bind(schedule.last_at.map(time))
        .bind(schedule.fired)
        .bind(schedule.skipped);
    query.execute(db).await?;
    Ok(())
}

pub async fn remove(db: &mut Connection, name: &str) -> Result<()> {
    sqlx::query("delete from schedules where name = $1").bind(name).execute(db).await?;
    Ok(())
}

/// Removes those that the process declared and no longer does.
pub async fn remove_others(db: &mut Connection, process: &str, kept: &[&str]) -> Result<()> {
    let query = sqlx::query("delete from schedules where process = $1 and name <> all($2)");
    query.bind(process).bind(kept).execute(db).await?;
    Ok(())
}

/// Whether a live instance has the exclusive key. Without the key's lock, the answer may be a moment old.
pub async fn is_owned(db: &mut Connection, exclusive_key: KeyId) -> Result<bool> {
    let query = sqlx::query_scalar("select exists (select from key_owners where key = $1)");
    Ok(query.bind(exclusive_key.0).fetch_one(db).await?)
}

/// The numbers of the first and the last message that processes have yet to be given: of the queue, or else of the
/// internal ones. Those that are delayed do not count.
pub async fn in_transit(db: &mut Connection, queue: Option<&QueueName>) -> Result<(Option<i64>, Option<i64>)> {
    let query = match queue {
        Some(queue) => sqlx::query_as(
            "select min(seq), max(seq) from messages where queue = $1 and not declined and hidden_until is null",
        )
        .bind(queue.as_str()),
        None => sqlx::query_as("select min(seq), max(seq) from mail where due_at is null"),
    };
    Ok(query.fetch_one(db).await?)
}
