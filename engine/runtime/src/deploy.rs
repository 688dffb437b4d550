//! Deploying: all processes or none, while no turn runs on any node.

use std::{collections::BTreeSet, sync::Arc};

use baton_model::{
    bundle::Bundle,
    deployment::{self, Definition},
    diagnostic::Diagnostic,
};
use sha2::{Digest, Sha256};

use crate::{
    Error, ErrorKind, Result, Runtime,
    node::Node,
    outbox::Outbox,
    route::Letter,
    signals::Signal,
    store::{self, locks::DeploymentLock},
    turn::{self, Input},
    work::Work,
};

#[derive(Debug)]
pub struct Deployed {
    /// Each process's name, and the version that is now its newest.
    pub processes: Vec<(Arc<str>, u32)>,
    pub warnings: Vec<Diagnostic>,
    /// False if every process was already deployed just so.
    pub changed: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error("the deployment has errors")]
    Refused(Vec<Diagnostic>),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Runtime {
    pub async fn deploy(&self, bundle: &Bundle) -> Result<Deployed, DeployError> {
        let deployment = crate::compute(|| Ok(deployment::compile(bundle)))?.map_err(DeployError::Refused)?;
        let mut work = Work::begin(&self.node, &self.node.queries, DeploymentLock::Exclusive).await?;
        let mut processes = Vec::new();
        let mut changed = Vec::new();
        for definition in &deployment.processes {
            let (name, fingerprint) = (&definition.process.name, fingerprint(definition));
            let version = match work.view.catalog.newest(name).filter(|newest| newest.fingerprint == fingerprint) {
                Some(unchanged) => unchanged.number,
                None => {
                    changed.push(&**name);
                    crate::schedules::declare(&mut work, &definition.process).await?;
                    let added =
                        store::catalog::add(&mut work.db, name, &fingerprint, &definition.sources, work.view.now);
                    added.await?.version
                }
            };
            processes.push((name.clone(), version));
        }
        if !changed.is_empty() {
            advance(&mut work, &changed).await?;
            if let Some((name, _)) = processes.iter().find(|(name, n)| work.view.catalog.version(name, *n).is_none()) {
                let cause = format!("{name} compiled, but not again from its stored files; the server's log says why");
                return Err(ErrorKind::Internal.because(cause).into());
            }
        }
        let unknown_callees = crate::callees::warnings(&mut work, &deployment.processes).await?;
        if !changed.is_empty() {
            commit(work).await?;
        }
        let folders = &self.node.settings.folders;
        let unknown_folders = deployment.processes.iter().flat_map(|one| crate::files::warnings(folders, &one.process));
        let warnings = deployment.warnings.into_iter().chain(unknown_folders).chain(unknown_callees).collect();
        Ok(Deployed { changed: !changed.is_empty(), processes, warnings })
    }
}

/// Stops matching messages against old versions whose last instance has ended.
pub async fn retire_spent_versions(node: &Node) -> Result<()> {
    let mut work = Work::begin(node, &node.turns, DeploymentLock::Exclusive).await?;
    advance(&mut work, &[]).await?;
    commit(work).await
}

/// The same for the same content, whichever folder it came in and whatever the process's own file is called.
fn fingerprint(definition: &Definition) -> Vec<u8> {
    let files = definition.sources.files().map(|(path, content)| {
        let name = if path == definition.process.file { "" } else { path.rsplit('/').next().unwrap_or(path) };
        Sha256::new().chain_update(name).chain_update([0]).chain_update(content).finalize()
    });
    BTreeSet::from_iter(files).into_iter().fold(Sha256::new(), Sha256::chain_update).finalize().to_vec()
}

async fn advance(work: &mut Work<'_>, deployed: &[&str]) -> Result<()> {
    let candidates = [deployed, &work.view.catalog.with_old_versions()].concat();
    let spent = store::catalog::spent(&mut work.db, &candidates).await?;
    switch(work, deployed, &spent).await
}

/// Moves the transaction on to the new catalog, and routes by it the messages that wait for the changed processes.
pub async fn switch(work: &mut Work<'_>, deployed: &[&str], spent: &[(String, i32)]) -> Result<()> {
    store::catalog::advance(&mut work.db, spent).await?;
    let processes: Vec<&str> = deployed.iter().copied().chain(spent.iter().map(|(name, _)| name.as_str())).collect();
    let old = work.view.catalog.clone();
    let new = Arc::new(old.reload_only(&mut work.db, &processes).await?);
    work.view.catalog = new.clone();
    work.outbox = Outbox::new(work.view.clone());
    work.outbox.signals.insert(Signal::Changed);

    let queues: Vec<&str> = processes.iter().flat_map(|name| old.queues_of(name).chain(new.queues_of(name))).collect();
    store::messages::reconsider(&mut work.db, &queues).await?;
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
                    turn::play_alone(work, &inputs).await?;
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

async fn rekey(work: &mut Work<'_>, seqs: &[i64]) -> Result<()> {
    let mut rows = store::parked::read(&mut work.db, seqs).await?;
    crate::compute(|| {
        rows.retain_mut(|(_, row)| {
            let keys = Letter::new(row.address.clone(), row.envelope.clone()).route(&work.view.catalog).keys.clone();
            std::mem::replace(&mut row.keys, keys) != row.keys
        });
        Ok(())
    })?;
    store::parked::update(&mut work.db, &rows).await
}

/// Commits after a [`switch`], and gives this node the new catalog at once.
pub async fn commit(work: Work<'_>) -> Result<()> {
    let (node, catalog) = (work.node, work.view.catalog.clone());
    work.commit().await?;
    node.cache.set_catalog(catalog);
    Ok(())
}
