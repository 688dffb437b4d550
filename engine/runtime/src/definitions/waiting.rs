//! A process *waits* while one of its active versions is unusable, and until what was kept for it has been released.
//!
//! All its versions wait together, since a message can be routed only by the keys of them all. Turns put its work aside
//! (`turn::deferred`) and mark the process in the same transaction. Whichever node can run the process and finds that
//! mark releases the work, by a [`switch`]. A process also waits while a switch routes its many parked messages.

use std::{collections::HashMap, sync::Arc, time::Duration};

use baton_core::Result;
use baton_decide::Catalog;
use baton_store::{self as store, locks::DeploymentLock};
use tokio::time::{Instant, sleep};

use super::{
    Deployments,
    switch::{Routing, commit, go_on, switch},
};
use crate::{
    node::{Purpose, aside},
    telemetry::Health,
};

const PERIOD: Duration = Duration::from_secs(1);

impl Deployments {
    /// As a node starts, before it takes any work.
    pub(crate) async fn review_versions(&self) -> Result<()> {
        let mut db = self.database.connection().await?;
        for row in store::catalog::without_shape(&mut db).await? {
            let version = self.definitions.loader.version(&mut db, &row).await?;
            if version.unusable.is_none() {
                store::catalog::set_shape(&mut db, &version.process, version.number).await?;
            }
        }
        // Where its queues are not known, other processes may pass over its messages without anything being put aside.
        let catalog = self.definitions.view(&mut db).await?.catalog;
        store::waiting::mark(&mut db, &Vec::from_iter(catalog.unusable().map(|(process, _)| process))).await?;
        drop(db);
        self.release().await.map(drop)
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
            self.definitions.loader.forget_unused();
            if releasing.note(Box::pin(self.release()).await) != Some(true) {
                sleep(PERIOD).await;
            }
        }
    }

    /// Takes one step towards releasing the processes that can run. Says whether there were any.
    async fn release(&self) -> Result<bool> {
        if self.definitions.catalog().releasable().next().is_none() {
            return Ok(false);
        }
        let _alone = self.rerouting.lock().await;
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Exclusive).await?;
        let (began, catalog) = (Instant::now(), work.view.catalog.clone());
        let releasable = Vec::from_iter(catalog.releasable());
        if releasable.is_empty() {
            return Ok(false);
        }
        match store::reroutings::take_next(&mut work.db).await? {
            Some(rerouting) if rerouting.processes.iter().all(|name| catalog.is_resuming(name)) => {
                go_on(&self.turns, work, rerouting).await?;
            }
            // This node cannot run them all. A node that can starts over when it finds them marked.
            Some(_) => work.commit().await?,
            None => {
                switch(&self.turns, &mut work, &releasable, &[], Routing::InBatches).await?;
                commit(work).await?;
            }
        }
        // While it has the deployment lock nothing else runs, so it leaves others a third of the time.
        sleep(began.elapsed() / 2).await;
        Ok(true)
    }

    /// After a switch, returns once the processes' parked messages are routed. If that fails, it is left to
    /// [`Self::watch_processes`], since the switch has taken effect.
    pub(super) async fn finish_rerouting(&self, processes: &[&str]) {
        let is_pending = |catalog: Arc<Catalog>| processes.iter().any(|name| catalog.is_resuming(name));
        while is_pending(self.definitions.catalog()) && !self.turns.shutdown.is_draining() {
            if let Err(error) = aside(Box::pin(self.release())).await {
                return error.log("Cannot route the messages that wait for a changed process");
            }
        }
    }
}
