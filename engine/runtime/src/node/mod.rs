//! The handles that the parts of a node share: its database, its definitions, its wake-ups and its shutdown.
//!
//! Each part is given those that it needs. A change is made in a [`UnitOfWork`], whose commit wakes whoever waits for it.

pub(crate) mod attempt;
mod database;
mod definitions;
mod lanes;
mod lines;
mod loading;
mod notifications;
pub(crate) mod own_thread;
mod shutdown;
mod unit_of_work;
mod wakeups;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use baton_core::{Error, Result};

pub(crate) use attempt::Attempt;
pub use attempt::{aside, is_under_way};
pub(crate) use database::{Database, Purpose};
pub(crate) use definitions::Definitions;
pub use lines::Grouping;
pub(crate) use lines::{ConsumerId, Line, LineKey, Place, WAITING_BYTES};
pub(crate) use notifications::{hear_others, tell_others};
pub(crate) use shutdown::Shutdown;
pub(crate) use unit_of_work::UnitOfWork;
pub(crate) use wakeups::{Wakeups, Watch};

/// A node or a database that has been silent for this long is taken for dead.
pub const SILENCE: Duration = Duration::from_secs(6);

/// Runs users' definitions and expressions. A panic in them is an error like any other.
pub(crate) fn compute<T>(function: impl FnOnce() -> Result<T>) -> Result<T> {
    blocking(|| catch_unwind(AssertUnwindSafe(function))).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// Runs a function that may take long, without holding up the other tasks of this thread.
pub(crate) fn blocking<T>(function: impl FnOnce() -> T) -> T {
    if own_thread::is_current() { function() } else { tokio::task::block_in_place(function) }
}

/// However long the wait, it fits the clock.
pub(crate) fn deadline(wait: Duration) -> tokio::time::Instant {
    tokio::time::Instant::now() + wait.min(Duration::from_secs(365 * 86_400))
}
