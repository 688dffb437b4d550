//! Fires the ticks that are due. A tick's message and the schedule's next time commit together, under the lock of its
//! row, so each tick is sent once however many nodes look.

use std::{sync::Arc, time::Duration};

use baton_core::{
    ErrorKind, Result,
    counters::CounterKind,
    envelope::{Address, Envelope},
    key::KeyId,
    queue::QueueName,
    schedule::{Schedule, ScheduleTarget},
    signal::Signal,
};
use baton_model::{
    Message, MessageId, Outgoing, Span, Timestamp,
    schedule::{Missed, Overlap},
};
use baton_store::{self as store, locks::DeploymentLock};
use tokio::time::Instant;
use uuid::Uuid;

use super::Schedules;
use crate::node::{Purpose, UnitOfWork};

/// Schedules in one transaction, and ticks of each.
const BATCH: usize = 32;
/// A tick that is later than this was missed, even if this node seemed to be running.
const MOST_LATENESS: Span = Span::from_secs(-30);
/// What is still due after a round is probably in another node's hands.
const LEAST_PAUSE: Duration = Duration::from_millis(10);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Housekeeping wakes it for a tick that it has not been told of.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub async fn keep_time(schedules: Arc<Schedules>) {
    let mut watch = schedules.wakeups.watch(Signal::Changed);
    let mut running_since = None;
    let health = schedules.telemetry.health("schedules", "");
    loop {
        let outcome = round(&schedules, &mut running_since).await;
        // One lost connection is no downtime.
        running_since.take_if(|_| outcome.as_ref().is_err_and(|error| error.kind != ErrorKind::Interrupted));
        let pause = health.note(outcome).unwrap_or(AFTER_FAILURE);
        if !schedules.shutdown.rest(&mut watch, Instant::now() + pause.clamp(LEAST_PAUSE, LONGEST_PAUSE)).await {
            return;
        }
    }
}

/// Says how long it is until the next tick.
async fn round(schedules: &Schedules, running_since: &mut Option<Timestamp>) -> Result<Duration> {
    schedules.database.check()?;
    let (now, next) = store::schedules::next(&mut *schedules.database.background_connection().await?).await?;
    let since = *running_since.get_or_insert(now);
    if next.is_none_or(|next| next > now) {
        return Ok(next.map_or(LONGEST_PAUSE, |next| next.since(now)));
    }
    let mut work = schedules.database.begin(Purpose::Background, DeploymentLock::Shared).await?;
    let missed_until = since.max(work.view.now.plus(MOST_LATENESS));
    for mut schedule in store::schedules::lock_due(&mut work.db, work.view.now, BATCH).await? {
        advance(&mut work, &mut schedule, missed_until).await?;
        store::schedules::save(&mut work.db, &schedule).await?;
    }
    work.commit().await.map(|()| Duration::ZERO)
}

async fn advance(work: &mut UnitOfWork<'_>, schedule: &mut Schedule, missed_until: Timestamp) -> Result<()> {
    let Ok(timetable) = schedule.timetable().inspect_err(|error| tracing::error!("Pausing {}: {error}", schedule.name))
    else {
        (schedule.paused, schedule.next_at) = (true, None);
        return Ok(());
    };
    if let Some(first) = schedule.next_at.filter(|first| *first <= missed_until) {
        schedule.next_at = match schedule.plan.missed {
            Missed::All => Some(first),
            Missed::Once => Some(timetable.latest(first, missed_until)),
            Missed::Skip => timetable.after(timetable.latest(first, missed_until)),
        };
    }
    let mut running = schedule.plan.overlap == Overlap::Skip && is_running(work, schedule).await?;
    let is_retired = |process: &str| work.view.catalog.is_retired(process);
    let retired = matches!(&schedule.target, ScheduleTarget::Operation { process, .. } if is_retired(process));
    for _ in 0..BATCH {
        let Some(tick) = schedule.next_at.filter(|tick| *tick <= work.view.now) else { break };
        // Ticks that are all to be made up for wait for each other instead.
        if retired || (running && !(schedule.plan.missed == Missed::All && tick <= missed_until)) {
            schedule.skipped += 1;
        } else {
            fire(work, schedule, tick, false);
            running = schedule.plan.overlap == Overlap::Skip;
        }
        schedule.next_at = timetable.after(tick);
    }
    Ok(())
}

async fn is_running(work: &mut UnitOfWork<'_>, schedule: &Schedule) -> Result<bool> {
    let ScheduleTarget::Destination(to) = &schedule.target else {
        return store::schedules::is_owned(&mut work.db, KeyId::schedule(&schedule.name)).await;
    };
    let Some(queue) = QueueName::of(to) else { return Ok(false) };
    let counts = store::counters::read(&mut work.db, CounterKind::Queue, &[queue.as_str()]).await?;
    Ok(counts.values().any(|counts| counts.depth() > 0))
}

pub(super) fn fire(work: &mut UnitOfWork<'_>, schedule: &mut Schedule, tick: Timestamp, manual: bool) -> Message {
    let id = MessageId(Uuid::now_v7());
    let message = Outgoing::new(schedule.plan.tick(&schedule.name, tick, manual)).stamp(id, work.view.now);
    match schedule.target.clone() {
        ScheduleTarget::Destination(to) => {
            work.outbox.send(&to, message.clone(), None);
        }
        ScheduleTarget::Operation { process, operation } => {
            // The gate shows whether a run is live, and keeps a tick that is already on its way from overlapping it.
            let exclusive_key = (schedule.plan.overlap == Overlap::Skip).then(|| KeyId::schedule(&schedule.name).0);
            let envelope = Envelope { exclusive_key, ..Envelope::new(message.clone()) };
            work.outbox.hand_to(Address::Operation { process, operation }, envelope, None);
        }
    }
    schedule.fired += 1;
    schedule.last_at = Some(tick);
    message
}
