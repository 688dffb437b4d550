//! A tick that an operator asks for, and what became of it.

use std::time::Duration;

use baton_core::{Address, InternalMessage, QueueName, Result, envelope::DEAD_LETTER_PROPERTIES};
use baton_model::MessageId;
use baton_store as store;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Schedules;
use crate::{inbound::place, node::UnitOfWork};

/// How long a caller waits for a process to be given the tick.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);
const PAGE: usize = 1000;

#[derive(Clone, Debug)]
pub enum TickOutcome {
    /// A process has it, or a queue that no process takes it from.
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
        // One that is damaged has lost its target.
        schedule.timetable()?;
        let tick = schedule.fire(work.view.now, true);
        let id = MessageId(Uuid::now_v7());
        let is_unrouted = place(&mut work.outbox, &tick, tick.message.stamp(id, work.view.now), None);
        store::schedules::save(&mut work.db, &schedule).await?;
        let mut takers = Vec::new();
        for address in processes_addresses(&work) {
            let dead_letters = QueueName::dead_letters_of(&address);
            let last_dead = store::messages::last(&mut work.db, &dead_letters).await?;
            let queue = match &address {
                Address::Queue(name) => Some(QueueName::from_stored(name)),
                Address::Operation { .. } | Address::Topic { .. } => None,
            };
            takers.push(Taker { queue, dead_letters, last_dead });
        }
        work.commit().await?;
        // The tick is stored, so a failure to look must not read as a refusal.
        let outcome = self.follow_tick(id, &takers).await.unwrap_or(TickOutcome::Pending);
        Ok((id, if is_unrouted { TickOutcome::Unrouted } else { outcome }))
    }

    async fn follow_tick(&self, tick: MessageId, takers: &[Taker]) -> Result<TickOutcome> {
        let (deadline, mut outcome) = (Instant::now() + PATIENCE, TickOutcome::Sent);
        for Taker { queue, dead_letters, last_dead } in takers {
            if !self.is_taken_by(deadline, queue.as_ref()).await? {
                outcome = TickOutcome::Pending;
                continue;
            }
            let (mut db, mut after) = (self.database.connection().await?, *last_dead);
            while let page @ [.., (last, _)] = &store::skips::page(&mut db, dead_letters, after, PAGE, false).await?[..]
            {
                if let Some((_, dead)) = page.iter().find(|(_, dead)| dead.message.id == tick) {
                    let reason = dead.message.fields.properties.get(DEAD_LETTER_PROPERTIES[0]);
                    return Ok(TickOutcome::Dead(reason.map(ToString::to_string).unwrap_or_default()));
                }
                after = *last;
            }
        }
        Ok(outcome)
    }

    /// Waits for processes to be given all that is now in the queue, or else among the internal messages. A message
    /// leaves either in the transaction that delivers it or makes a dead letter of it.
    async fn is_taken_by(&self, deadline: Instant, queue: Option<&QueueName>) -> Result<bool> {
        let mut last = None;
        while Instant::now() < deadline {
            let (first, latest) = store::schedules::in_transit(&mut *self.database.connection().await?, queue).await?;
            if first.is_none() || first > *last.get_or_insert(latest) {
                return Ok(true);
            }
            sleep(PAUSE).await;
        }
        Ok(false)
    }
}

/// A place from which a process takes the tick, and its dead letters as they were before.
struct Taker {
    /// `None` for an internal message.
    queue: Option<QueueName>,
    dead_letters: QueueName,
    last_dead: i64,
}

/// Where processes will find what the transaction sends.
fn processes_addresses(work: &UnitOfWork<'_>) -> Vec<Address> {
    let queued = work.outbox.messages.iter().filter(|message| work.view.catalog.listens_to(message.queue.as_str()));
    let internal = work.outbox.internal.iter().filter_map(|(internal, _)| match internal {
        InternalMessage::Message { address, .. } => Some(address.clone()),
        _ => None,
    });
    queued.map(|message| message.queue.address()).chain(internal).collect()
}
