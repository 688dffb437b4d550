//! A process *waits* while one of its active versions is unusable, and until what was kept for it has been released.
//!
//! All its versions wait together, since a message can be routed only by the keys of them all. Turns put its work aside
//! (`turn::deferred`) and mark the process in the same transaction. Whichever node can run the process and finds that
//! mark releases the work, by a [`deploy::switch`].

use std::{collections::HashMap, sync::Arc, time::Duration};

use crate::{
    Result, Version, deploy,
    node::Node,
    store::{self, locks::DeploymentLock},
    telemetry::Health,
    work::Work,
};

const PERIOD: Duration = Duration::from_secs(1);

/// As a node starts, before it takes any work.
pub async fn review_versions(node: &Node) -> Result<()> {
    let mut db = node.connection().await?;
    for row in store::catalog::without_shape(&mut db).await? {
        let version = Version::load(&mut db, &row).await?;
        if version.unusable.is_none() {
            store::catalog::set_shape(&mut db, &version.process, version.number).await?;
        }
    }
    // Where its queues are not known, other processes may pass over its messages without anything being put aside.
    let catalog = node.cache.view(&mut db).await?.catalog;
    store::waiting::mark(&mut db, &Vec::from_iter(catalog.unusable().map(|(process, _)| process))).await?;
    drop(db);
    release(node).await
}

/// Shows each process that waits as a lasting failure, and releases those that need not any more.
pub async fn watch_processes(node: Arc<Node>) {
    let (releasing, mut shown) = (node.health("releasing", ""), HashMap::<String, Health>::new());
    loop {
        let catalog = node.cache.catalog();
        shown.retain(|process, health| {
            let waits = catalog.waits(process);
            if !waits {
                health.recovered();
            }
            waits
        });
        for (process, cause) in catalog.unusable() {
            shown.entry(process.to_owned()).or_insert_with(|| node.health("process", process)).failed(cause);
        }
        releasing.note(Box::pin(release(&node)).await);
        tokio::time::sleep(PERIOD).await;
    }
}

async fn release(node: &Node) -> Result<()> {
    if node.cache.catalog().releasable().next().is_none() {
        return Ok(());
    }
    let mut work = Work::begin(node, &node.turns, DeploymentLock::Exclusive).await?;
    let catalog = work.view.catalog.clone();
    deploy::switch(&mut work, &Vec::from_iter(catalog.releasable()), &[]).await?;
    deploy::commit(work).await
}
