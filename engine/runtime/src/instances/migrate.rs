//! Migrating an instance, in a turn that has the deployment lock to itself.
//!
//! A target without live instances is not in the catalog. The same transaction brings it back and re-keys the messages
//! that wait, so it cannot be dropped again before its instance has arrived.

use std::sync::Arc;

use baton_core::{Command, ErrorKind, Migration, MigrationReport, Result, instance::no_such_instance};
use baton_decide::{Answer, Catalog, CommandOrder, Input, Version};
use baton_interpreter::history::Attribution;
use baton_model::InstanceId;
use baton_store::{self as store, Connection, locks::DeploymentLock};

use super::Instances;
use crate::{
    definitions::{Routing, prepare_target, switch},
    node::{UnitOfWork, attempt},
    turn::{OneInput, Turns},
};

impl Instances {
    pub async fn migrate(&self, id: InstanceId, migration: Migration, by: Attribution) -> Result<MigrationReport> {
        let summary = store::search::summary(&mut *self.database.connection().await?, id).await?;
        let process = summary.ok_or_else(|| no_such_instance(id))?.process;
        let is_real = !migration.dry_run;
        prepare_target(&self.turns, &process, migration.version, is_real).await?;
        // A dry run goes first, so that a hopeless migration stops no other turn and touches no message.
        let migration = Migration { dry_run: true, ..migration };
        let mut one = Migrating { turns: &self.turns, id, process, migration, by };
        let report = attempt::aside(one.run()).await?;
        if !is_real || report.from == report.to || !report.plan.obstacles.is_empty() {
            return Ok(report);
        }
        one.migration.dry_run = false;
        one.run().await
    }
}

struct Migrating<'a> {
    turns: &'a Turns,
    id: InstanceId,
    process: String,
    migration: Migration,
    by: Attribution,
}

impl Migrating<'_> {
    async fn run(&self) -> Result<MigrationReport> {
        match self.turns.run_alone(self).await? {
            Answer::Planned(report) => Ok(*report),
            other => Err(other.unexpected()),
        }
    }
}

impl OneInput for Migrating<'_> {
    fn lock(&self) -> DeploymentLock {
        migration_lock(&self.migration)
    }

    async fn read(&self, work: &mut UnitOfWork<'_>) -> Result<Input> {
        let target = Some(prepare_migration(&self.migration, self.turns, work, &self.process).await?);
        let order = CommandOrder::new(Command::Migrate(self.migration.clone()), self.by.clone(), target);
        Ok(Input::Command { instance: self.id, order: Arc::new(order) })
    }
}

pub(crate) fn migration_lock(migration: &Migration) -> DeploymentLock {
    if migration.dry_run { DeploymentLock::Shared } else { DeploymentLock::Exclusive }
}

/// Refuses a target that no instance could move to.
pub(crate) async fn check_migration(
    migration: &Migration,
    db: &mut Connection,
    catalog: &Catalog,
    process: &str,
) -> Result<()> {
    let number = migration.version;
    catalog.check_version(process, number, ErrorKind::Invalid)?;
    if store::retirements::list(db, process).await?.iter().any(|retired| retired.version == number) {
        let cause = format!("version {number} of {process:?} is retired; reinstate it, or choose another");
        return Err(ErrorKind::Conflict.because(cause));
    }
    Ok(())
}

/// Gives the target, in a transaction that has [`migration_lock`] and has done nothing else yet.
pub(crate) async fn prepare_migration(
    migration: &Migration,
    turns: &Turns,
    work: &mut UnitOfWork<'_>,
    process: &str,
) -> Result<Arc<Version>> {
    check_migration(migration, &mut work.db, &work.view.catalog, process).await?;
    // First, since to bring back a version that is unusable would make its whole process wait.
    let target = work.definitions().version(&mut work.db, process, migration.version).await?;
    if !migration.dry_run && work.view.catalog.version(process, migration.version).is_none() {
        store::catalog::activate(&mut work.db, process, migration.version).await?;
        switch(turns, work, &[process], &[], Routing::AtOnce).await?;
    }
    Ok(work.view.catalog.version(process, migration.version).cloned().unwrap_or(target))
}
