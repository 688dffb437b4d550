//! Tells clients, and other nodes that have such clients, which kinds of things have changed.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use baton_core::{Change, ChangeSet, Signal, locked};
use tokio::{sync::watch, time::Instant};

use super::Insight;
use crate::{node::Shutdown, telemetry::Editions};

/// The least time between two reports to one follower.
const COALESCE: Duration = Duration::from_millis(500);

impl Insight {
    /// Each node sees for itself that the processes or the broker's set-up have changed. The rest it tells the others.
    pub(crate) fn pass_on(&self) {
        let notifier = &self.telemetry.changes;
        let now = [self.definitions.catalog().generation, self.definitions.topology().generation];
        let before = std::mem::replace(&mut *locked(&notifier.generations), now);
        for (index, change) in [Change::Processes, Change::Queues].into_iter().enumerate() {
            if before[index] != now[index] {
                notifier.tell_here(ChangeSet::of(change));
            }
        }
        if notifier.followed_elsewhere.load(Relaxed) && notifier.unsent.load(Relaxed) != 0 {
            self.wakeups.pass_on(Signal::Changes(ChangeSet(notifier.unsent.swap(0, Relaxed))));
        }
    }
}

pub struct ChangeFeed {
    shutdown: Shutdown,
    editions: watch::Receiver<Editions>,
    reported: Editions,
    not_before: Instant,
}

impl Insight {
    /// Of all that changes from now on, on any node.
    pub fn changes(&self) -> ChangeFeed {
        let mut editions = self.telemetry.changes.editions.subscribe();
        let reported = *editions.borrow_and_update();
        ChangeFeed { shutdown: self.shutdown.clone(), editions, reported, not_before: Instant::now() }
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
            () = self.shutdown.draining() => None,
            changed = changed => changed,
        }?;
        let before = std::mem::replace(&mut self.reported, *self.editions.borrow_and_update());
        self.not_before = Instant::now() + COALESCE;
        Some(Change::ALL.into_iter().filter(|kind| before[*kind as usize] != self.reported[*kind as usize]).collect())
    }
}
