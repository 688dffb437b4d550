//! What an operator can tell an instance to do.

use baton_interpreter::{Event, Status, TimerChoice, history::Action, migration::Plan};
use baton_model::Value;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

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
    pub fn event(&self) -> Result<Event, &Migration> {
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
    pub fn statuses(&self) -> &'static [Status] {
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Migration {
    /// The version for which it was planned.
    #[serde(default)]
    pub from: Option<u32>,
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
