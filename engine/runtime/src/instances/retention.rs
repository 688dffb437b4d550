//! Keeps the database from growing for ever: what has outlived its use is deleted, a small batch to a transaction.
//!
//! Every node does this, and none waits for another or for a turn. A live instance is never deleted.

use std::{sync::Arc, time::Duration};

use baton_core::{Change, ErrorKind, Result, Retention, WaitLocation, locked};
use baton_model::{InstanceId, Timestamp};
use baton_store::{self as store, locks::DeploymentLock};
use tokio::time::{Instant, sleep};

use super::Instances;
use crate::node::{Purpose, UnitOfWork};

const PERIOD: Duration = Duration::from_secs(2);
/// The longer a node has had nothing to do, the less often it looks, down to this.
const LONGEST_REST: Duration = Duration::from_secs(60);
const BATCH_INSTANCES: usize = 500;
const BATCH_STEPS: u32 = 5000;

/// What a new policy would delete that the present one keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub ended_instances: u64,
    /// Of live instances.
    pub history_steps: u64,
}

impl Instances {
    pub async fn retention(&self) -> Result<Retention> {
        store::retention::policy(&mut *self.database.connection().await?).await
    }

    /// Replaces the whole policy, for every node. Unless `is_confirmed`, it changes nothing if that would be a loss,
    /// and gives the loss.
    pub async fn set_retention(&self, policy: &Retention, is_confirmed: bool) -> Result<Option<Loss>> {
        let mut work = self.database.begin_unlocked().await?;
        for name in policy.processes.keys() {
            // Under a misspelt name, a process that was meant to be kept for years would get the general rule.
            work.view.catalog.versions(name).map_err(|error| ErrorKind::Invalid.because(error.detail))?;
        }
        if !is_confirmed {
            let loss = loss(&mut work, policy).await?;
            if loss != Loss::default() {
                return Ok(Some(loss));
            }
        }
        store::retention::set_policy(&mut work.db, policy).await?;
        work.commit().await.map(|()| None)
    }
}

async fn loss(work: &mut UnitOfWork<'_>, new: &Retention) -> Result<Loss> {
    let (old, now) = (store::retention::policy(&mut work.db).await?, work.view.now);
    let (mut periods, mut lengths) = (Vec::new(), Vec::new());
    for name in work.view.catalog.processes().map(|version| &*version.process.name) {
        let (old, new) = (old.of(name), new.of(name));
        periods.extend(new.horizon(now).map(|end| (name, old.horizon(now).unwrap_or(Timestamp::MIN)..end)));
        if new.history_steps < old.history_steps {
            lengths.push((name, new.history_steps.get()));
        }
    }
    Ok(Loss {
        ended_instances: store::retention::count_ended(&mut work.db, &periods).await?,
        history_steps: store::retention::count_steps_over(&mut work.db, &lengths).await?,
    })
}

impl Instances {
    pub(crate) async fn enforce_retention(self: Arc<Self>) {
        let health = self.telemetry.health("retention", "");
        loop {
            let outcomes = self.delete_batches().await;
            let has_more = outcomes.contains(&Ok(true));
            let has_failed = health.note(outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))).is_none();
            let looked_at = Instant::now();
            let longest = if has_failed { PERIOD } else { LONGEST_REST };
            let rest = || (locked(&self.database.busy_at).elapsed() / 2).clamp(PERIOD, longest);
            while !has_more && looked_at.elapsed() < rest() {
                sleep(PERIOD).await;
            }
        }
    }

    /// One batch of each kind, so that no backlog or failure holds up another. Says of each whether there may be more.
    async fn delete_batches(&self) -> Vec<Result<bool>> {
        let mut outcomes = match self.database.background_connection().await {
            Ok(mut db) => store::expired::delete(&mut db).await,
            Err(error) => return vec![Err(error)],
        };
        outcomes.push(self.prune_instances().await);
        outcomes
    }

    async fn prune_instances(&self) -> Result<bool> {
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Unneeded).await?;
        let policy = store::retention::policy(&mut work.db).await?;
        let deleted = delete_ended(&mut work, &policy).await?;
        let trimmed = trim_long_history(&mut work, &policy).await?;
        if deleted != Batch::Empty || trimmed {
            work.commit().await?;
        }
        Ok(deleted == Batch::Full || trimmed)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Batch {
    Empty,
    Partial,
    Full,
}

async fn delete_ended(work: &mut UnitOfWork<'_>, policy: &Retention) -> Result<Batch> {
    let (catalog, now) = (work.view.catalog.clone(), work.view.now);
    let before = catalog.processes().filter_map(|version| {
        let name = &*version.process.name;
        Some((name, policy.of(name).horizon(now)?))
    });
    let ended = store::retention::lock_ended(&mut work.db, &Vec::from_iter(before), BATCH_INSTANCES).await?;
    let (mut ids, mut steps) = (Vec::<InstanceId>::new(), 0);
    for (id, length) in &ended {
        if steps < BATCH_STEPS {
            ids.push(*id);
            steps += length.unsigned_abs();
        }
    }
    if ids.is_empty() {
        return Ok(Batch::Empty);
    }
    store::retention::forget_notes(&mut work.db, &ids).await?;
    for cohort in store::retention::delete(&mut work.db, &ids).await? {
        let location = WaitLocation::of_cohort(&cohort.location);
        work.outbox.deltas.instance(
            &cohort.process.into(),
            cohort.version,
            cohort.status,
            &location,
            -(cohort.size as i64),
        );
    }
    work.outbox.observed.changed(Change::Instances);
    Ok(if ids.len() == BATCH_INSTANCES || steps >= BATCH_STEPS { Batch::Full } else { Batch::Partial })
}

/// Says whether there was one to look at.
async fn trim_long_history(work: &mut UnitOfWork<'_>, policy: &Retention) -> Result<bool> {
    let Some(long) = store::retention::lock_long_history(&mut work.db).await? else { return Ok(false) };
    let kept = policy.of(&long.process).history_steps.get();
    let first_kept = (long.last_step + 1).saturating_sub(kept);
    let excess = first_kept.saturating_sub(long.first_step);
    // Trimming may read all that is kept, so it waits until there is a fair share of that to delete.
    let is_due = excess > 0 && excess >= (kept / 10).min(BATCH_STEPS);
    if is_due {
        let until = first_kept.min(long.first_step + 2 * BATCH_STEPS);
        store::retention::trim_history(&mut work.db, long.instance, until).await?;
    } else {
        store::retention::forget_notes(&mut work.db, &[long.instance]).await?;
    }
    Ok(true)
}
