//! When this node should next look at each source. No source is in two workers' hands at once.

use std::{collections::HashMap, pin::pin, sync::Mutex, time::Duration};

use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::Source;
use crate::locked;

/// Anything later is left to housekeeping, which looks ahead more often than this.
const HORIZON: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Agenda {
    entries: Mutex<HashMap<Source, Entry>>,
    changed: Notify,
}

#[derive(Default)]
struct Entry {
    due: Option<Instant>,
    taken: bool,
}

impl Agenda {
    /// An earlier appointment stands.
    pub fn schedule(&self, source: Source, after: Duration) {
        if after > HORIZON {
            return;
        }
        let at = Instant::now() + after;
        let mut entries = locked(&self.entries);
        let entry = entries.entry(source).or_default();
        if entry.due.is_none_or(|due| at < due) {
            entry.due = Some(at);
            if !entry.taken {
                self.changed.notify_waiters();
            }
        }
    }

    /// The source that has been due for longest, so that all get their turn. Give it back with [`Self::finish`].
    pub async fn next(&self) -> Source {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            match self.take() {
                Ok(source) => return source,
                Err(Some(due)) => timeout_at(due, changed).await.unwrap_or_default(),
                Err(None) => changed.await,
            }
        }
    }

    /// Or else the time at which there will be one.
    fn take(&self) -> Result<Source, Option<Instant>> {
        let mut entries = locked(&self.entries);
        let free = entries.iter_mut().filter(|(_, entry)| !entry.taken && entry.due.is_some());
        let (source, entry) = free.min_by_key(|(_, entry)| entry.due).ok_or(None)?;
        if entry.due > Some(Instant::now()) {
            return Err(entry.due);
        }
        *entry = Entry { due: None, taken: true };
        Ok(source.clone())
    }

    pub fn finish(&self, source: &Source) {
        let mut entries = locked(&self.entries);
        match entries.get_mut(source) {
            Some(entry) if entry.due.is_some() => {
                entry.taken = false;
                self.changed.notify_waiters();
            }
            _ => drop(entries.remove(source)),
        }
    }
}
