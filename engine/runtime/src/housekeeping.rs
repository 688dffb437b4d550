//! What every node does about once a second: look for work that nobody announced, and tidy up.
//!
//! It looks on behalf of the other background tasks too, so that an idle node asks PostgreSQL next to nothing.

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
    store::{self, Connection, locks::DeploymentLock},
};

const PERIOD: Duration = Duration::from_secs(1);
/// A round looks at every queue that a process takes from, so a run of deployments does not get one each.
const LEAST_GAP: Duration = Duration::from_millis(50);

/// What a round leaves to another task, since it may wait for the locks of a frozen node.
struct Tidying {
    silent: Vec<Uuid>,
    has_spent_versions: bool,
}

pub async fn keep_house(node: Arc<Node>) {
    // After an outage every node looks silent, so a node judges others only once it has been in touch for a while.
    let mut in_touch_since = Instant::now();
    let mut under_way = JoinSet::new();
    loop {
        // Before the round, so that it does not find work that has been done by the time it is begun.
        under_way.try_join_next();
        match round(&node, in_touch_since.elapsed() >= SILENCE / 2).await {
            Ok(tidying) if under_way.is_empty() && (tidying.has_spent_versions || !tidying.silent.is_empty()) => {
                let node = node.clone();
                under_way.spawn(async move { tidy(&node, tidying).await.map_err(|error| error.log("Tidying failed")) });
            }
            Ok(_) => {}
            Err(error) => {
                in_touch_since = Instant::now();
                error.log("Housekeeping failed");
            }
        }
        sleep(LEAST_GAP).await;
        timeout(PERIOD - LEAST_GAP, node.poll_now.notified()).await.ok();
    }
}

async fn round(node: &Node, may_judge: bool) -> Result<Tidying> {
    let mut db = node.background_connection().await?;
    node.keyring.follow(&mut db).await.unwrap_or_else(|error| error.log("Cannot read the tokens"));
    let catalog = node.cache.view(&mut db).await?.catalog;
    schedule_upcoming(node, &mut db, None).await?;
    for queue in store::schedule::queues_with_input(&mut db, &Vec::from_iter(catalog.queues())).await? {
        node.agenda.schedule(Source::Queue(QueueName::from_stored(&queue)), Duration::ZERO);
    }
    let chores = store::schedule::chores(&mut db, 2 * PERIOD, SILENCE).await?;
    if chores.calls {
        node.react(&Signal::Calls);
    }
    if chores.jobs_or_ticks {
        node.signals.wake(&Signal::Changed);
    }

    let candidates = catalog.with_old_versions();
    let has_spent_versions = !candidates.is_empty() && !store::catalog::spent(&mut db, &candidates).await?.is_empty();
    drop(db);

    if chores.counts {
        roll_up_counters(node).await?;
    }
    let silent = chores.silent.into_iter().filter(|other| may_judge && *other != node.id).collect();
    Ok(Tidying { silent, has_spent_versions })
}

async fn tidy(node: &Node, Tidying { silent, has_spent_versions }: Tidying) -> Result<()> {
    for other in silent {
        tracing::info!(node = %other, "Taking over from a node that has fallen silent");
        retire(node, other).await?;
    }
    if has_spent_versions {
        deploy::retire_spent_versions(node).await?;
    }
    Ok(())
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

async fn roll_up_counters(node: &Node) -> Result<()> {
    let (mut db, _) = node.unless_down(node.turns.begin(DeploymentLock::Unneeded)).await?;
    if store::locks::try_lock(&mut db, &[KeyId::job("counters")]).await? {
        store::counters::roll_up(&mut db).await?;
    }
    db.commit().await
}

/// Frees all that a node held. Its row goes last, so that an interrupted attempt is repeated.
pub async fn retire(node: &Node, retired: Uuid) -> Result<()> {
    let sessions = store::nodes::sessions(&mut *node.connection().await?, retired).await?;
    for session in sessions {
        broker::end_session(node, session).await?;
    }
    let mut db = node.connection().await?;
    store::calls::release(&mut db, retired, &[]).await?;
    store::nodes::remove(&mut db, retired).await?;
    node.react(&Signal::Calls);
    Ok(())
}
