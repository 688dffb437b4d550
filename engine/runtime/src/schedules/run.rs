//! A tick that an operator asks for, and what became of it.

use std::time::Duration;

use baton_core::{
    Result,
    envelope::{Address, DEAD_LETTER_PROPERTIES},
    queue::QueueName,
    schedule::ScheduleTarget,
};
use baton_model::{Destination, MessageId};
use baton_store as store;
use tokio::time::{Instant, sleep};

use super::{Schedules, ticker};

/// How long a caller waits for a process to be given the tick.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);
const PAGE: usize = 1000;

#[derive(Clone, Debug)]
pub enum TickOutcome {
    /// A queue or a process has it.
    Sent,
    /// It is stored, and its process has not been given it yet.
    Pending,
    /// Nobody subscribes to it.
    Unrouted,
    /// It became a dead letter, for this reason.
    Dead(String),
}

impl Schedules {
    /// Sends a tick now, even if the schedule is paused. Its other ticks stay as they are.
    pub async fn run_schedule(&self, name: &str) -> Result<(MessageId, TickOutcome)> {
        let (mut work, mut schedule) = self.lock_schedule(name).await?;
        let now = work.view.now;
        let tick = ticker::fire(&mut work, &mut schedule, now, true);
        store::schedules::save(&mut work.db, &schedule).await?;
        let outcome = match schedule.target {
            ScheduleTarget::Destination(to) => {
                let is_unrouted = matches!(&to, Destination::Topic(topic)
                    if work.view.catalog.subscribers(topic, &tick).is_empty()
                        && work.view.topology.queues_for(&to, &tick).is_empty());
                work.commit().await?;
                if is_unrouted { TickOutcome::Unrouted } else { TickOutcome::Sent }
            }
            ScheduleTarget::Operation { process, operation } => {
                let dead_letters = QueueName::dead_letters_of(&Address::Operation { process, operation });
                let before = store::messages::last(&mut work.db, &dead_letters).await?;
                work.commit().await?;
                // The tick is stored, so a failure to look must not read as a refusal.
                self.follow_tick(tick.id, &dead_letters, before).await.unwrap_or(TickOutcome::Pending)
            }
        };
        Ok((tick.id, outcome))
    }

    /// Mail leaves its table in the transaction that delivers it or makes a dead letter of it.
    async fn follow_tick(&self, tick: MessageId, dead_letters: &QueueName, mut after: i64) -> Result<TickOutcome> {
        let deadline = Instant::now() + PATIENCE;
        let (mut first, last) = store::schedules::internal_in_transit(&mut *self.database.connection().await?).await?;
        while first.is_some() && first <= last {
            if Instant::now() >= deadline {
                return Ok(TickOutcome::Pending);
            }
            sleep(PAUSE).await;
            first = store::schedules::internal_in_transit(&mut *self.database.connection().await?).await?.0;
        }
        let mut db = self.database.connection().await?;
        loop {
            let page = store::skips::page(&mut db, dead_letters, after, PAGE, false).await?;
            if let Some((_, dead)) = page.iter().find(|(_, dead)| dead.message.id == tick) {
                let reason = dead.message.fields.properties.get(DEAD_LETTER_PROPERTIES[0]);
                return Ok(TickOutcome::Dead(reason.map(ToString::to_string).unwrap_or_default()));
            }
            let Some((last, _)) = page.last() else { return Ok(TickOutcome::Sent) };
            after = *last;
        }
    }
}
