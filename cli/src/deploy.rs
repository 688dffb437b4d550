//! `baton serve --deploy`, and `--watch`, which deploys a path again when its files have changed.
//!
//! Watching reads the files, instead of asking to be notified, since notifications do not cross the mounts of
//! containers and virtual machines, and editors save in too many ways.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use baton_model::{archive::Limits, bundle::Bundle};
use baton_runtime::{DeployError, Deployer, Runtime};
use tokio::task::block_in_place;

use crate::{
    snippets,
    sources::{self, Sources},
    telemetry,
};

const PERIOD: Duration = Duration::from_millis(250);

/// Also reports the diagnostics and the versions.
pub async fn deploy(runtime: &Runtime, sources: &Sources) -> Result<(), DeployError> {
    let show = |found: &[_]| telemetry::report(&snippets::render(sources, found, io::stderr().is_terminal()), false);
    let deployed = runtime.deployments.deploy(&sources.bundle, Deployer::Server).await.inspect_err(|error| {
        if let DeployError::Refused(diagnostics) = error {
            show(diagnostics);
        }
    })?;
    show(&deployed.warnings);
    for (name, version) in &deployed.processes {
        tracing::info!("The process {name} is at version {version}");
    }
    Ok(())
}

/// `deployed` has the files as they were at the start. A broken save is reported, and the last good version stays.
pub async fn redeploy(runtime: Runtime, path: PathBuf, deployed: Bundle, limits: Limits) {
    let (mut seen, mut tried) = (Ok(deployed.clone()), Ok(deployed));
    loop {
        tokio::select! {
            () = runtime.draining() => return,
            () = tokio::time::sleep(PERIOD) => {}
        }
        let sources = block_in_place(|| sources::read(&path, limits)).map_err(|error| format!("{error:#}"));
        let found = sources.as_ref().map(|sources| sources.bundle.clone()).map_err(Clone::clone);
        // A file may be half written, so it must be the same twice in a row.
        if std::mem::replace(&mut seen, found) != seen || seen == tried {
            continue;
        }
        match &sources {
            Err(cause) => tracing::warn!("Still watching, but {cause}"),
            Ok(sources) => match deploy(&runtime, sources).await {
                Ok(()) => {}
                Err(DeployError::Refused(_)) => tracing::warn!("{} has errors, so nothing changes", path.display()),
                Err(DeployError::Failed(error)) if error.kind.http_status() == 503 => continue,
                Err(DeployError::Failed(error)) => tracing::error!("Cannot deploy {}: {error}", path.display()),
            },
        }
        tried.clone_from(&seen);
    }
}
