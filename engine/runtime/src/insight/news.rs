//! Tells clients which kinds of things have changed, so that they need not poll.
//!
//! A node remembers what it has changed as a few bits, and sends those to other nodes only once it learns that one of
//! them has a follower. So a new follower misses nothing, and without any the cost is one atomic operation a commit.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicU8, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

use crate::{Runtime, locked, node::Node, signals::Signal, store::nodes::Peers};

/// The least time between two reports to one follower.
const COALESCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Processes,
    Instances,
    Incidents,
    Unmatched,
    /// Also topics and subscriptions.
    Queues,
    Consumers,
    Nodes,
    Statistics,
}

impl Change {
    pub const ALL: [Self; 8] = [
        Self::Processes,
        Self::Instances,
        Self::Incidents,
        Self::Unmatched,
        Self::Queues,
        Self::Consumers,
        Self::Nodes,
        Self::Statistics,
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChangeSet(pub u8);

impl ChangeSet {
    pub const ALL: Self = Self(u8::MAX);

    pub fn of(change: Change) -> Self {
        Self(1 << change as u8)
    }

    pub fn insert(&mut self, change: Change) {
        self.0 |= Self::of(change).0;
    }

    fn contains(self, change: Change) -> bool {
        self.0 & Self::of(change).0 != 0
    }
}

/// How often each kind has changed while somebody followed.
type Editions = [u64; Change::ALL.len()];

#[derive(Default)]
pub struct News {
    editions: watch::Sender<Editions>,
    /// What other nodes have not been told.
    unsent: AtomicU8,
    followed_elsewhere: AtomicBool,
    peers: AtomicI64,
    /// Of the catalog and the topology, as last seen.
    generations: Mutex<[Option<i64>; 2]>,
}

impl News {
    /// Of what this node has changed.
    pub fn tell(&self, changes: ChangeSet) {
        self.unsent.fetch_or(changes.0, Relaxed);
        self.tell_here(changes);
    }

    pub fn tell_here(&self, changes: ChangeSet) {
        if changes != ChangeSet::default() && self.is_followed() {
            self.editions.send_modify(|editions| {
                Change::ALL.into_iter().for_each(|kind| editions[kind as usize] += u64::from(changes.contains(kind)));
            });
        }
    }

    pub fn is_followed(&self) -> bool {
        !self.editions.is_closed()
    }

    pub fn note_peers(&self, peers: &Peers) {
        self.followed_elsewhere.store(peers.watched, Relaxed);
        if self.peers.swap(peers.count, Relaxed) != peers.count {
            [Change::Nodes, Change::Consumers].into_iter().for_each(|change| self.tell_here(ChangeSet::of(change)));
        }
    }
}

/// Each node sees for itself that the processes or the broker's set-up have changed. The rest it tells the others.
pub fn pass_on(node: &Node) {
    let news = &node.insight.news;
    let now = [node.cache.catalog().generation, node.cache.topology().generation];
    let before = std::mem::replace(&mut *locked(&news.generations), now);
    for (index, change) in [Change::Processes, Change::Queues].into_iter().enumerate() {
        if before[index] != now[index] {
            news.tell_here(ChangeSet::of(change));
        }
    }
    if news.followed_elsewhere.load(Relaxed) && news.unsent.load(Relaxed) != 0 {
        node.signals.pass_on(Signal::News(ChangeSet(news.unsent.swap(0, Relaxed))));
    }
}

pub struct ChangeFeed {
    node: Arc<Node>,
    editions: watch::Receiver<Editions>,
    reported: Editions,
    not_before: Instant,
}

impl Runtime {
    /// Of all that changes from now on, on any node.
    pub fn changes(&self) -> ChangeFeed {
        let mut editions = self.node.insight.news.editions.subscribe();
        let reported = *editions.borrow_and_update();
        ChangeFeed { node: self.node.clone(), editions, reported, not_before: Instant::now() }
    }
}

impl ChangeFeed {
    /// What has changed since the last call. `None` once the node begins to stop. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<Vec<Change>> {
        let changed = async {
            tokio::time::sleep_until(self.not_before).await;
            self.editions.changed().await.ok()
        };
        tokio::select! {
            biased;
            () = self.node.draining() => None,
            changed = changed => changed,
        }?;
        let before = std::mem::replace(&mut self.reported, *self.editions.borrow_and_update());
        self.not_before = Instant::now() + COALESCE;
        Some(Change::ALL.into_iter().filter(|kind| before[*kind as usize] != self.reported[*kind as usize]).collect())
    }
}
