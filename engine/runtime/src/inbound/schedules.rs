//! The schedules that are due. A tick and its schedule's next time commit together, under the lock of the schedule's
//! row, so each tick is sent once however many nodes look.

use baton_connector::{Advance, Due, Schedules, async_trait};
use baton_core::{CounterKind, KeyId, QueueName, Result, Schedule, ScheduleTarget, Signal};
use baton_model::{MessageId, Timestamp, schedule::Overlap};
use baton_store::{self as store, Connection, locks::DeploymentLock};
use uuid::Uuid;

use super::admit::place;
use crate::node::{Database, Purpose, Watch};

/// Schedules in one transaction.
const BATCH: usize = 32;

pub struct StoredSchedules<'a> {
    database: &'a Database,
    watch: Watch<'a>,
}

impl<'a> StoredSchedules<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database, watch: database.wakeups.watch(Signal::Changed) }
    }
}

#[async_trait]
impl Schedules for StoredSchedules<'_> {
    async fn next(&mut self) -> Result<(Timestamp, Option<Timestamp>)> {
        self.database.check()?;
        store::schedules::next(&mut *self.database.background_connection().await?).await
    }

    async fn commit(&mut self, advance: Advance<'_>) -> Result<()> {
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Shared).await?;
        let (now, catalog) = (work.view.now, work.view.catalog.clone());
        for mut schedule in store::schedules::lock_due(&mut work.db, now, BATCH).await? {
            let is_running = schedule.plan.overlap == Overlap::Skip && is_running(&mut work.db, &schedule).await?;
            let is_retired =
                matches!(&schedule.target, ScheduleTarget::Operation { process, .. } if catalog.is_retired(process));
            for tick in advance(&mut schedule, Due { now, is_running, is_retired }) {
                place(&mut work.outbox, &tick, tick.message.stamp(MessageId(Uuid::now_v7()), now), None);
            }
            store::schedules::save(&mut work.db, &schedule).await?;
        }
        work.commit().await
    }

    async fn changed(&mut self) {
        self.watch.signalled().await;
    }
}

async fn is_running(db: &mut Connection, schedule: &Schedule) -> Result<bool> {
    let ScheduleTarget::Destination(to) = &schedule.target else {
        return store::schedules::is_owned(db, KeyId::schedule(&schedule.name)).await;
    };
    let Some(queue) = QueueName::of(to) else { return Ok(false) };
    let counts = store::counters::read(db, CounterKind::Queue, &[queue.as_str()]).await?;
    Ok(counts.values().any(|counts| counts.depth() > 0))
}
