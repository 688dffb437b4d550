//! Every version that a process has had, whether or not it still has instances.

use std::{collections::BTreeMap, sync::Arc};

use baton_interpreter::Status;
use baton_model::Timestamp;

use crate::{ErrorKind, Page, Result, Runtime, Version, store};

pub struct VersionInfo {
    pub number: u32,
    pub deployed_at: Timestamp,
    /// Every status is present.
    pub counts: BTreeMap<Status, u64>,
}

impl Runtime {
    /// Newest first.
    pub async fn versions(&self, process: &str, before: Option<u32>, limit: usize) -> Result<Page<VersionInfo, u32>> {
        let (mut db, view) = self.node.look().await?;
        view.catalog.versions(process)?;
        let rows = store::versions::list(&mut db, process, before, limit + 1).await?;
        let infos = rows.into_iter().map(|row| VersionInfo {
            number: row.version.version,
            deployed_at: row.version.deployed_at.into(),
            counts: Status::ALL.into_iter().map(|status| (status, row.count(status.as_str()))).collect(),
        });
        Ok(Page::cut(infos.collect(), limit, |info| info.number))
    }

    /// One that has only ended instances is compiled for the occasion.
    pub async fn version(&self, process: &str, number: u32) -> Result<Arc<Version>> {
        let (mut db, view) = self.node.look().await?;
        let newest = view.catalog.versions(process)?[0].number;
        if let Some(version) = view.catalog.version(process, number) {
            return Ok(version.clone());
        }
        let found = store::versions::list(&mut db, process, number.checked_add(1), 1).await?.pop();
        let row = found.filter(|row| row.version.version == number).ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("the process {process:?} has no version {number}; its newest is {newest}"))
        })?;
        Version::load(&mut db, &row.version).await
    }
}
