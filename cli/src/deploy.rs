//! `baton serve --deploy`, and `--watch`, which deploys a path again when its files have changed.
//!
//! Watching reads the files, instead of asking to be notified, since notifications do not cross the mounts of
//! containers and virtual machines, and editors save in too many ways.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::bail;
use baton_model::{archive::Limits, diagnostic::Diagnostic};
use baton_runtime::{DeployError, Deployer, Runtime};
use tokio::task::block_in_place;

use crate::{
    libraries::{self, Library, Project},
    snippets,
    sources::Sources,
    telemetry,
};

const PERIOD: Duration = Duration::from_millis(250);

/// The libraries of all the paths come before any process. With `watch`, errors in files do not stop the server.
pub async fn at_start(runtime: &Runtime, paths: Vec<PathBuf>, watch: bool, limits: Limits) -> anyhow::Result<()> {
    let projects = paths.iter().map(|path| libraries::read(path, limits)).collect::<anyhow::Result<Vec<_>>>()?;
    let judge = |path: &Path, outcome| match outcome {
        Ok(()) => Ok(()),
        Err(DeployError::Refused(_)) if watch => {
            tracing::warn!("{} has errors, and is deployed once they are fixed", path.display());
            Ok(())
        }
        Err(DeployError::Refused(_)) => bail!("{} has errors, so none of it was deployed", path.display()),
        Err(DeployError::Failed(error)) => bail!("cannot deploy {}: {error}", path.display()),
    };
    for library in libraries::in_order(&projects)? {
        judge(&library.sources.root, deploy_library(runtime, library).await)?;
    }
    for (path, project) in paths.iter().zip(&projects) {
        if let Some(sources) = &project.processes {
            judge(path, deploy_processes(runtime, sources).await)?;
        }
    }
    if watch {
        let watched =
            paths.into_iter().zip(projects).map(|(path, it)| Watched { path, seen: Ok(it.clone()), tried: Ok(it) });
        tokio::spawn(redeploy(runtime.clone(), watched.collect(), limits));
    }
    Ok(())
}

fn show(sources: &Sources, found: &[Diagnostic]) {
    telemetry::report(&snippets::render(sources, found, io::stderr().is_terminal()), false);
}

fn show_refusal(sources: &Sources, error: &DeployError) {
    if let DeployError::Refused(diagnostics) = error {
        show(sources, diagnostics);
    }
}

/// Also reports the diagnostics and the versions.
async fn deploy_processes(runtime: &Runtime, sources: &Sources) -> Result<(), DeployError> {
    let deployed = runtime.deployments.deploy(&sources.bundle, Deployer::Server).await;
    let deployed = deployed.inspect_err(|error| show_refusal(sources, error))?;
    show(sources, &deployed.warnings);
    for (name, version) in &deployed.processes {
        tracing::info!("The process {name} is at version {version}");
    }
    Ok(())
}

async fn deploy_library(runtime: &Runtime, Library { name, sources }: &Library) -> Result<(), DeployError> {
    let deployed = runtime.deployments.deploy_library(name, &sources.bundle, Deployer::Server, true).await;
    let deployed = deployed.inspect_err(|error| show_refusal(sources, error))?;
    show(sources, &deployed.warnings);
    tracing::info!("The library {name} is at version {}", deployed.version.unwrap_or_default());
    for user in deployed.users.iter().filter(|user| !user.compiles()) {
        tracing::warn!("Version {} of the {} {} does not compile with it", user.version, user.kind, user.name);
    }
    Ok(())
}

struct Watched {
    path: PathBuf,
    /// What was there at the last look.
    seen: Result<Project, String>,
    /// What was last deployed, or refused.
    tried: Result<Project, String>,
}

impl Watched {
    /// Whether there is something new. A file may be half written, so it must be the same twice in a row.
    fn look(&mut self, limits: Limits) -> bool {
        let found = block_in_place(|| libraries::read(&self.path, limits)).map_err(|error| format!("{error:#}"));
        std::mem::replace(&mut self.seen, found) == self.seen && self.seen != self.tried
    }
}

/// A broken save is reported, and the last good version stays. When a library changes, every path is deployed again.
async fn redeploy(runtime: Runtime, mut watched: Vec<Watched>, limits: Limits) {
    loop {
        tokio::select! {
            () = runtime.draining() => return,
            () = tokio::time::sleep(PERIOD) => {}
        }
        let is_new = Vec::from_iter(watched.iter_mut().map(|one| one.look(limits)));
        let libraries_of = |it: &Result<Project, _>| it.as_ref().map(|it| it.libraries.clone()).unwrap_or_default();
        let is_all =
            watched.iter().zip(&is_new).any(|(one, new)| *new && libraries_of(&one.seen) != libraries_of(&one.tried));
        let mut due = Vec::new();
        for (one, is_new) in watched.iter().zip(&is_new) {
            match if *is_new { &one.seen } else { &one.tried } {
                Ok(project) if *is_new || is_all => due.push((&one.path, project)),
                Err(cause) if *is_new => tracing::warn!("Still watching, but {cause}"),
                _ => {}
            }
        }
        let ordered = block_in_place(|| libraries::in_order(due.iter().filter(|_| is_all).map(|(_, it)| *it)));
        let mut is_done = true;
        for library in ordered.inspect_err(|cause| tracing::warn!("Still watching, but {cause}")).unwrap_or_default() {
            is_done &= is_settled(&library.sources.root, deploy_library(&runtime, library).await);
        }
        for (path, project) in due {
            if let Some(sources) = &project.processes {
                is_done &= is_settled(path, deploy_processes(&runtime, sources).await);
            }
        }
        for (one, _) in watched.iter_mut().zip(is_new).filter(|(_, is_new)| *is_new && is_done) {
            one.tried.clone_from(&one.seen);
        }
    }
}

/// False if it is worth trying again as it is.
fn is_settled(path: &Path, outcome: Result<(), DeployError>) -> bool {
    match outcome {
        Ok(()) => {}
        Err(DeployError::Refused(_)) => tracing::warn!("{} has errors, so nothing changes", path.display()),
        Err(DeployError::Failed(error)) if error.kind.http_status() == 503 => return false,
        Err(DeployError::Failed(error)) => tracing::error!("Cannot deploy {}: {error}", path.display()),
    }
    true
}
