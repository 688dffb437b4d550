//! Deploying: all processes or none.
//!
//! It compiles, here and on the other nodes, before it takes any lock. It stores the files under a lock that only other
//! deployments wait for. Turns are stopped just for the `switch` to the new versions.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use baton_core::{Error, ErrorKind, Result};
use baton_decide::{Catalog, Outbox, Version};
use baton_model::{
    bundle::Bundle,
    deployment::{Definition, Deployment},
    diagnostic::{Diagnostic, Severity},
    library::{Importing, Libraries},
    location::library_of,
};
use baton_store::{self as store, catalog::NewVersion, locks::DeploymentLock, staged::Staged};
use futures_util::future::BoxFuture;

use super::{
    Deployments, callees, fingerprint,
    importing::{ATTEMPTS, Choice, are_newest, keeps_changing},
    staging,
    switch::{Routing, commit, switch},
};
use crate::node::{Purpose, UnitOfWork, compute};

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
            let importing = compute(|| Ok(Importing::new(bundle)))?.map_err(DeployError::Refused)?;
            for _ in 0..ATTEMPTS {
                let deployment = match self.compile(&importing, Choice::Newest).await {
                    Err(DeployError::Refused(found)) if deployer == Deployer::Server => {
                        return self.keep_despite(found, &importing, bundle).await;
                    }
                    compiled => compiled?,
                };
                let wanted = with_fingerprints(&deployment)?;
                self.compile_ahead(&wanted).await?;
                let Some(stored) = self.store(&deployment.processes, &wanted, deployer).await? else { continue };
                let Deployed { processes, changed, warnings: unknown_callees } = stored;
                self.finish_rerouting(&Vec::from_iter(changed.iter().map(|name| &**name))).await;
                let lacking = deployment
                    .processes
                    .iter()
                    .flat_map(|one| self.sources.iter().flat_map(|it| it.warnings(&one.process)));
                let warnings = deployment.warnings.into_iter().chain(lacking).chain(unknown_callees).collect();
                return Ok(Deployed { changed, processes, warnings });
            }
            Err(keeps_changing().into())
        })
    }

    async fn compile(&self, importing: &Importing<'_>, choice: Choice<'_>) -> Result<Deployment, DeployError> {
        let _alone = if importing.mentions_any() { Some(self.importing.lock().await) } else { None };
        let bundle = self.with_libraries(importing, &mut Libraries::default(), choice).await?;
        compute(|| Ok(baton_languages::compile(&bundle, &self.definitions.loader.syntaxes)))?
            .map_err(DeployError::Refused)
    }

    /// A server must start again with the files that it has deployed before, whatever has become of their libraries.
    /// If these are such files, their processes stay as they are, and the errors are only warnings.
    async fn keep_despite(
        &self,
        found: Vec<Diagnostic>,
        importing: &Importing<'_>,
        own: &Bundle,
    ) -> Result<Deployed, DeployError> {
        let deployment = match self.compile(importing, Choice::LastUsedWith(own)).await {
            Err(DeployError::Refused(_)) => return Err(DeployError::Refused(found)),
            compiled => compiled?,
        };
        let mut work = self.database.begin(Purpose::Query, DeploymentLock::Unneeded).await?;
        let mut processes = Vec::new();
        for wanted in with_fingerprints(&deployment)? {
            let Some(number) = kept_version(&mut work, &wanted, Deployer::Server).await? else {
                return Err(DeployError::Refused(found));
            };
            processes.push((wanted.0.process.name.clone(), number));
        }
        tracing::warn!("These files no longer compile with the newest libraries, so their processes stay as they are");
        let warnings = found.into_iter().map(|one| Diagnostic { severity: Severity::Warning, ..one }).collect();
        Ok(Deployed { processes, warnings, changed: Vec::new() })
    }

    /// Compiles the new versions as they will be loaded, each from its own files alone.
    async fn compile_ahead(&self, wanted: &[Wanted<'_>]) -> Result<()> {
        let catalog = self.database.catalog().await?;
        let new = wanted.iter().filter(|wanted| unchanged(&catalog, wanted).is_none());
        let stage = |(Definition { process, sources }, fingerprint): &Wanted<'_>| Staged {
            process: process.name.to_string(),
            fingerprint: fingerprint.clone(),
            sources: sources.clone(),
        };
        let staged = Vec::from_iter(new.map(stage));
        staging::with_others(&self.turns, staged, |versions| self.definitions.loader.prepare(versions)).await
    }

    /// `None` if one of their libraries has been replaced or deleted since they were compiled.
    async fn store(
        &self,
        definitions: &[Definition],
        wanted: &[Wanted<'_>],
        deployer: Deployer,
    ) -> Result<Option<Deployed>, DeployError> {
        let _alone = self.deploying.lock().await;
        let mut work = self.database.begin(Purpose::Query, DeploymentLock::Unneeded).await?;
        store::locks::lock_out_deployments(&mut work.db).await?;
        let used = BTreeSet::from_iter(definitions.iter().flat_map(|one| one.sources.libraries()));
        if !are_newest(&mut work.db, &Vec::from_iter(used)).await? {
            return Ok(None);
        }
        look_again(&mut work).await?;
        let (mut processes, mut new, mut kept, mut stored) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for wanted @ (Definition { process, sources }, fingerprint) in wanted {
            let number = match kept_version(&mut work, wanted, deployer).await? {
                Some(number) => {
                    kept.extend((deployer == Deployer::Client).then_some((&*process.name, number)));
                    number
                }
                None => {
                    let number = work.view.catalog.newest(&process.name).map_or(1, |newest| newest.number + 1);
                    store::catalog::add_files(&mut work.db, (&*process.name, number), sources, &mut stored).await?;
                    store::libraries::add_user(&mut work.db, (&*process.name, number), sources).await?;
                    new.push(NewVersion::new(process, number, fingerprint));
                    number
                }
            };
            processes.push((process.name.clone(), number));
        }
        let mut has_marked = false;
        for (name, number) in kept {
            has_marked |= store::catalog::mark_from_client(&mut work.db, name, number).await?;
        }
        let taken = work.view.catalog.taken_paths(&Vec::from_iter(definitions.iter().map(|one| &one.process)));
        if !taken.is_empty() && !new.is_empty() {
            return Err(DeployError::Refused(taken));
        }
        let routes = store::nodes::routes(&mut work.db).await?;
        if !new.is_empty() {
            self.activate(&mut work, &new, deployer).await?;
        }
        let catalog = work.view.catalog.clone();
        if !new.is_empty() {
            commit(work).await?;
        } else if has_marked {
            work.commit().await?;
        }
        let warnings = compute(|| Ok(callees::warnings(definitions, &catalog, &routes, &self.endpoints)))?;
        Ok(Some(Deployed { processes, warnings, changed: new.iter().map(|new| new.process.name.clone()).collect() }))
    }

    /// From here until the commit, no turn runs on any node.
    async fn activate(
        &self,
        work: &mut UnitOfWork<'_>,
        new: &[NewVersion<'_>],
        deployer: Deployer,
    ) -> Result<(), DeployError> {
        let processes = Vec::from_iter(new.iter().map(|new| new.process));
        let names = Vec::from_iter(processes.iter().map(|process| &*process.name));
        store::locks::lock_out_turns(&mut work.db).await?;
        look_again(work).await?;
        for process in &processes {
            let had_none = |newest: &Arc<Version>| newest.unusable.is_none() && newest.process.schedules.is_empty();
            if !process.schedules.is_empty() || !work.view.catalog.newest(&process.name).is_none_or(had_none) {
                crate::schedules::declare(work, process).await?;
            }
        }
        let rivals = work.view.catalog.rivals_of(&processes);
        if !rivals.is_empty() {
            return Err(DeployError::Refused(rivals));
        }
        store::catalog::add(&mut work.db, new, deployer == Deployer::Client, work.view.now).await?;
        let spent = store::catalog::spent(&mut work.db, &names).await?;
        switch(&self.turns, work, &names, &spent, Routing::InBatches).await?;
        if let Some(cause) = names.iter().find_map(|name| work.view.catalog.newest(name)?.unusable.as_ref()) {
            let cause = format!("the files compiled, but not again as they were stored: {cause}");
            return Err(ErrorKind::Internal.because(cause).into());
        }
        Ok(())
    }

    /// Stops matching messages against old versions whose last instance has ended.
    pub(crate) async fn retire_spent_versions(&self) -> Result<()> {
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Exclusive).await?;
        let spent = store::catalog::spent(&mut work.db, &work.view.catalog.with_old_versions()).await?;
        switch(&self.turns, &mut work, &[], &spent, Routing::InBatches).await?;
        commit(work).await?;
        self.finish_rerouting(&Vec::from_iter(spent.iter().map(|(name, _)| name.as_str()))).await;
        Ok(())
    }
}

/// A definition with its fingerprint.
type Wanted<'a> = (&'a Definition, Vec<u8>);

fn with_fingerprints(deployment: &Deployment) -> Result<Vec<Wanted<'_>>> {
    let fingerprint = |one: &Definition| fingerprint::of_sources(&one.process.file, &one.sources);
    compute(|| Ok(deployment.processes.iter().map(|one| (one, fingerprint(one))).collect()))
}

/// After a wait for a lock, in a transaction that has changed no version.
async fn look_again(work: &mut UnitOfWork<'_>) -> Result<()> {
    work.view = work.definitions().view(&mut work.db).await?;
    work.outbox = Outbox::new(work.view.clone());
    Ok(())
}

/// The newest version, if it has just these files.
fn unchanged(catalog: &Catalog, (definition, wanted): &Wanted<'_>) -> Option<u32> {
    let newest = catalog.newest(&definition.process.name).filter(|newest| newest.unusable.is_none())?;
    (fingerprint::of_sources(&newest.process.file, &newest.sources) == *wanted).then_some(newest.number)
}

/// The newest version, if the definition is not to follow it.
async fn kept_version(work: &mut UnitOfWork<'_>, wanted: &Wanted<'_>, deployer: Deployer) -> Result<Option<u32>> {
    if let Some(number) = unchanged(&work.view.catalog, wanted) {
        return Ok(Some(number));
    }
    let definition = wanted.0;
    let name = &definition.process.name;
    let Some(newest) = work.view.catalog.newest(name) else { return Ok(None) };
    if deployer == Deployer::Client || !store::catalog::is_from_client(&mut work.db, name, newest.number).await? {
        return Ok(None);
    }
    let content = definition.sources.get(&definition.process.file).map_or(&[][..], |content| &content[..]);
    let earlier = store::catalog::with_file(&mut work.db, name, content, newest.number).await?;
    // Only their own files count, or a new version of a library would let them undo the client's.
    let wanted = fingerprint::of_sources(&definition.process.file, &definition.sources.own());
    let same = earlier.iter().find(|one| {
        let files = one.paths.iter().map(String::as_str).zip(&one.digests);
        fingerprint::of_digests(&one.path, files.filter(|(path, _)| library_of(path).is_none())) == wanted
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
