//! Which of the waiting calls a dispatcher may begin, so that no number of slow peers can hold up a quick one.
//!
//! A peer that has no call in progress may always be given one. Further calls come out of the dispatcher's limit, in
//! equal shares of a quarter at most. The last quarter is kept for peers that have just answered quickly.

use std::{collections::HashMap, time::Duration};

use baton_connector::memory::{Pool, SMALL_BYTES, Share};
use tokio::time::Instant;

/// A peer counts as quick for this long after a call that took less.
const QUICK: Duration = Duration::from_secs(1);
/// How far the first calls of many peers may go over the limit.
const MOST_OVER_LIMIT: usize = 2048;

#[derive(Default)]
struct Load {
    calls: usize,
    large_calls: usize,
}

pub struct Rations {
    limit: usize,
    /// For the requests of large calls.
    memory: Pool,
    /// Of the peers that have a call in progress.
    loads: HashMap<String, Load>,
    calls: usize,
    /// Of those, the ones that were begun because their peer was quick.
    favoured: usize,
    /// When each peer last ended a quick call.
    quick: HashMap<String, Instant>,
    /// When memory last lacked room for a peer's only large call. Others then leave room for it.
    short_of_memory: Option<Instant>,
}

/// What one call holds. Give it back with [`Rations::end`].
pub struct Ration {
    peer: String,
    began: Instant,
    is_favoured: bool,
    memory: Option<Share>,
}

impl Rations {
    pub fn new(limit: usize, memory: Pool) -> Self {
        let (loads, calls, favoured, quick, short_of_memory) = Default::default();
        Self { limit: limit.max(1), memory, loads, calls, favoured, quick, short_of_memory }
    }

    /// Whether no peer may be given a call.
    pub fn is_exhausted(&self) -> bool {
        self.calls >= self.limit + MOST_OVER_LIMIT
    }

    /// Those that may be given no more calls for now.
    pub fn busy_peers(&mut self) -> Vec<String> {
        self.quick.retain(|_, at| at.elapsed() < QUICK);
        self.loads.keys().filter(|peer| !self.has_share(peer) && !self.has_favour(peer)).cloned().collect()
    }

    fn has_share(&self, peer: &str) -> bool {
        let share = self.limit.div_ceil(self.loads.len().max(4));
        self.loads.get(peer).is_none_or(|load| load.calls < share && self.calls < self.limit - self.limit / 4)
    }

    fn has_favour(&self, peer: &str) -> bool {
        self.favoured < self.limit / 4
            && self.quick.contains_key(peer)
            && self.loads.get(peer).is_some_and(|load| load.calls < self.limit.div_ceil(4))
    }

    /// `None` if the call has to wait. `size` is that of its request.
    pub fn begin(&mut self, peer: &str, size: usize) -> Option<Ration> {
        let is_favoured = !self.has_share(peer);
        if self.is_exhausted() || (is_favoured && !self.has_favour(peer)) {
            return None;
        }
        let memory = if size > SMALL_BYTES { Some(self.take_memory(peer, size)?) } else { None };
        let load = self.loads.entry(peer.to_owned()).or_default();
        load.calls += 1;
        load.large_calls += usize::from(memory.is_some());
        self.calls += 1;
        self.favoured += usize::from(is_favoured);
        Some(Ration { peer: peer.to_owned(), began: Instant::now(), is_favoured, memory })
    }

    /// Half of the memory is kept for the peers that have no large call in progress.
    fn take_memory(&mut self, peer: &str, size: usize) -> Option<Share> {
        if self.loads.get(peer).is_some_and(|load| load.large_calls > 0) {
            let is_wanted = self.short_of_memory.is_some_and(|at| at.elapsed() < QUICK);
            let fits = !is_wanted && self.memory.used() + size <= self.memory.size() / 2;
            return if fits { self.memory.try_take(size) } else { None };
        }
        let share = self.memory.try_take(size);
        if share.is_none() {
            self.short_of_memory = Some(Instant::now());
        }
        share
    }

    /// For a call that has been made.
    pub fn end(&mut self, ration: Ration) {
        if ration.began.elapsed() < QUICK {
            self.quick.insert(ration.peer.clone(), Instant::now());
        }
        self.give_back(ration);
    }

    /// For one that has not.
    pub fn give_back(&mut self, Ration { peer, is_favoured, memory, .. }: Ration) {
        self.calls -= 1;
        self.favoured -= usize::from(is_favoured);
        if let Some(load) = self.loads.get_mut(&peer) {
            load.calls -= 1;
            load.large_calls -= usize::from(memory.is_some());
            if load.calls == 0 {
                self.loads.remove(&peer);
            }
        }
    }
}
