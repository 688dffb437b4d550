//! What the store, a turn's decision and the runtime share: envelopes, keys, names, policies, rows and errors.
//!
//! Everything here is plain data, and nothing waits.

pub mod access;
pub mod bridge;
pub mod call;
pub mod change;
pub mod codec;
pub mod command;
pub mod correlation;
pub mod counters;
#[cfg(feature = "credentials")]
pub mod credentials;
pub mod definition;
pub mod envelope;
mod error;
pub mod etag;
pub mod filter;
pub mod idempotency;
pub mod instance;
pub mod job;
pub mod key;
pub mod location;
pub mod node;
pub mod party;
pub mod policy;
pub mod queue;
pub mod reply;
pub mod retention;
pub mod sample;
pub mod schedule;
pub mod signal;
#[cfg(feature = "credentials")]
pub mod signature;
pub mod source;
pub mod topology;
pub mod trace;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, ErrorKind, Result};

/// Part of a list. `next` is the cursor that continues it, if there is more.
#[derive(Clone, Debug)]
pub struct Page<T, Cursor> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

impl<T, Cursor> Page<T, Cursor> {
    /// From up to `limit + 1` items, the last of which only shows that there is more.
    pub fn cut(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> Cursor) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

/// No critical section here leaves its data half changed, so a panic elsewhere need not spread.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
