//! Leases as many of a caller's calls as there is room for, and makes each in a task of its own.
//!
//! No peer gets more than a quarter of the room, or than its own limit, so that a slow one cannot hold up the others.

use std::{collections::HashMap, sync::Arc};

use baton_core::{Result, Signal};
use baton_store::{self as store, outbox::Wanted};
use tokio::{
    task::{Id, JoinError, JoinSet},
    time::sleep,
};

use super::{AFTER_FAILURE, Dispatcher};

const CLAIM_BATCH: usize = 32;

struct Making {
    seq: i64,
    peer: String,
    /// Among the peers of the caller's offer.
    offered_as: Option<usize>,
}

#[derive(Default)]
struct InFlight {
    tasks: JoinSet<Result<()>>,
    /// Each task's call.
    calls: HashMap<Id, Making>,
    /// The database may have calls leased to this dispatcher that it is not making.
    out_of_step: bool,
}

impl InFlight {
    fn busy_peers(&self, share: usize) -> Vec<&str> {
        let mut counts = HashMap::<&str, usize>::new();
        self.calls.values().for_each(|call| *counts.entry(&call.peer).or_default() += 1);
        counts.into_iter().filter(|(_, count)| *count >= share).map(|(peer, _)| peer).collect()
    }

    fn ended(&mut self, outcome: Result<(Id, Result<()>), JoinError>) {
        self.out_of_step |= !matches!(outcome, Ok((_, Ok(()))));
        self.calls.remove(&outcome.map_or_else(|error| error.id(), |(id, _)| id));
    }
}

impl Dispatcher {
    pub(super) async fn serve_concurrently(self: &Arc<Self>) {
        let (mut in_flight, mut watch) =
            (InFlight::default(), self.wakeups.watch(Signal::Calls(self.offer.kind.into())));
        // Calls were left unclaimed for want of room, so every call that ends is a reason to look again.
        let mut rationed = false;
        loop {
            let before = in_flight.calls.len();
            let has_more = tokio::select! {
                () = self.shutdown.draining() => break,
                () = watch.signalled() => true,
                () = sleep(AFTER_FAILURE), if in_flight.out_of_step => true,
                Some(outcome) = in_flight.tasks.join_next_with_id() => {
                    in_flight.ended(outcome);
                    if !rationed {
                        continue;
                    }
                    false
                }
            };
            while let Some(outcome) = in_flight.tasks.try_join_next_with_id() {
                in_flight.ended(outcome);
            }
            // Without new calls it is enough to fill the places that came free. Looking further reads a whole backlog.
            let enough = if has_more { usize::MAX } else { before };
            rationed = self.health.note(self.claim(&mut in_flight, enough).await).unwrap_or_else(|| {
                in_flight.out_of_step = true;
                false
            });
        }
        while in_flight.tasks.join_next().await.is_some() {}
    }

    /// Starts as many calls as there is room for, or until `enough` are in flight. Says whether any may have been left.
    async fn claim(self: &Arc<Self>, in_flight: &mut InFlight, enough: usize) -> Result<bool> {
        let mut db = self.database.background_connection().await?;
        if in_flight.out_of_step {
            let making: Vec<i64> = in_flight.calls.values().map(|call| call.seq).collect();
            store::outbox::release(&mut db, self.holder, &making).await?;
            in_flight.out_of_step = false;
        }
        let (most, offer) = (self.max_calls.max(1), &self.offer);
        loop {
            let room = most.saturating_sub(in_flight.calls.len()).min(CLAIM_BATCH);
            if room == 0 || in_flight.calls.len() >= enough {
                return Ok(true);
            }
            let mut rooms = self.rooms(in_flight);
            let full = rooms.iter().filter(|(_, left)| **left == 0).flat_map(|(peer, _)| &offer.peers[*peer].routes);
            let wanted = Wanted {
                kind: offer.kind,
                busy_peers: in_flight.busy_peers(most.div_ceil(4)),
                routes: offer.routes(),
                full_routes: full.map(String::as_str).collect(),
                unrouted: offer.takes_unrouted,
                limit: room,
            };
            let (calls, offered) = if rooms.is_empty() {
                let calls = store::outbox::claim(&mut db, self.holder, &wanted).await?;
                let offered = calls.len();
                (calls, offered)
            } else {
                // A call that is claimed is made at once, so none may be claimed beyond a peer's limit.
                let offered = store::outbox::offered(&mut db, &wanted).await?;
                let fitting = offered.iter().filter(|(_, route)| {
                    let left = self.peer_on(route.as_deref()).and_then(|peer| rooms.get_mut(&peer));
                    left.is_none_or(|left| std::mem::replace(left, left.saturating_sub(1)) > 0)
                });
                let seqs: Vec<_> = fitting.map(|(seq, _)| *seq).collect();
                (store::outbox::take(&mut db, self.holder, offer.kind, &seqs).await?, offered.len())
            };
            let rationed = !wanted.busy_peers.is_empty() || rooms.values().any(|left| *left == 0);
            let exhausted = offered < room || calls.is_empty();
            for call in calls {
                let offered_as = self.peer_on(call.route.as_deref());
                let (making, own) = (Making { seq: call.seq, peer: call.peer.clone(), offered_as }, self.clone());
                let task = in_flight.tasks.spawn(async move { own.make(vec![call]).await });
                in_flight.calls.insert(task.id(), making);
            }
            if exhausted {
                return Ok(rationed);
            }
        }
    }

    /// How many more calls each peer with a limit may be given.
    fn rooms(&self, in_flight: &InFlight) -> HashMap<usize, usize> {
        let making = |peer| in_flight.calls.values().filter(|call| call.offered_as == Some(peer)).count();
        let peers = self.offer.peers.iter().enumerate();
        peers.filter_map(|(index, peer)| Some((index, peer.max_calls?.saturating_sub(making(index))))).collect()
    }

    fn peer_on(&self, route: Option<&str>) -> Option<usize> {
        let route = route?;
        self.offer.peers.iter().position(|peer| peer.routes.iter().any(|own| route.starts_with(own)))
    }
}
