//! When this node should next look at each lane of stored work. No lane is in two workers' hands at once.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use baton_core::{Lane, Result, locked};
use baton_store::{self as store, Connection};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

/// Anything later is left to housekeeping, which looks ahead more often than this.
const HORIZON: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct LaneScheduler {
    entries: Mutex<HashMap<Lane, Entry>>,
    /// It wakes one worker, which wakes the next if it leaves a lane behind.
    changed: Notify,
}

#[derive(Default)]
struct Entry {
    due: Option<Instant>,
    taken: bool,
    /// How many inputs its next turn is to read. It is forgotten when the lane falls idle.
    batch: Option<usize>,
}

impl LaneScheduler {
    /// An earlier appointment stands.
    pub fn schedule(&self, lane: Lane, after: Duration) {
        if after > HORIZON {
            return;
        }
        let at = Instant::now() + after;
        let mut entries = locked(&self.entries);
        let entry = entries.entry(lane).or_default();
        if entry.due.is_none_or(|due| at < due) {
            entry.due = Some(at);
            if !entry.taken {
                self.changed.notify_last();
            }
        }
    }

    /// The lane that has been due for longest, so that all get their turn. Give it back with [`Self::finish`].
    pub async fn next(&self) -> Lane {
        loop {
            let changed = self.changed.notified();
            match self.take() {
                Ok(lane) => return lane,
                Err(Some(due)) => timeout_at(due, changed).await.unwrap_or_default(),
                Err(None) => changed.await,
            }
        }
    }

    /// Or else the time at which there will be one.
    fn take(&self) -> Result<Lane, Option<Instant>> {
        let mut entries = locked(&self.entries);
        let mut count = 0;
        let free = entries.iter_mut().filter(|(_, entry)| !entry.taken && entry.due.is_some());
        let (lane, entry) = free.inspect(|_| count += 1).min_by_key(|(_, entry)| entry.due).ok_or(None)?;
        if entry.due > Some(Instant::now()) {
            return Err(entry.due);
        }
        (entry.due, entry.taken) = (None, true);
        if count > 1 {
            self.changed.notify_last();
        }
        Ok(lane.clone())
    }

    pub fn batch(&self, lane: &Lane) -> Option<usize> {
        locked(&self.entries).get(lane)?.batch
    }

    /// For a lane that has been taken.
    pub fn set_batch(&self, lane: &Lane, batch: usize) {
        if let Some(entry) = locked(&self.entries).get_mut(lane) {
            entry.batch = Some(batch);
        }
    }

    /// The worker must then ask for the [`Self::next`], as no other is woken for this one.
    pub fn finish(&self, lane: &Lane) {
        let mut entries = locked(&self.entries);
        match entries.get_mut(lane) {
            Some(entry) if entry.due.is_some() => entry.taken = false,
            _ => drop(entries.remove(lane)),
        }
    }

    /// For every lane, or for `only` one that has just been served.
    pub async fn schedule_upcoming(&self, db: &mut Connection, only: Option<&Lane>) -> Result<()> {
        // What is still due after being served may be locked by somebody else, and is not worth spinning on.
        let least = if only.is_some() { Duration::from_millis(1) } else { Duration::ZERO };
        for (lane, after) in store::due::upcoming(db).await? {
            if only.is_none_or(|only| *only == lane) {
                self.schedule(lane, after.max(least));
            }
        }
        Ok(())
    }
}
