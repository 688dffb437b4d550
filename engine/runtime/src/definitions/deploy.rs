//! Deploying: all processes or none, while no turn runs on any node.

use std::sync::Arc;

use baton_core::{Address, Error, ErrorKind, QueueName, Result, Signal};
use baton_decide::{Input, Outbox, RoutedMessage};
use baton_model::{bundle::Bundle, deployment::Definition, diagnostic::Diagnostic};
use baton_store::{self as store, locks::DeploymentLock};
use futures_util::future::BoxFuture;

use super::{Deployments, callees, fingerprint};
use crate::{
    node::{Purpose, UnitOfWork, compute, load_catalog},
    turn::Turns,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployer {
    /// Somebody asks for just these files.
    Client,
    /// A server has found them, as it does at each start. They never undo what a client has deployed since.
    Server,
}

#[derive(Debug)]
pub struct Deployed {
    /// Each process's name, and the version that is now its newest.
    pub processes: Vec<(Arc<str>, u32)>,
    pub warnings: Vec<Diagnostic>,
    /// The processes that were not already deployed just so.
    pub changed: Vec<Arc<str>>,
}

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error("the deployment has errors")]
    Refused(Vec<Diagnostic>),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Deployments {
    pub fn deploy<'f>(
        &'f self,
        bundle: &'f Bundle,
        deployer: Deployer,
    ) -> BoxFuture<'f, Result<Deployed, DeployError>> {
        Box::pin(async move {
            let compiled = compute(|| Ok(baton_languages::compile(bundle, &self.definitions.syntaxes)))?;
            let deployment = compiled.map_err(DeployError::Refused)?;
            let mut work = self.database.begin(Purpose::Query, DeploymentLock::Exclusive).await?;
            let mut processes = Vec::new();
            let (mut changed, mut has_marked) = (Vec::new(), false);
            for definition in &deployment.processes {
                let name = &definition.process.name;
                let fingerprint = fingerprint::of_sources(&definition.process.file, &definition.sources);
                let version = match kept_version(&mut work, definition, &fingerprint, deployer).await? {
                    Some(kept) if deployer == Deployer::Client => {
                        has_marked |= store::catalog::mark_from_client(&mut work.db, name, kept).await?;
                        kept
                    }
                    Some(kept) => kept,
                    None => {
                        changed.push(&**name);
                        crate::schedules::declare(&mut work, &definition.process).await?;
                        let from_client = deployer == Deployer::Client;
                        store::catalog::add(&mut work.db, definition, &fingerprint, from_client, work.view.now).await?
                    }
                };
                processes.push((name.clone(), version));
            }
            if !changed.is_empty() {
                let new =
                    deployment.processes.iter().map(|one| &one.process).filter(|one| changed.contains(&&*one.name));
                let rivals = work.view.catalog.rivals_of(&Vec::from_iter(new));
                if !rivals.is_empty() {
                    return Err(DeployError::Refused(rivals));
                }
                advance(&self.turns, &mut work, &changed).await?;
                if let Some(cause) = changed.iter().find_map(|name| work.view.catalog.newest(name)?.unusable.as_ref()) {
                    let cause = format!("the files compiled, but not again as they were stored: {cause}");
                    return Err(ErrorKind::Internal.because(cause).into());
                }
            }
            let unknown_callees = callees::warnings(&mut work, &deployment.processes).await?;
            if has_marked || !changed.is_empty() {
                commit(work).await?;
            }
            let lacking = deployment
                .processes
                .iter()
                .flat_map(|one| self.sources.iter().flat_map(|it| it.warnings(&one.process)));
            let warnings = deployment.warnings.into_iter().chain(lacking).chain(unknown_callees).collect();
            Ok(Deployed { changed: changed.into_iter().map(Arc::from).collect(), processes, warnings })
        })
    }

    /// Stops matching messages against old versions whose last instance has ended.
    pub(crate) async fn retire_spent_versions(&self) -> Result<()> {
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Exclusive).await?;
        advance(&self.turns, &mut work, &[]).await?;
        commit(work).await
    }
}

/// The newest version, if the definition is not to follow it.
async fn kept_version(
    work: &mut UnitOfWork<'_>,
    definition: &Definition,
    wanted: &[u8],
    deployer: Deployer,
) -> Result<Option<u32>> {
    let name = &definition.process.name;
    let Some(newest) = work.view.catalog.newest(name) else { return Ok(None) };
    if newest.unusable.is_none() && fingerprint::of_sources(&newest.process.file, &newest.sources) == wanted {
        return Ok(Some(newest.number));
    }
    if deployer == Deployer::Client || !store::catalog::is_from_client(&mut work.db, name, newest.number).await? {
        return Ok(None);
    }
    let content = definition.sources.get(&definition.process.file).map_or(&[][..], |content| &content[..]);
    let earlier = store::catalog::with_file(&mut work.db, name, content, newest.number).await?;
    let same = earlier.iter().find(|one| {
        fingerprint::of_digests(&one.path, one.paths.iter().map(String::as_str).zip(&one.digests)) == wanted
    });
    let Some(same) = same else { return Ok(None) };
    tracing::warn!(
        "The files of {name} are those of its version {}, and version {} was deployed by hand since, so that one \
         stays; to go back, run `baton deploy` on the files",
        same.version,
        newest.number
    );
    Ok(Some(newest.number))
}

async fn advance(turns: &Turns, work: &mut UnitOfWork<'_>, deployed: &[&str]) -> Result<()> {
    let candidates = [deployed, &work.view.catalog.with_old_versions()].concat();
    let spent = store::catalog::spent(&mut work.db, &candidates).await?;
    switch(turns, work, deployed, &spent).await
}

/// Moves the transaction on to the new catalog, and routes by it the messages that wait for the changed processes.
/// Those of them that can run again get back the work that was put aside.
pub async fn switch(
    turns: &Turns,
    work: &mut UnitOfWork<'_>,
    deployed: &[&str],
    spent: &[(String, i32)],
) -> Result<()> {
    store::catalog::advance(&mut work.db, spent).await?;
    let processes: Vec<&str> = deployed.iter().copied().chain(spent.iter().map(|(name, _)| name.as_str())).collect();
    let (old, syntaxes) = (work.view.catalog.clone(), &work.definitions().syntaxes);
    let mut new = load_catalog(&mut work.db, &old, Some(&processes), syntaxes).await?;
    let released = Vec::from_iter(processes.iter().copied().filter(|name| new.releasable().any(|one| one == *name)));
    store::waiting::release(&mut work.db, &released).await?;
    new.unmark(&released);
    let new = Arc::new(new);
    work.view.catalog = new.clone();
    work.outbox = Outbox::new(work.view.clone());
    work.outbox.signals.insert(Signal::Changed);

    let queues: Vec<&str> = processes.iter().flat_map(|name| old.queues_of(name).chain(new.queues_of(name))).collect();
    store::messages::reconsider(&mut work.db, &queues).await?;
    let origins = queues.iter().chain(&processes).map(|origin| Address::Queue((*origin).into()));
    let dead_letters = Vec::from_iter(origins.map(|origin| QueueName::dead_letters_of(&origin)));
    store::terms::forget(&mut work.db, &Vec::from_iter(dead_letters.iter().map(QueueName::as_str))).await?;
    // Every message has its new keys before any is routed, so that an instance that one starts finds the others.
    for pass in [Pass::Rekey, Pass::Route] {
        let mut after = 0;
        loop {
            let seqs = store::parked::addressed_to(&mut work.db, &processes, &queues, after).await?;
            let Some(last) = seqs.last() else { break };
            after = *last;
            match pass {
                Pass::Rekey => rekey(work, &seqs).await?,
                Pass::Route => {
                    let inputs: Vec<_> = seqs.into_iter().map(|seq| Input::Parked { seq, keys: Vec::new() }).collect();
                    turns.play_alone(work, &inputs).await?;
                }
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Pass {
    Rekey,
    Route,
}

async fn rekey(work: &mut UnitOfWork<'_>, seqs: &[i64]) -> Result<()> {
    let mut rows = store::parked::read(&mut work.db, seqs).await?;
    compute(|| {
        rows.retain_mut(|(_, row)| RoutedMessage::refile(row, &work.view.catalog));
        Ok(())
    })?;
    store::parked::update(&mut work.db, &rows).await
}

/// Commits after a [`switch`], and gives this node the new catalog at once.
pub async fn commit(work: UnitOfWork<'_>) -> Result<()> {
    let (definitions, catalog) = (work.definitions(), work.view.catalog.clone());
    work.commit().await?;
    definitions.set_catalog(catalog);
    Ok(())
}
