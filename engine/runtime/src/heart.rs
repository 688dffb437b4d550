//! The heartbeat, by which a node shows that it lives and learns whether the database does.
//!
//! It is the only statement with a timeout, so it also decides when the node's other connections are given up.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use chrono::{DateTime, Utc};
use sqlx::postgres::PgConnectOptions;
use tokio::time::{sleep, timeout};

use crate::{
    ErrorKind, Result,
    node::Node,
    store::{self, Connection, sockets::Sockets},
};

const PERIOD: Duration = Duration::from_secs(1);
/// A node or a database that has been silent for this long is taken for dead.
pub const SILENCE: Duration = Duration::from_secs(6);

/// It has a connection of its own, so that neither a lock nor a busy pool makes a live node or database look dead.
pub struct Heart {
    options: PgConnectOptions,
    db: Option<Connection>,
    /// Tells one server from the next at the same address.
    server_started: Option<DateTime<Utc>>,
    /// The connections that were open when the heart lost its own.
    suspects: Option<Sockets>,
}

impl Heart {
    pub fn new(options: PgConnectOptions) -> Self {
        Self { options, db: None, server_started: None, suspects: None }
    }

    /// A connection that fails is not used again.
    pub async fn beat(&mut self, node: &Node) -> Result<()> {
        let Ok(outcome) = timeout(SILENCE, self.try_beat(node)).await else {
            give_up(&Sockets::open_now(&self.options), "it does not answer");
            return Err(ErrorKind::Unavailable.because("PostgreSQL does not answer"));
        };
        if outcome.is_err() {
            self.suspects.get_or_insert_with(|| Sockets::open_now(&self.options));
        }
        outcome
    }

    async fn try_beat(&mut self, node: &Node) -> Result<()> {
        let mut db = match self.db.take() {
            Some(db) => db,
            None => self.connect(node).await?,
        };
        let news = &node.insight.news;
        let routes = node.settings.endpoints.routes();
        let peers = store::nodes::heartbeat(&mut db, node.id, news.is_followed(), &routes).await?;
        node.signals.has_peers.store(peers.count > 0, Ordering::Relaxed);
        news.note_peers(&peers);
        self.db = Some(db);
        Ok(())
    }

    /// A server that takes over an address resets the connections that write to it, such as the heart's. Those that
    /// only wait for an answer hear nothing.
    async fn connect(&mut self, node: &Node) -> Result<Connection> {
        let mut db = store::database::connect(&self.options, node.settings.turn_timeout).await?;
        // It may be another server now, which never had the messages that this node remembers.
        node.skips.clear();
        let started = Some(store::database::server_started(&mut db).await?);
        if let Some(suspects) = self.suspects.as_mut().filter(|_| started != self.server_started) {
            // The pools may have reached the new server before the heart noticed.
            suspects.spare(&store::database::client_ports(&mut db).await?);
            give_up(suspects, "another server has taken its place");
        }
        (self.server_started, self.suspects) = (started, None);
        Ok(db)
    }
}

fn give_up(sockets: &Sockets, cause: &str) {
    let count = sockets.give_up();
    if count > 0 {
        tracing::warn!("Giving up {count} connections to PostgreSQL, since {cause}");
    }
}

pub async fn keep_alive(node: Arc<Node>, mut heart: Heart) {
    let health = node.health(crate::telemetry::DATABASE, "");
    loop {
        for pool in [&node.turns, &node.queries] {
            pool.release_cold();
            pool.all.set_connect_options(store::database::with_fresh_certificates(&heart.options));
        }
        let mut outcome = heart.beat(&node).await;
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Interrupted) {
            // One lost connection is no outage.
            outcome = heart.beat(&node).await;
        }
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
