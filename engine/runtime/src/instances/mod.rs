//! Instances as callers and operators meet them: sending them messages, finding, reading and repairing them.

mod commands;
mod deliver;
mod messages;
mod migrate;
mod read;
mod retention;
mod search;
mod terms;
mod unmatched;

use std::sync::Arc;

use crate::{
    node::{Database, Definitions, Shutdown, Wakeups},
    telemetry::Telemetry,
    turn::Turns,
};

pub use messages::ParkedMessage;
pub(crate) use migrate::{check_migration, migration_lock, prepare_migration};
pub use retention::Loss;
pub use unmatched::{Likeness, NearMiss, SoughtKey, Unmatched, UnmatchedFilter, UnmatchedId, UnmatchedState};

pub struct Instances {
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) shutdown: Shutdown,
    pub(crate) turns: Arc<Turns>,
}
