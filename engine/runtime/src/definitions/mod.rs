//! Deploying processes, listing and retiring their versions, and the settings that they read.

mod callees;
mod deploy;
mod fingerprint;
mod listing;
mod retire;
mod settings;
mod waiting;

use std::sync::Arc;

use baton_connector::Source;

use crate::{
    node::{Database, Definitions},
    telemetry::Telemetry,
    turn::Turns,
};

pub(crate) use deploy::switch;
pub use deploy::{DeployError, Deployed, Deployer};
pub use listing::{ProcessInfo, VersionInfo};

pub struct Deployments {
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) turns: Arc<Turns>,
    /// They warn of what a deployment needs and this node lacks.
    pub(crate) sources: Vec<Arc<dyn Source>>,
}
