//! The large values of the instances that this program keeps reading, as they were parsed.
//!
//! An instance that works through a large value over many turns would otherwise read and parse it in each. A value is
//! named by its digest, or by those of its layers, so one that is kept here is never out of date.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use baton_core::{Digest, InstanceRow};
use baton_model::{InstanceId, Value, value::layers::Layered};

/// As stored. A value that does not fit is read each time.
const MAX_BYTES: usize = 8 << 20;

static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Recent {
    entries: HashMap<(InstanceId, Digest), Entry>,
    /// What each instance has last written, and whether that was since the last sweep.
    written: HashMap<InstanceId, (Vec<Layered>, bool)>,
    bytes: usize,
}

fn size_of_all(layered: &[Layered]) -> usize {
    layered.iter().map(|(_, value)| value.stored().1.len()).sum()
}

struct Entry {
    /// Kept from the second read on, as most values are read once.
    value: Option<Value>,
    is_used: bool,
}

impl Recent {
    fn get(&mut self, key: (InstanceId, Digest)) -> Option<Value> {
        let entry = self.entries.get_mut(&key)?;
        entry.is_used = true;
        entry.value.clone()
    }

    fn note(&mut self, key: (InstanceId, Digest), value: &Value) {
        let size = value.stored().1.len();
        match self.entries.get_mut(&key) {
            None => _ = self.entries.insert(key, Entry { value: None, is_used: true }),
            Some(entry) if entry.value.is_none() && self.bytes + size <= MAX_BYTES => {
                entry.value = Some(value.clone());
                self.bytes += size;
            }
            Some(_) => {}
        }
    }

    /// Gives what this replaces.
    fn note_written(&mut self, row: &InstanceRow) -> Vec<Layered> {
        let (old, _) = self.written.remove(&row.id).unwrap_or_default();
        self.bytes -= size_of_all(&old);
        let (size, is_kept) = (size_of_all(&row.layered), |digest: &Digest| {
            self.entries.get(&(row.id, *digest)).is_some_and(|entry| entry.value.is_some())
        });
        if self.bytes + size <= MAX_BYTES && row.large.iter().any(is_kept) {
            self.written.insert(row.id, (row.layered.clone(), true));
            self.bytes += size;
        }
        old
    }

    /// Gives what it has dropped, which is best freed once the lock is released.
    fn sweep(&mut self) -> Vec<Value> {
        let unused = self.entries.extract_if(|_, entry| !std::mem::take(&mut entry.is_used));
        let mut dropped: Vec<_> = unused.filter_map(|(_, entry)| entry.value).collect();
        let old = self.written.extract_if(|_, (_, is_new)| !std::mem::take(is_new));
        dropped.extend(old.flat_map(|(_, (layered, _))| layered).map(|(_, value)| value));
        self.bytes -= dropped.iter().map(|value| value.stored().1.len()).sum::<usize>();
        dropped
    }
}

fn recent() -> MutexGuard<'static, Recent> {
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn get(instance: InstanceId, digest: Digest) -> Option<Value> {
    recent().get((instance, digest))
}

/// It has just been read from the database.
pub(crate) fn note(instance: InstanceId, digest: Digest, value: &Value) {
    recent().note((instance, digest), value);
}

pub(crate) fn layered(instance: InstanceId) -> Vec<Layered> {
    recent().written.get(&instance).map(|(layered, _)| layered.clone()).unwrap_or_default()
}

pub(crate) fn note_written(row: &InstanceRow) {
    let replaced = recent().note_written(row);
    drop(replaced);
}

/// Drops those that have not been wanted since it was last called.
pub fn sweep() {
    let dropped = recent().sweep();
    drop(dropped);
}
