//! What operators do to instances and versions. Each command is an input to a turn, like a message.
//!
//! `migrate` brings the target of a migration into the catalog, `jobs` gives one command to many instances, and
//! `retire` stops a version from starting more.

mod deliver;
mod jobs;
mod migrate;
mod order;
mod outcome;
mod retire;
mod worker;

use std::sync::Arc;

use baton_interpreter::{
    Event, Status, TimerChoice,
    history::{Action, Attribution},
};
use baton_model::{InstanceId, Value};
pub(crate) use deliver::{Redirection, Stray};
pub use jobs::{Job, JobFailure, JobPreview, JobSpec, JobStatus, Previewed, Selection};
pub use migrate::{Migration, MigrationReport};
pub(crate) use order::Order;
pub use outcome::{JobOutcome, JobResult};
pub use retire::Retirement;
use serde::{Deserialize, Serialize};
pub(crate) use worker::work_on_jobs;

use crate::{Result, Runtime, etag::Expected, turn::Input};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Retry,
    /// With `activity`, only if the incident is there.
    Skip {
        activity: Option<String>,
    },
    Suspend,
    Resume,
    Terminate {
        compensate: bool,
    },
    FireTimer(TimerChoice),
    SetVariables(Vec<(String, Value)>),
    Migrate(Migration),
}

impl Command {
    pub fn action(&self) -> Action {
        match self {
            Self::Retry => Action::Retry,
            Self::Skip { .. } => Action::Skip,
            Self::Suspend => Action::Suspend,
            Self::Resume => Action::Resume,
            Self::Terminate { .. } => Action::Terminate,
            Self::FireTimer(_) => Action::FireTimer,
            Self::SetVariables(_) => Action::SetVariables,
            Self::Migrate(_) => Action::Migrate,
        }
    }

    /// Or else the migration, which is more than an event.
    pub(crate) fn event(&self) -> Result<Event, &Migration> {
        Ok(match self {
            Self::Retry => Event::Retry,
            Self::Skip { .. } => Event::Skip,
            Self::Suspend => Event::Suspend,
            Self::Resume => Event::Resume,
            Self::Terminate { compensate: false } => Event::Terminate,
            Self::Terminate { compensate: true } => Event::Compensate,
            Self::FireTimer(choice) => Event::FireTimer(choice.clone()),
            Self::SetVariables(variables) => Event::SetVariables(variables.clone()),
            Self::Migrate(migration) => return Err(migration),
        })
    }

    /// Those in which an instance can take it.
    fn statuses(&self) -> &'static [Status] {
        match self {
            Self::Retry | Self::Skip { .. } => &[Status::Incident],
            Self::Suspend | Self::FireTimer(_) => &[Status::Running],
            Self::Resume => &[Status::Suspended],
            Self::Terminate { .. } | Self::SetVariables(_) | Self::Migrate(_) => {
                &[Status::Running, Status::Incident, Status::Suspended]
            }
        }
    }
}

impl Runtime {
    /// Returns once the command, and all that the instance could do next without waiting, has committed.
    pub async fn command(&self, instance: InstanceId, command: Command, by: Attribution) -> Result<()> {
        if let Command::Migrate(migration) = command {
            return Box::pin(self.migrate(instance, migration, by)).await?.refusal().map_or(Ok(()), Err);
        }
        self.give(instance, Order::new(command, by, None)).await
    }

    /// Like [`Command::SetVariables`], if they are as expected.
    pub async fn set_variables(
        &self,
        instance: InstanceId,
        values: Vec<(String, Value)>,
        by: Attribution,
        expected: Expected,
    ) -> Result<()> {
        let mut order = Order::new(Command::SetVariables(values), by, None);
        order.expected = expected;
        self.give(instance, order).await
    }

    async fn give(&self, instance: InstanceId, order: Order) -> Result<()> {
        let order = Arc::new(order.requested(None));
        self.node.process_lane.submit(&self.node, Input::Command { instance, order }).await.map(drop)
    }
}
