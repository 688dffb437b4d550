//! Runs processes and queues on PostgreSQL.
//!
//! Whatever changes an instance goes through a *turn* (`turn`): one transaction over all the input that is ready.
//! `lanes` feed turns with callers' requests and with stored work that has fallen due. `broker` has queues and topics,
//! `calls` makes HTTP calls after the commit, and `store` has all the SQL. Nodes share nothing but the database.
//! `sandbox` plays the same turns over tables in memory, for scenario tests.

pub mod access;
pub mod bridges;
pub mod broker;
mod callees;
mod calls;
mod catalog;
pub mod credentials;
mod deploy;
mod endpoints;
mod envelope;
mod error;
pub mod etag;
mod files;
mod fingerprint;
mod heart;
mod housekeeping;
mod http_client;
pub mod idempotency;
pub mod insight;
mod instances;
mod kept_for;
mod key;
mod lanes;
mod node;
mod operations;
mod outbox;
mod processes;
mod retention;
mod route;
pub mod sandbox;
mod schedules;
mod setting_values;
mod settings;
mod signals;
pub mod signature;
mod store;
mod survey;
pub mod telemetry;
mod turn;
mod version;
mod versions;
mod view;
mod waiting;
mod work;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use catalog::Catalog;
pub use deploy::{DeployError, Deployed, Deployer};
pub use endpoints::{AllowedHosts, EndpointConfig, Endpoints, HostPattern};
pub use envelope::{Address, Envelope};
pub use error::{Error, ErrorKind, Result};
pub use files::Folder;
pub use http_client::{client_builder, may_use_proxy};
pub use insight::InstanceFilter;
pub use instances::{HistoryCursor, HistoryEvent, Instance};
pub use kept_for::KeptFor;
pub use node::Runtime;
pub use operations::{
    Command, Job, JobFailure, JobOutcome, JobPreview, JobResult, JobSpec, JobStatus, Migration, MigrationReport,
    Previewed, Retirement, Selection,
};
pub use processes::{Accepted, OperationRequest, ParkedMessage, Placement, ProcessInfo};
pub use retention::{Keep, Loss, Retention};
pub use schedules::{Schedule, ScheduleChange, ScheduleTarget, TickOutcome};
pub use setting_values::Setting;
pub use settings::Settings;
pub use store::{instances::InstanceSummary, journal::JournalEntry, messages::QueuedMessage, results::Reply};
pub use version::Version;
pub use versions::VersionInfo;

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

/// Runs users' definitions and expressions. They may take long, so other tasks move to another thread, and a panic
/// in them is an error like any other.
fn compute<T>(function: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = tokio::task::block_in_place(|| catch_unwind(AssertUnwindSafe(function)));
    outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// No critical section here leaves its data half changed, so a panic elsewhere need not spread.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// However long the wait, it fits the clock.
fn deadline(wait: Duration) -> tokio::time::Instant {
    tokio::time::Instant::now() + wait.min(Duration::from_secs(365 * 86_400))
}

/// As much of a caller's text as an error should repeat.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(100)]
}
