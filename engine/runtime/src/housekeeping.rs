//! What every node does about once a second: show that it lives, look for work that nobody announced, and tidy up.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use sqlx::postgres::PgConnectOptions;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use crate::{
    ErrorKind, Result,
    broker::{self, QueueName},
    deploy,
    key::KeyId,
    lanes::Source,
    node::Node,
    signals::Signal,
    store::{self, Connection, locks::DeploymentLock},
};

const PERIOD: Duration = Duration::from_secs(1);
/// A node that has been silent for this long is taken for dead, and loses its calls and sessions.
const SILENCE: Duration = Duration::from_secs(6);

/// It has a connection of its own, so that neither a lock nor a busy pool makes a live node or database look dead.
pub struct Heart {
    options: PgConnectOptions,
    db: Option<Connection>,
}

impl Heart {
    pub fn new(options: PgConnectOptions) -> Self {
        Self { options, db: None }
    }

    /// A connection that fails is not used again.
    pub async fn beat(&mut self, node: &Node) -> Result<()> {
        let beat = async {
            let mut db = match self.db.take() {
                Some(db) => db,
                None => {
                    let db = store::database::connect(&self.options, node.settings.turn_timeout).await?;
                    // It may be another server now, which never had the messages that this node remembers.
                    node.skips.clear();
                    db
                }
            };
            let news = &node.insight.news;
            let routes = node.settings.endpoints.routes();
            let peers = store::nodes::heartbeat(&mut db, node.id, news.is_followed(), &routes).await?;
            node.signals.has_peers.store(peers.count > 0, Ordering::Relaxed);
            news.note_peers(&peers);
            self.db = Some(db);
            Ok(())
        };
        timeout(SILENCE, beat)
            .await
            .unwrap_or_else(|_| Err(ErrorKind::Unavailable.because("PostgreSQL does not answer")))
    }
}

pub async fn keep_alive(node: Arc<Node>, mut heart: Heart) {
    loop {
        for pool in [&node.turns, &node.queries] {
            pool.set_connect_options(store::database::with_fresh_certificates(&heart.options));
        }
        let mut outcome = heart.beat(&node).await;
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Interrupted) {
            // One lost connection is no outage.
            outcome = heart.beat(&node).await;
        }
        match (node.connected.send_replace(outcome.is_ok()), &outcome) {
            (true, Err(error)) => tracing::error!("Refusing requests until the database is back: {error}"),
            (false, Ok(())) => {
                tracing::info!("The database is back");
                node.poll_now.notify_one();
            }
            _ => {}
        }
        sleep(if outcome.is_ok() { PERIOD } else { PERIOD / 10 }).await;
    }
}

pub async fn keep_house(node: Arc<Node>) {
    // After an outage every node looks silent, so a node judges others only once it has been in touch for a while.
    let mut in_touch_since = Instant::now();
    loop {
        if let Err(error) = round(&node, in_touch_since.elapsed() >= SILENCE / 2).await {
            in_touch_since = Instant::now();
            match error.kind {
                ErrorKind::Internal => tracing::error!("Housekeeping failed: {error}"),
                _ => tracing::debug!("Housekeeping failed: {error}"),
            }
        }
        timeout(PERIOD, node.poll_now.notified()).await.ok();
    }
}

async fn round(node: &Node, may_judge: bool) -> Result<()> {
    let mut db = node.background_connection().await?;
    let catalog = node.cache.view(&mut db).await?.catalog;
    schedule_upcoming(node, &mut db, None).await?;
    for queue in store::schedule::queues_with_input(&mut db, &Vec::from_iter(catalog.queues())).await? {
        node.agenda.schedule(Source::Queue(QueueName::from_stored(&queue)), Duration::ZERO);
    }
    node.react(&Signal::Calls);

    let has_spent_versions = catalog.has_old_versions() && !store::catalog::spent(&mut db).await?.is_empty();
    let silent = if may_judge { store::nodes::silent(&mut db, SILENCE).await? } else { Vec::new() };
    drop(db);

    roll_up_counters(node).await?;
    for other in silent.into_iter().filter(|other| *other != node.id) {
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
    let mut db = node.unless_down(store::locks::begin(&node.turns, DeploymentLock::Unneeded)).await?;
    if store::locks::try_lock(&mut db, &[KeyId::job("counters")]).await? {
        store::counters::roll_up(&mut db).await?;
    }
    Ok(db.commit().await?)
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
