//! What every node does about once a second: look for work that nobody announced, and tidy up.
//!
//! It looks on behalf of the other background tasks too, so that an idle node asks PostgreSQL next to nothing. Looking
//! only reads. Each chore that writes runs in a task of its own, so that one which fails or waits holds up no other.

use std::{sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use uuid::Uuid;

use crate::{
    Result,
    broker::{self, QueueName},
    deploy,
    heart::SILENCE,
    key::KeyId,
    lanes::Source,
    node::Node,
    signals::Signal,
    store::{self, Connection, locks::DeploymentLock, schedule::Chores},
    telemetry::Health,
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
    fn new(node: &Node, task: &'static str) -> Self {
        Self { health: Arc::new(node.health(task, "")), under_way: JoinSet::new() }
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

pub async fn keep_house(node: Arc<Node>) {
    // After an outage every node looks silent, so a node judges others only once it has been in touch for a while.
    let mut in_touch_since = Instant::now();
    let health = node.health("polling", "");
    let [mut counters, mut takeover, mut versions] =
        ["counters", "takeover", "versions"].map(|task| Chore::new(&node, task));
    loop {
        [&mut counters, &mut takeover, &mut versions].into_iter().for_each(Chore::forget_ended);
        let may_judge = in_touch_since.elapsed() >= SILENCE / 2;
        let found = look(&node).await;
        if !found.as_ref().is_ok_and(|found| found.chores.is_ok()) {
            in_touch_since = Instant::now();
        }
        health.note(found.and_then(|Found { announced, chores, has_spent_versions }| {
            let chores = chores.map(|chores| {
                counters.begin_if(chores.counts, roll_up_counters(node.clone()));
                let silent = Vec::from_iter(chores.silent.into_iter().filter(|other| may_judge && *other != node.id));
                takeover.begin_if(!silent.is_empty(), take_over(node.clone(), silent));
            });
            let spent = has_spent_versions.map(|is_due| {
                let node = node.clone();
                versions.begin_if(is_due, async move { Box::pin(deploy::retire_spent_versions(&node)).await });
            });
            announced.and(chores).and(spent)
        }));
        sleep(LEAST_GAP).await;
        timeout(PERIOD - LEAST_GAP, node.poll_now.notified()).await.ok();
    }
}

async fn look(node: &Node) -> Result<Found> {
    let mut db = node.background_connection().await?;
    let tokens = node.keyring.follow(&mut db).await;
    let view = node.cache.view(&mut db).await.map(drop);
    let sources = schedule_upcoming(node, &mut db, None).await;
    let catalog = node.cache.catalog();
    let queues = store::schedule::queues_with_input(&mut db, &Vec::from_iter(catalog.queues())).await;
    for queue in queues.iter().flatten() {
        node.agenda.schedule(Source::Queue(QueueName::from_stored(queue)), Duration::ZERO);
    }
    let chores = store::schedule::chores(&mut db, 2 * PERIOD, SILENCE).await;
    if chores.as_ref().is_ok_and(|chores| chores.calls) {
        node.react(&Signal::Calls);
    }
    if chores.as_ref().is_ok_and(|chores| chores.jobs_or_ticks) {
        node.signals.wake(&Signal::Changed);
    }
    let has_spent_versions = match &catalog.with_old_versions()[..] {
        [] => Ok(false),
        candidates => store::catalog::spent(&mut db, candidates).await.map(|spent| !spent.is_empty()),
    };
    Ok(Found { announced: tokens.and(view).and(sources).and(queues.map(drop)), chores, has_spent_versions })
}

/// For every source, or for `only` one that has just been served.
pub async fn schedule_upcoming(node: &Node, db: &mut Connection, only: Option<&Source>) -> Result<()> {
    // What is still due after being served may be locked by somebody else, and is not worth spinning on.
    let least = if only.is_some() { Duration::from_millis(1) } else { Duration::ZERO };
    for (source, after) in store::schedule::upcoming(db).await? {
        if only.is_none_or(|only| *only == source) {
            node.agenda.schedule(source, after.max(least));
        }
    }
    Ok(())
}

async fn roll_up_counters(node: Arc<Node>) -> Result<()> {
    let (mut db, _) = node.unless_down(node.turns.begin(DeploymentLock::Unneeded)).await?;
    if store::locks::try_lock(&mut db, &[KeyId::job("counters")]).await? {
        store::counters::roll_up(&mut db).await?;
    }
    db.commit().await
}

async fn take_over(node: Arc<Node>, silent: Vec<Uuid>) -> Result<()> {
    let mut outcome = Ok(());
    for other in silent {
        let retired = retire(&node, other).await;
        if retired.is_ok() {
            tracing::info!(node = %other, "Took over from a node that has fallen silent");
        }
        outcome = outcome.and(retired);
    }
    outcome
}

/// Frees all that a node held, or as much as it can. Its row stays while it holds anything, so that this is repeated.
pub async fn retire(node: &Node, retired: Uuid) -> Result<()> {
    let mut db = node.connection().await?;
    let mut outcome = store::calls::release(&mut db, retired, &[]).await;
    node.react(&Signal::Calls);
    let sessions = store::nodes::sessions(&mut db, retired).await?;
    drop(db);
    for session in sessions {
        outcome = outcome.and(broker::end_session(node, session).await);
    }
    outcome.and(store::nodes::remove(&mut *node.connection().await?, retired).await)
}
