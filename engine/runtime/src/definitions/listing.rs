//! The deployed processes with their counts, and every version that each has had.

use std::{collections::BTreeMap, sync::Arc};

use baton_core::{CounterKind, ErrorKind, Page, Result};
use baton_decide::{Catalog, Version, catalog::no_such_process};
use baton_interpreter::Status;
use baton_model::Timestamp;
use baton_store as store;

use super::Deployments;

pub struct ProcessInfo {
    pub newest: Arc<Version>,
    /// The newest version is retired.
    pub retired: bool,
    /// Of all versions' instances. Every status is present.
    pub counts: BTreeMap<Status, u64>,
}

pub struct VersionInfo {
    pub number: u32,
    pub deployed_at: Timestamp,
    /// Every status is present.
    pub counts: BTreeMap<Status, u64>,
}

impl Deployments {
    /// Newest first.
    pub async fn versions(&self, process: &str, before: Option<u32>, limit: usize) -> Result<Page<VersionInfo, u32>> {
        let (mut db, view) = self.database.look().await?;
        view.catalog.versions(process)?;
        let rows = store::versions::list(&mut db, process, before, limit + 1).await?;
        let infos = rows.into_iter().map(|row| VersionInfo {
            number: row.version.version,
            deployed_at: row.version.deployed_at.into(),
            counts: Status::ALL.into_iter().map(|status| (status, row.count(status.as_str()))).collect(),
        });
        Ok(Page::cut(infos.collect(), limit, |info| info.number))
    }

    pub async fn version(&self, process: &str, number: u32) -> Result<Arc<Version>> {
        let (mut db, view) = self.database.look().await?;
        view.catalog.check_version(process, number, ErrorKind::NotFound)?;
        self.definitions.version_or_stand_in(&mut db, process, number).await
    }

    /// The processes as they are now.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        self.database.catalog().await
    }

    /// The processes without asking the database. A deployment on another node may be a moment late here.
    pub fn recent_catalog(&self) -> Arc<Catalog> {
        self.definitions.catalog()
    }

    /// By name.
    pub async fn processes(&self, after: Option<&str>, limit: usize) -> Result<Page<ProcessInfo, Arc<str>>> {
        let catalog = self.catalog().await?;
        let newest = catalog.processes().filter(|version| Some(&*version.process.name) > after).take(limit + 1);
        Ok(Page::cut(self.count(&catalog, newest.collect()).await?, limit, |info| info.newest.process.name.clone()))
    }

    pub async fn process(&self, name: &str) -> Result<ProcessInfo> {
        let catalog = self.catalog().await?;
        Ok(self.count(&catalog, vec![&catalog.versions(name)?[0]]).await?.swap_remove(0))
    }

    async fn count(&self, catalog: &Catalog, versions: Vec<&Arc<Version>>) -> Result<Vec<ProcessInfo>> {
        let names: Vec<&str> = versions.iter().map(|version| &*version.process.name).collect();
        let mut counts =
            store::counters::read(&mut *self.database.connection().await?, CounterKind::Process, &names).await?;
        let infos = versions.iter().map(|version| {
            let counts = counts.remove(&*version.process.name).unwrap_or_default();
            let counts = Status::ALL.into_iter().map(|status| (status, counts.get(status.as_str()))).collect();
            ProcessInfo { newest: Arc::clone(version), retired: catalog.is_retired(&version.process.name), counts }
        });
        Ok(infos.collect())
    }

    /// Fails if there is no such process, without the usual hint, which could be another's name.
    pub async fn check_deployed(&self, process: &str) -> Result<()> {
        if self.recent_catalog().has(process) || self.catalog().await?.has(process) {
            return Ok(());
        }
        Err(no_such_process(process, "deploy it first"))
    }
}
