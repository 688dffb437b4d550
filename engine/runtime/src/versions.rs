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

    pub async fn version(&self, process: &str, number: u32) -> Result<Arc<Version>> {
        let (mut db, view) = self.node.look().await?;
        view.catalog.check_version(process, number, ErrorKind::NotFound)?;
        self.node.cache.version_or_stand_in(&mut db, process, number).await
    }
}
