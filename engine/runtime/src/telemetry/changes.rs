//! Notes which kinds of things have changed, for the clients that follow changes so that they need not poll.
//!
//! A node remembers what it has changed as a few bits, and sends those to other nodes only once it learns that one of
//! them has a follower. So a new follower misses nothing, and without any the cost is one atomic operation a commit.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, AtomicI64, AtomicU8, Ordering::Relaxed},
};

use baton_core::{Change, ChangeSet};
use baton_store::nodes::Peers;
use tokio::sync::watch;

/// How often each kind has changed while somebody followed.
pub(crate) type Editions = [u64; Change::ALL.len()];

#[derive(Default)]
pub struct ChangeNotifier {
    pub editions: watch::Sender<Editions>,
    /// What other nodes have not been told.
    pub unsent: AtomicU8,
    pub followed_elsewhere: AtomicBool,
    peers: AtomicI64,
    /// Of the catalog and the topology, as last seen.
    pub generations: Mutex<[Option<i64>; 2]>,
}

impl ChangeNotifier {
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
