//! The embedded database: a real PostgreSQL, created and supervised from the installed programs.
//!
//! The data folder holds `baton.lock`, locked by the one Baton that uses it, and the cluster in `postgres/`. At most
//! one postmaster runs on that cluster, whichever process was killed at whichever moment.

mod account;
mod cluster;
mod error;
mod folder;
mod leftovers;
mod postmaster;
mod programs;
mod socket;
mod temporary;

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::cluster::Cluster;
pub use self::error::Error;
pub use self::folder::LOCK_FILE;
use self::postmaster::Postmaster;
pub use self::temporary::TemporaryUse;

const FIRST_RESTART_DELAY: Duration = Duration::from_millis(100);
const LONGEST_RESTART_DELAY: Duration = Duration::from_secs(10);
/// How often to look at a state that no event announces.
const POLL: Duration = Duration::from_millis(20);

/// A running embedded PostgreSQL. It is restarted whenever it dies, at the same URL, until it is stopped.
pub struct Embedded {
    url: String,
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

impl Embedded {
    /// Creates the cluster if there is none, and returns once it accepts connections. Safe to cancel.
    pub async fn start(data_dir: &Path) -> Result<Self, Error> {
        let cluster = Cluster::open(data_dir).await?;
        let mut postmaster = Postmaster::spawn(&cluster).await?;
        postmaster.ready(&cluster).await?;
        let url = cluster.socket.url();
        // The URL has no password: what guards the database is the mode of its folder.
        tracing::info!("The embedded PostgreSQL is ready at {url}");
        let (stop, stopped) = oneshot::channel();
        Ok(Self { url, stop, supervisor: tokio::spawn(supervise(cluster, postmaster, stopped)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Shuts PostgreSQL down cleanly and releases the data folder.
    pub async fn stop(self) {
        drop(self.stop);
        if let Err(error) = self.supervisor.await {
            tracing::error!("The supervisor of the embedded PostgreSQL failed: {error}");
        }
    }
}

async fn supervise(cluster: Cluster, mut postmaster: Postmaster, stopped: oneshot::Receiver<()>) {
    tokio::select! {
        _ = stopped => {}
        () = keep_running(&cluster, &mut postmaster) => {}
    }
    postmaster.stop().await;
    tracing::info!("The embedded PostgreSQL has stopped");
}

/// Runs until cancelled, and leaves the newest process in `postmaster` for the caller to stop.
async fn keep_running(cluster: &Cluster, postmaster: &mut Postmaster) {
    let mut delay = FIRST_RESTART_DELAY;
    loop {
        let started = Instant::now();
        let mut failure = postmaster.exited().await;
        if started.elapsed() > LONGEST_RESTART_DELAY {
            delay = FIRST_RESTART_DELAY;
        }
        loop {
            tracing::error!("Restarting the embedded PostgreSQL in {delay:?}: {failure}");
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(LONGEST_RESTART_DELAY);
            match restart(cluster, postmaster).await {
                Ok(()) => break,
                Err(error) => failure = error,
            }
        }
        tracing::info!("The embedded PostgreSQL is running again");
    }
}

async fn restart(cluster: &Cluster, postmaster: &mut Postmaster) -> Result<(), Error> {
    *postmaster = Postmaster::spawn(cluster).await?;
    postmaster.ready(cluster).await
}
