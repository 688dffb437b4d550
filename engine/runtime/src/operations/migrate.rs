//! Migrating an instance, in a turn that has the deployment lock to itself.
//!
//! A target without live instances is not in the catalog. The same transaction brings it back and re-keys the messages
//! that wait, so it cannot be dropped again before its instance has arrived.

use std::sync::Arc;

use baton_interpreter::{history::Attribution, migration::Plan};
use baton_model::InstanceId;
use serde::{Deserialize, Serialize};

use super::{Command, Order};
use crate::{
    Catalog, Error, ErrorKind, Result, Runtime, Version, deploy,
    instances::no_such_instance,
    node::Node,
    store::{self, Connection, locks::DeploymentLock, pool::Pool},
    turn::{self, Answer, Failure, Feed, Input},
    work::Work,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Migration {
    pub version: u32,
    /// Labels of activities in the instance's version, each with its counterpart's.
    pub mapping: Vec<(String, String)>,
    pub dry_run: bool,
}

/// The instance was migrated unless the plan has obstacles, it was a dry run, or the versions are the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MigrationReport {
    pub from: u32,
    pub to: u32,
    pub plan: Plan,
}

impl MigrationReport {
    /// Why it cannot be done, if so.
    pub fn refusal(&self) -> Option<Error> {
        const SHOWN: usize = 10;
        let shown: Vec<_> = self.plan.obstacles.iter().take(SHOWN).map(String::as_str).collect();
        let (from, to) = (self.from, self.to);
        let cause = format!("the instance cannot move from version {from} to version {to}: {}", shown.join(". Also, "));
        (!shown.is_empty()).then(|| ErrorKind::Conflict.because(cause))
    }
}

impl Runtime {
    pub async fn migrate(&self, id: InstanceId, migration: Migration, by: Attribution) -> Result<MigrationReport> {
        let summary = store::search::summary(&mut *self.node.connection().await?, id).await?;
        let process = summary.ok_or_else(|| no_such_instance(id))?.process;
        let is_real = !migration.dry_run;
        // A dry run goes first, so that a hopeless migration stops no other turn and touches no message.
        let mut feed = Alone { id, process, migration: Migration { dry_run: true, ..migration }, by, input: None };
        let report = crate::idempotency::aside(feed.run(&self.node)).await?;
        if !is_real || report.from == report.to || !report.plan.obstacles.is_empty() {
            return Ok(report);
        }
        feed.migration.dry_run = false;
        feed.run(&self.node).await
    }
}

struct Alone {
    id: InstanceId,
    process: String,
    migration: Migration,
    by: Attribution,
    input: Option<Input>,
}

impl Alone {
    async fn run(&mut self, node: &Node) -> Result<MigrationReport> {
        match turn::run(node, self).await.map(|mut answers| answers.pop()) {
            Ok(Some(Ok(Answer::Planned(report)))) => Ok(*report),
            Ok(Some(Err(error))) | Err(Failure::Failed(error)) => Err(error),
            other => Err(ErrorKind::Internal.because(format!("a migration ended with {other:?}"))),
        }
    }
}

impl Feed for Alone {
    fn setting<'n>(&self, node: &'n Node) -> (&'n Pool, DeploymentLock) {
        (&node.queries, self.migration.lock())
    }

    async fn read(&mut self, work: &mut Work<'_>) -> Result<&[Input]> {
        let target = Some(self.migration.prepare(work, &self.process).await?);
        let order = Order::new(Command::Migrate(self.migration.clone()), self.by.clone(), target);
        self.input = Some(Input::Command { instance: self.id, order: Arc::new(order) });
        Ok(self.input.as_slice())
    }
}

impl Migration {
    pub(super) fn lock(&self) -> DeploymentLock {
        if self.dry_run { DeploymentLock::Shared } else { DeploymentLock::Exclusive }
    }

    /// Refuses a target that no instance could move to.
    pub(super) async fn check(&self, db: &mut Connection, catalog: &Catalog, process: &str) -> Result<()> {
        let number = self.version;
        catalog.check_version(process, number, ErrorKind::Invalid)?;
        if store::retirements::list(db, process).await?.iter().any(|retired| retired.version == number) {
            let cause = format!("version {number} of {process:?} is retired; reinstate it, or choose another");
            return Err(ErrorKind::Conflict.because(cause));
        }
        Ok(())
    }

    /// Gives the target, in a transaction that has [`Self::lock`] and has done nothing else yet.
    pub(super) async fn prepare(&self, work: &mut Work<'_>, process: &str) -> Result<Arc<Version>> {
        self.check(&mut work.db, &work.view.catalog, process).await?;
        // First, since to bring back a version that is unusable would make its whole process wait.
        let target = work.node.cache.version(&mut work.db, process, self.version).await?;
        if !self.dry_run && work.view.catalog.version(process, self.version).is_none() {
            store::catalog::activate(&mut work.db, process, self.version).await?;
            deploy::switch(work, &[process], &[]).await?;
        }
        Ok(work.view.catalog.version(process, self.version).cloned().unwrap_or(target))
    }
}
