//! Which of the files that stay in a remote directory have been read. It is the checkpoint of the directory's lease.
//!
//! It is stored whole, so only after a run of files. In between, the checkpoint of each file says that it has been read.

use std::collections::HashMap;

use baton_connector::Lease;
use baton_core::{Checkpoint, Result, clock, codec};
use uuid::Uuid;

/// For how long a file is remembered after it has gone, so that a disk which is away for a while repeats nothing.
const DAYS_AFTER: u32 = 30;

pub struct Memory {
    /// With the day on which each was last seen.
    files: HashMap<Uuid, u32>,
    /// Files that are not among those may have been read where they lie, wholly or in part.
    pub is_behind: bool,
    has_changed: bool,
}

pub fn today() -> u32 {
    (clock::since_1970().as_secs() / 86400) as u32
}

impl Memory {
    pub fn of(Checkpoint { position, detail, .. }: &Checkpoint) -> Self {
        let stored = if detail.is_empty() { Ok(HashMap::new()) } else { codec::decode("memory of files", detail) };
        let is_damaged = stored.as_ref().inspect_err(|error| tracing::error!("{error}")).is_err();
        Self { files: stored.unwrap_or_default(), is_behind: *position > 0 || is_damaged, has_changed: is_damaged }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Of a file that is there today.
    pub fn has(&mut self, id: Uuid, today: u32) -> bool {
        let Some(seen) = self.files.get_mut(&id) else { return false };
        self.has_changed |= std::mem::replace(seen, today) != today;
        true
    }

    /// Only after all the files that are there have been asked for.
    pub fn forget_gone(&mut self, today: u32) {
        let before = self.files.len();
        self.files.retain(|_, seen| *seen + DAYS_AFTER >= today);
        self.has_changed |= self.files.len() < before;
    }

    pub fn add(&mut self, id: Uuid) {
        self.files.insert(id, today());
        self.has_changed = true;
    }

    /// Unless that would change nothing.
    pub async fn store(&mut self, lease: &dyn Lease, is_behind: bool) -> Result<()> {
        if self.has_changed || self.is_behind != is_behind {
            let (position, detail) = (is_behind.into(), codec::encode(&self.files));
            lease.commit(&[], Some(&Checkpoint { position, detail, has_ended: false })).await?;
            (self.is_behind, self.has_changed) = (is_behind, false);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_remembered_while_it_is_there_and_for_a_month_after() {
        let (mut memory, [stays, goes]) = (Memory::of(&Checkpoint::default()), [1, 2].map(Uuid::from_u128));
        [stays, goes].into_iter().for_each(|id| memory.add(id));
        let begun = memory.files[&goes];
        for (days, is_kept) in [(30, true), (31, false), (4000, false)] {
            assert!(memory.has(stays, begun + days));
            memory.forget_gone(begun + days);
            assert_eq!(memory.files.contains_key(&goes), is_kept);
        }
    }
}
