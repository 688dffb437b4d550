//! A process *waits* while one of its active versions is unusable, and until what was kept for it has been released.
//!
//! All its versions wait together, since a message can be routed only by the keys of them all. Turns put its work aside
//! (`turn::deferred`) and mark the process in the same transaction. Whichever node can run the process and finds that
//! mark releases the work, by a [`deploy::switch`].

use std::{collections::HashMap, sync::Arc, time::Duration};

use baton_core::Result;
use baton_store::{self as store, locks::DeploymentLock};

use super::{Deployments, deploy};
use crate::{
    node::{Purpose, load_version},
    telemetry::Health,
};

const PERIOD: Duration = Duration::from_secs(1);

impl Deployments {
    /// As a node starts, before it takes any work.
    pub(crate) async fn review_versions(&self) -> Result<()> {
        let mut db = self.database.connection().await?;
        for row in store::catalog::without_shape(&mut db).await? {
            let version = load_version(&mut db, &row, &self.definitions.syntaxes).await?;
            if version.unusable.is_none() {
                store::catalog::set_shape(&mut db, &version.process, version.number).await?;
            }
        }
        // Where its queues are not known, other processes may pass over its messages without anything being put aside.
        let catalog = self.definitions.view(&mut db).await?.catalog;
        store::waiting::mark(&mut db, &Vec::from_iter(catalog.unusable().map(|(process, _)| process))).await?;
        drop(db);
        self.release().await
    }

    /// Shows each process that waits as a lasting failure, and releases those that need not any more.
    pub(crate) async fn watch_processes(self: Arc<Self>) {
        let (releasing, mut shown) = (self.telemetry.health("releasing", ""), HashMap::<String, Health>::new());
        loop {
            let catalog = self.definitions.catalog();
            shown.retain(|process, health| {
                let waits = catalog.waits(process);
                if !waits {
                    health.recovered();
                }
                waits
            });
            for (process, cause) in catalog.unusable() {
                shown
                    .entry(process.to_owned())
                    .or_insert_with(|| self.telemetry.health("process", process))
                    .failed(cause);
            }
            releasing.note(Box::pin(self.release()).await);
            tokio::time::sleep(PERIOD).await;
        }
    }

    async fn release(&self) -> Result<()> {
        if self.definitions.catalog().releasable().next().is_none() {
            return Ok(());
        }
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Exclusive).await?;
        let catalog = work.view.catalog.clone();
        deploy::switch(&self.turns, &mut work, &Vec::from_iter(catalog.releasable()), &[]).await?;
        deploy::commit(work).await
    }
}
