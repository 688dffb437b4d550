//! What every node does about once a second: look for work that nobody announced, and tidy up.
//!
//! It looks on behalf of the other background tasks too, so that an idle node asks PostgreSQL next to nothing. Looking
//! only reads. Each chore that writes runs in a task of its own, so that one which fails or waits holds up no other.

use std::{sync::Arc, time::Duration};

use baton_core::{KeyId, Lane, QueueName, Result, Signal};
use baton_store::{self as store, due::Chores, locks::DeploymentLock};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use uuid::Uuid;

use crate::{
    access::Access,
    broker::Broker,
    definitions::Deployments,
    node::{Database, Definitions, SILENCE, Wakeups},
    telemetry::{Health, Telemetry},
};

const PERIOD: Duration = Duration::from_secs(1);
/// A round looks at every queue that a process takes from, so a run of deployments does not get one each.
const LEAST_GAP: Duration = Duration::from_millis(50);

/// Work that writes, and so may wait for the locks of a frozen node.
struct Chore {
    health: Arc<Health>,
    under_way: JoinSet<()>,
}

impl Chore {
    fn new(housekeeping: &Housekeeping, task: &'static str) -> Self {
        Self { health: Arc::new(housekeeping.telemetry.health(task, "")), under_way: JoinSet::new() }
    }

    /// Before a round, so that the round does not find work that has been done by the time it is begun.
    fn forget_ended(&mut self) {
        self.under_way.try_join_next();
    }

    /// Begins it if it is due, unless it is still under way.
    fn begin_if(&mut self, is_due: bool, work: impl Future<Output = Result<()>> + Send + 'static) {
        if !is_due {
            self.health.recovered();
        } else if self.under_way.is_empty() {
            let health = self.health.clone();
            self.under_way.spawn(async move { health.note(work.await).unwrap_or_default() });
        }
    }
}

/// What a round has found. Each part is looked for even if another could not be.
struct Found {
    announced: Result<()>,
    chores: Result<Chores>,
    has_spent_versions: Result<bool>,
}

pub struct Housekeeping {
    pub(crate) node_id: Uuid,
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) access: Arc<Access>,
    pub(crate) broker: Arc<Broker>,
    pub(crate) deployments: Arc<Deployments>,
}

impl Housekeeping {
    pub(crate) async fn run(self: Arc<Self>) {
        // After an outage every node looks silent, so a node judges others only once it has been in touch for a while.
        let mut in_touch_since = Instant::now();
        let health = self.telemetry.health("polling", "");
        let [mut counters, mut takeover, mut versions] =
            ["counters", "takeover", "versions"].map(|task| Chore::new(&self, task));
        loop {
            [&mut counters, &mut takeover, &mut versions].into_iter().for_each(Chore::forget_ended);
            let may_judge = in_touch_since.elapsed() >= SILENCE / 2;
            let found = self.look().await;
            if !found.as_ref().is_ok_and(|found| found.chores.is_ok()) {
                in_touch_since = Instant::now();
            }
            health.note(found.and_then(|Found { announced, chores, has_spent_versions }| {
                let chores = chores.map(|chores| {
                    counters.begin_if(chores.counts, self.clone().roll_up_counters());
                    let silent =
                        Vec::from_iter(chores.silent.into_iter().filter(|other| may_judge && *other != self.node_id));
                    takeover.begin_if(!silent.is_empty(), self.clone().take_over(silent));
                });
                let spent = has_spent_versions.map(|is_due| {
                    let own = self.clone();
                    versions.begin_if(is_due, async move { Box::pin(own.deployments.retire_spent_versions()).await });
                });
                announced.and(chores).and(spent)
            }));
            sleep(LEAST_GAP).await;
            timeout(PERIOD - LEAST_GAP, self.wakeups.poll_now.notified()).await.ok();
        }
    }

    async fn look(&self) -> Result<Found> {
        let mut db = self.database.background_connection().await?;
        let tokens = self.access.cache.follow(&mut db).await;
        let view = self.definitions.view(&mut db).await.map(drop);
        let lanes = self.wakeups.lanes.schedule_upcoming(&mut db, None).await;
        let catalog = self.definitions.catalog();
        let queues = store::due::queues_with_input(&mut db, &Vec::from_iter(catalog.queues())).await;
        for queue in queues.iter().flatten() {
            self.wakeups.lanes.schedule(Lane::Queue(QueueName::from_stored(queue)), Duration::ZERO);
        }
        let chores = store::due::chores(&mut db, 2 * PERIOD, SILENCE).await;
        for kind in chores.iter().flat_map(|chores| &chores.calls) {
            self.wakeups.wake(&Signal::Calls(kind.as_str().into()));
        }
        if chores.as_ref().is_ok_and(|chores| chores.jobs_or_ticks) {
            self.wakeups.wake(&Signal::Changed);
        }
        let has_spent_versions = match &catalog.with_old_versions()[..] {
            [] => Ok(false),
            candidates => store::catalog::spent(&mut db, candidates).await.map(|spent| !spent.is_empty()),
        };
        Ok(Found { announced: tokens.and(view).and(lanes).and(queues.map(drop)), chores, has_spent_versions })
    }

    async fn roll_up_counters(self: Arc<Self>) -> Result<()> {
        let (mut db, _) = self.database.unless_down(self.database.background.begin(DeploymentLock::Unneeded)).await?;
        if store::locks::try_lock(&mut db, &[KeyId::job("counters")]).await? {
            store::counters::roll_up(&mut db).await?;
        }
        db.commit().await
    }

    async fn take_over(self: Arc<Self>, silent: Vec<Uuid>) -> Result<()> {
        let mut outcome = Ok(());
        for other in silent {
            let retired = self.retire(other).await;
            if retired.is_ok() {
                tracing::info!(node = %other, "Took over from a node that has fallen silent");
                self.wakeups.poll_now.notify_one();
            }
            outcome = outcome.and(retired);
        }
        outcome
    }

    /// Frees all that a node held, or as much as it can. Its row stays while it holds anything, so that this is repeated.
    pub(crate) async fn retire(&self, retired: Uuid) -> Result<()> {
        let sessions = store::nodes::sessions(&mut *self.database.connection().await?, retired).await?;
        let outcome = self.broker.end_sessions(&sessions).await;
        outcome.and(store::nodes::remove(&mut *self.database.connection().await?, retired).await)
    }
}
