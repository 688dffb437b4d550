//! Runs processes and queues on PostgreSQL.
//!
//! Whatever changes an instance goes through a *turn* (`turn`): one transaction over all the input that is ready. The
//! other parts of a [`Runtime`] stand on that, and on the handles of `node`. Nodes share nothing but the database.
//!
//! An `async fn` is compiled again wherever it is awaited, with all that it awaits. The large ones that many callers
//! share therefore return a boxed future.

pub mod access;
pub mod broker;
mod definitions;
mod heartbeat;
mod housekeeping;
pub mod idempotency;
mod inbound;
pub mod instances;
mod jobs;
mod listeners;
mod node;
pub mod observe;
mod outbound;
mod queues;
mod runtime;
mod schedules;
mod settings;
pub mod telemetry;
mod turn;

pub use baton_connector::memory;
pub use baton_core::{
    Address, Command, Envelope, Error, ErrorKind, InstanceFilter, InstanceSummary, Job, JobFailure, JobOutcome,
    JobResult, JobSpec, JobStatus, JournalEntry, Keep, KeptFor, Migration, MigrationReport, Page, QueuedMessage, Reply,
    Result, Retention, Retirement, Schedule, ScheduleChange, ScheduleTarget, Setting,
};
pub use baton_core::{clock, credentials, etag, signature};
pub use baton_decide::{
    Accepted, Catalog, Config, HistoryCursor, HistoryEvent, Instance, OperationRequest, Placement, Version,
};
pub use baton_store::libraries::LibraryVersion;
pub use definitions::{
    CheckedUser, DeployError, Deployed, DeployedLibrary, Deployer, LibraryInfo, ProcessInfo, VersionInfo,
};
pub use instances::{Loss, ParkedMessage};
pub use jobs::{JobPreview, Previewed, Selection};
pub use runtime::Runtime;
pub use schedules::TickOutcome;
pub use settings::Settings;
