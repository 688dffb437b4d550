//! Retiring a version: it starts no more instances, and those that it has go on.
//!
//! Only the newest version starts any, so retiring that one stops the process from starting until it is reinstated or
//! a newer one is deployed. An older version never takes its place.

use baton_core::{ErrorKind, Result, Retirement};
use baton_interpreter::history::Attribution;
use baton_store::{self as store, locks::DeploymentLock};

use super::{
    Deployments,
    switch::{Routing, commit, switch},
};
use crate::node::Purpose;

impl Deployments {
    /// Retires the version or, if not `retired`, brings it back. Doing either twice changes nothing.
    pub async fn set_retired(&self, process: &str, version: u32, retired: bool, by: &Attribution) -> Result<()> {
        let mut work = self.database.begin(Purpose::Query, DeploymentLock::Exclusive).await?;
        work.view.catalog.check_version(process, version, ErrorKind::NotFound)?;
        let changed = match retired {
            true => store::retirements::add(&mut work.db, process, version, by, work.view.now).await?,
            false => store::retirements::remove(&mut work.db, process, version).await?,
        };
        if changed {
            let starter = work.view.catalog.newest(process).filter(|newest| !retired && newest.number == version);
            if let Some(rival) = starter.and_then(|newest| work.view.catalog.rivals_of(&[&newest.process]).pop()) {
                return Err(ErrorKind::Conflict.because(rival.message));
            }
            switch(&self.turns, &mut work, &[process], &[], Routing::InBatches).await?;
            commit(work).await?;
            self.finish_rerouting(&[process]).await;
            let what = if retired { "Retired" } else { "Reinstated" };
            tracing::info!(process, version, operator = by.operator, reason = by.reason, "{what} a version");
        }
        Ok(())
    }

    /// Newest version first.
    pub async fn retirements(&self, process: &str) -> Result<Vec<Retirement>> {
        let (mut db, view) = self.database.look().await?;
        view.catalog.versions(process)?;
        store::retirements::list(&mut db, process).await
    }
}
