//! Deploying processes and libraries, listing and retiring their versions, and the settings that processes read.

mod callees;
mod deploy;
mod fingerprint;
mod importing;
mod libraries;
mod library_deploy;
mod listing;
mod retire;
mod settings;
mod staging;
mod switch;
mod waiting;

use std::sync::Arc;

use baton_connector::{Endpoint, Source};
use tokio::sync::Mutex;

use crate::{
    node::{Database, Definitions},
    telemetry::Telemetry,
    turn::Turns,
};

pub use deploy::{DeployError, Deployed, Deployer};
pub use libraries::LibraryInfo;
pub use library_deploy::{CheckedUser, DeployedLibrary};
pub use listing::{ProcessInfo, VersionInfo};
pub(crate) use staging::prepare_target;
pub(crate) use switch::{Routing, switch};

pub struct Deployments {
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) turns: Arc<Turns>,
    /// They warn of what a deployment needs and this node lacks.
    pub(crate) sources: Vec<Arc<dyn Source>>,
    pub(crate) endpoints: Arc<[Arc<Endpoint>]>,
    /// So that deployments which wait for each other hold no connection.
    pub(crate) deploying: Mutex<()>,
    /// Held while files compile with their libraries, which the memory budget knows nothing of.
    pub(crate) importing: Mutex<()>,
    /// Held for a batch of a rerouting, and for the pause after it.
    pub(crate) rerouting: Mutex<()>,
}
