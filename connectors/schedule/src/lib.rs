//! Sends the ticks of schedules as they fall due, and decides what becomes of those that were missed or would overlap.

use std::{sync::Arc, time::Duration};

use baton_connector::{Connectors, Context, Due, Schedules, Source, async_trait};
use baton_core::{ErrorKind, Record, Result, Schedule};
use baton_model::{
    Span, Timestamp,
    schedule::{Missed, Overlap},
};
use tokio::time::timeout;

/// Ticks of one schedule in one transaction.
const BATCH: usize = 32;
/// A tick that is later than this was missed, even if this node seemed to be running.
const MOST_LATENESS: Span = Span::from_secs(-30);
/// What is still due after a round is probably in another node's hands.
const LEAST_PAUSE: Duration = Duration::from_millis(10);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// The node wakes it for a tick that it has not been told of.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub fn install(connectors: &mut Connectors) -> Result<(), String> {
    connectors.sources.push(Arc::new(Ticker));
    Ok(())
}

struct Ticker;

#[async_trait]
impl Source for Ticker {
    async fn run(self: Arc<Self>, context: Context) {
        let (mut schedules, health) = (context.inbound.schedules(), context.inbound.health("schedules", ""));
        let mut running_since = None;
        loop {
            let outcome = round(&mut *schedules, &mut running_since).await;
            // One lost connection is no downtime.
            running_since.take_if(|_| outcome.as_ref().is_err_and(|error| error.kind != ErrorKind::Interrupted));
            outcome.as_ref().map_or_else(|error| health.met(error), |_| health.recovered());
            let pause = outcome.unwrap_or(AFTER_FAILURE).clamp(LEAST_PAUSE, LONGEST_PAUSE);
            if context.unless_stopping(timeout(pause, schedules.changed())).await.is_none() {
                return;
            }
        }
    }
}

/// Says how long it is until the next tick.
async fn round(schedules: &mut dyn Schedules, running_since: &mut Option<Timestamp>) -> Result<Duration> {
    let (now, next) = schedules.next().await?;
    let since = *running_since.get_or_insert(now);
    if next.is_none_or(|next| next > now) {
        return Ok(next.map_or(LONGEST_PAUSE, |next| next.since(now)));
    }
    schedules.commit(&|schedule, due| advance(schedule, due, since)).await.map(|()| Duration::ZERO)
}

fn advance(schedule: &mut Schedule, Due { now, mut is_running, is_retired }: Due, since: Timestamp) -> Vec<Record> {
    let Ok(timetable) = schedule.timetable().inspect_err(|error| tracing::error!("Pausing {}: {error}", schedule.name))
    else {
        (schedule.paused, schedule.next_at) = (true, None);
        return Vec::new();
    };
    let missed_until = since.max(now.plus(MOST_LATENESS));
    if let Some(first) = schedule.next_at.filter(|first| *first <= missed_until) {
        schedule.next_at = match schedule.plan.missed {
            Missed::All => Some(first),
            Missed::Once => Some(timetable.latest(first, missed_until)),
            Missed::Skip => timetable.after(timetable.latest(first, missed_until)),
        };
    }
    let mut ticks = Vec::new();
    for _ in 0..BATCH {
        let Some(tick) = schedule.next_at.filter(|tick| *tick <= now) else { break };
        // Ticks that are all to be made up for wait for each other instead.
        if is_retired || (is_running && !(schedule.plan.missed == Missed::All && tick <= missed_until)) {
            schedule.skipped += 1;
        } else {
            ticks.push(schedule.fire(tick, false));
            is_running = schedule.plan.overlap == Overlap::Skip;
        }
        schedule.next_at = timetable.after(tick);
    }
    ticks
}
