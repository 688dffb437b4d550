//! When stored work next falls due. This is how a node finds what nobody told it about.

use std::time::Duration;

use baton_core::{Lane, Result};
use baton_model::Timestamp;
use uuid::Uuid;

use crate::{Connection, Time};

/// How long from now each lane that has work will have some ready.
pub async fn upcoming(db: &mut Connection) -> Result<Vec<(Lane, Duration)>> {
    let query = sqlx::query_as(
        "select clock_timestamp(), array[
             (select min(wake_at) from instances where not busy),
             (select min(wake_at) from instances where busy),
             (select min(review_at) from parked),
             least((select min(due_at) from mail), (select now() from mail where due_at is null limit 1)),
             least((select min(hidden_until) from messages), (select min(expires_at) from messages where not leased))]",
    );
    let (now, times): (Time, Vec<Option<Time>>) = query.fetch_one(db).await?;
    let lanes = [Lane::Timers, Lane::Busy, Lane::Parked, Lane::Internal, Lane::Sweep];
    let due = lanes.into_iter().zip(times);
    Ok(due.filter_map(|(lane, at)| Some((lane, Timestamp::from(at?).since(now.into())))).collect())
}

/// Those of the queues that have a message which their processes have not looked at.
pub async fn queues_with_input(db: &mut Connection, queues: &[&str]) -> Result<Vec<String>> {
    if queues.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_scalar(
        "select name from unnest($1::text[]) name
         where (select true from messages where queue = name and not declined and hidden_until is null
                order by rank, seq limit 1)",
    );
    Ok(query.bind(queues).fetch_all(db).await?)
}

/// What the tasks that rest between signals would find if they looked.
#[derive(sqlx::FromRow)]
pub struct Chores {
    /// The kinds of the calls that nobody has leased.
    pub calls: Vec<String>,
    pub counts: bool,
    /// A job is running, or a schedule is due within the time given.
    pub jobs_or_ticks: bool,
    /// The nodes that have not been seen for the time given.
    pub silent: Vec<Uuid>,
}

pub async fn chores(db: &mut Connection, look_ahead: Duration, silence: Duration) -> Result<Chores> {
    let query = sqlx::query_as(
        "with recursive waiting (kind) as (
             select min(kind) from outbox where holder is null
             union all
             select (select min(kind) from outbox where holder is null and kind > waiting.kind)
             from waiting where kind is not null
         )
         select array(select kind from waiting where kind is not null) as calls,
                (select true from counter_deltas limit 1) is not null as counts,
                coalesce((select true from jobs where status = 'running' order by updated_at limit 1),
                         (select min(next_at) from schedules) < now() + make_interval(secs => $1), false) as jobs_or_ticks,
                array(select id from nodes where seen_at < now() - make_interval(secs => $2)) as silent",
    );
    Ok(query.bind(look_ahead.as_secs_f64()).bind(silence.as_secs_f64()).fetch_one(db).await?)
}
