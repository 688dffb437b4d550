//! Has every node compile a large version before it becomes active, since turns would wait while a node compiled it then.
//!
//! A node that misses it, or is too slow, compiles it when it loads the catalog, as it does a small one.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use baton_core::{Result, Signal};
use baton_store::{self as store, staged::Staged};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Deployments;
use crate::{node::compute, turn::Turns};

/// Sources of fewer bytes compile in no time.
const LARGE_BYTES: usize = 32 << 10;
/// How long other nodes are waited for: at least, and again for each MiB of sources, up to the longest.
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

/// Offers the versions to the other nodes, runs `meanwhile`, and waits until they are ready.
pub(super) async fn with_others(
    turns: &Turns,
    versions: Vec<Staged>,
    meanwhile: impl FnOnce(Vec<Staged>),
) -> Result<()> {
    let bytes: usize = versions.iter().flat_map(|one| one.sources.files()).map(|(_, content)| content.len()).sum();
    if bytes < LARGE_BYTES || !turns.wakeups.has_peers.load(Ordering::Relaxed) {
        meanwhile(versions);
        return Ok(());
    }
    let (id, database, packed) = (Uuid::now_v7(), &turns.database, compute(|| Ok(store::staged::pack(&versions)))?);
    store::staged::add(&mut *database.connection().await?, id, turns.node_id, &packed).await?;
    drop(packed);
    turns.wakeups.pass_on(Signal::Changed);
    // So that the task which tells the others does not wait behind this thread.
    tokio::task::yield_now().await;
    meanwhile(versions);
    let deadline = Instant::now() + PATIENCE.saturating_mul(1 + (bytes >> 20) as u32).min(LONGEST_WAIT);
    while Instant::now() < deadline && !store::staged::is_ready(&mut *database.connection().await?, id).await? {
        sleep(BETWEEN_LOOKS).await;
    }
    store::staged::remove(&mut *database.connection().await?, id).await
}

/// Before a migration, which makes its target active if that is not.
pub(crate) async fn prepare_target(turns: &Turns, process: &str, number: u32, is_real: bool) -> Result<()> {
    let (mut db, view) = turns.database.look().await?;
    let exists = view.catalog.newest(process).is_some_and(|newest| (1..=newest.number).contains(&number));
    if !exists || view.catalog.version(process, number).is_some() {
        return Ok(());
    }
    let target = turns.database.definitions.usable_version(&mut db, process, number).await?;
    drop(db);
    let Some(target) = target.filter(|_| is_real) else { return Ok(()) };
    let (fingerprint, sources) = (target.fingerprint.clone(), target.sources.clone());
    with_others(turns, vec![Staged { process: process.to_owned(), fingerprint, sources }], drop).await
}

impl Deployments {
    pub(crate) async fn compile_for_others(self: Arc<Self>) {
        let mut watch = self.turns.wakeups.watch(Signal::Changed);
        loop {
            watch.signalled().await;
            if let Err(error) = self.compile_staged().await {
                error.log("Cannot compile another node's deployment ahead");
            }
        }
    }

    async fn compile_staged(&self) -> Result<()> {
        let node = self.turns.node_id;
        while self.turns.wakeups.has_peers.load(Ordering::Relaxed) {
            let next = store::staged::next(&mut *self.database.background_connection().await?, node).await?;
            let Some((id, packed)) = next else { break };
            let prepared = store::staged::unpack(&packed).map(|versions| self.definitions.loader.prepare(versions));
            store::staged::mark_ready(&mut *self.database.background_connection().await?, id, node).await?;
            prepared?;
        }
        Ok(())
    }
}
