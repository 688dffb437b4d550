//! The heartbeat, by which a node shows that it lives and learns whether the database does.
//!
//! Its connection is the one that looks for the primary, and the one on which the watchdog asks about the others.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use crate::{
    ErrorKind, Result,
    node::Node,
    store::{self, Connection, server::Server},
    telemetry::{DATABASE, Health},
};

const PERIOD: Duration = Duration::from_secs(1);
/// A node or a database that has been silent for this long is taken for dead.
pub const SILENCE: Duration = Duration::from_secs(6);

/// It has a connection of its own, so that neither a lock nor a busy pool makes a live node or database look dead.
pub struct Heart {
    server: Arc<Server>,
    db: Option<Connection>,
    statements: Health,
}

impl Heart {
    pub fn new(node: &Node, server: Arc<Server>) -> Self {
        Self { server, db: None, statements: node.health("statement", "") }
    }

    /// A connection that fails is not used again.
    pub async fn beat(&mut self, node: &Node) -> Result<()> {
        let outcome = timeout(SILENCE, Box::pin(self.try_beat(node))).await.unwrap_or_else(|_| {
            self.server.watchdog.give_up("it does not answer", |_| true);
            Err(ErrorKind::Unavailable.because("PostgreSQL does not answer, or waits for a synchronous standby"))
        });
        self.db.take_if(|db| !db.is_usable());
        outcome
    }

    async fn try_beat(&mut self, node: &Node) -> Result<()> {
        let db = match self.db.take() {
            Some(db) => db,
            None => {
                let db = self.server.find().await?;
                // It may be another server now, which never had the messages that this node remembers.
                node.skips.clear();
                db
            }
        };
        let (db, watchdog) = (self.db.insert(db), &self.server.watchdog);
        match watchdog.review(db).await? {
            Some(slow) => self.statements.failed(slow),
            None => self.statements.recovered(),
        }
        watchdog.end_given_up(db).await?;
        let news = &node.insight.news;
        let routes = node.settings.endpoints.routes();
        let peers = store::nodes::heartbeat(db, node.id, news.is_followed(), &routes).await?;
        node.signals.has_peers.store(peers.count > 0, Ordering::Relaxed);
        news.note_peers(&peers);
        Ok(())
    }
}

pub async fn keep_alive(node: Arc<Node>, mut heart: Heart) {
    let health = node.health(DATABASE, "");
    loop {
        let mut outcome = heart.beat(&node).await;
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Interrupted) {
            // One lost connection is no outage.
            outcome = heart.beat(&node).await;
        }
        node.turns.prune();
        node.queries.prune();
        outcome.as_ref().map_or_else(|error| health.failed(error), |()| health.recovered());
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
