//! A command as a turn gets it, and what keeps it from hitting a step that its sender never saw: a job passes over an
//! instance that has moved on since it was chosen, and a skip or a firing that comes twice is taken once.

use std::{collections::BTreeSet, sync::Arc};

use baton_core::{Command, ErrorKind, Expected, Inbox, InstanceFilter, InstanceSummary, Result};
use baton_interpreter::{Event, State, Status, history::Attribution};
use baton_model::{Process, Span, Timestamp};
use sha2::{Digest, Sha256};

use crate::{answer::Answer, catalog::Catalog, version::Version};

/// For how long the same request counts as a repeat.
const REPEAT_WITHIN: Span = Span::from_secs(600);

#[derive(Debug)]
pub struct CommandOrder {
    pub command: Command,
    pub by: Attribution,
    /// Of a job.
    pub among: Option<Chosen>,
    /// Of the variables that it sets.
    pub expected: Expected,
    /// Of a migration. Except in a dry run, it is in the turn's catalog.
    pub target: Option<Arc<Version>>,
    /// A digest of all that the request says, if a repeat of it would act on the next step.
    identity: Option<u64>,
}

/// How a job chose its instances, and when.
#[derive(Debug)]
pub struct Chosen {
    pub statuses: Vec<Status>,
    pub filter: InstanceFilter,
    pub at: Timestamp,
}

impl CommandOrder {
    /// From a sender that never repeats itself.
    pub fn new(command: Command, by: Attribution, target: Option<Arc<Version>>) -> Self {
        Self { command, by, among: None, expected: Expected::Anything, target, identity: None }
    }

    /// From a request, which may have been sent before.
    pub fn requested(self, among: Option<Chosen>) -> Self {
        let identity = matches!(self.command, Command::Skip { .. } | Command::FireTimer(_)).then(|| {
            let said = (&self.command, &self.by.reason, among.as_ref().map(|chosen| &chosen.filter));
            Sha256::digest(rmp_serde::to_vec(&said).unwrap_or_default())
                .iter()
                .take(8)
                .fold(0, |number, byte| number << 8 | u64::from(*byte))
        });
        Self { among, identity, ..self }
    }

    /// Whether it is a job's, and the instance is no longer as the job found it. `open` is absent if its state is of
    /// no use.
    pub fn passes_over(
        &self,
        catalog: &Catalog,
        stored: &InstanceSummary,
        status: Status,
        open: Option<(&Version, &State)>,
    ) -> bool {
        let Some(Chosen { statuses, filter, at }) = &self.among else { return false };
        let variables = || open.map(|(version, state)| state.describe(&version.process).variables).unwrap_or_default();
        let process = catalog.process(&stored.process, stored.version);
        let chosen_at = filter.activities(process);
        let mut waits = stored.waits.0.iter().filter(|(node, _)| chosen_at.is_empty() || chosen_at.contains(node));
        !statuses.contains(&status)
            || (self.identity.is_some() && waits.any(|(_, since)| since > at))
            || !filter.still_matches(process, stored, variables)
    }

    /// The answer to give, if the last command that the instance took was this very one.
    pub fn repeat(&self, state: &State, now: Timestamp) -> Option<Result<Answer>> {
        let (last, at) = state.last_command?;
        if Some(last) != self.identity || at.plus(REPEAT_WITHIN) <= now {
            return None;
        }
        let particulars = if matches!(self.command, Command::Skip { .. }) { "`activity`" } else { "`due`" };
        Some(match self.among {
            Some(_) => Ok(Answer::Passed),
            None => Err(ErrorKind::Conflict.because(format!(
                "the instance took this same request at {at}, and has moved on; \
                 to act on the step where it is now, give that step's {particulars}, or another `reason`"
            ))),
        })
    }

    /// Notes that the instance has taken it.
    pub fn mark(&self, state: &mut State, now: Timestamp) {
        state.last_command = self.identity.map(|identity| (identity, now));
    }

    /// A job that chose its instances by an activity fires that activity's timer, unless it names another.
    pub fn aim(&self, mut event: Event, version: &Version) -> Event {
        if let (Event::FireTimer(choice), Some(chosen)) = (&mut event, &self.among) {
            choice.activity = choice.activity.take().or_else(|| activity_label(&chosen.filter, &version.process));
        }
        event
    }

    /// The answer to a command that was taken, once the instance has done all that it can in this turn.
    pub fn answer(&self, version: &Version, state: &State, inbox: Inbox) -> Result<Answer> {
        let Some(chosen) = &self.among else { return Ok(Answer::Done) };
        match job_outcome(&self.command, chosen.at, Some(&version.process), state)? {
            Answer::Done if inbox >= Inbox::Behind && failure_prefix(&self.command).is_some() => {
                Ok(Answer::Unfinished(None))
            }
            answer => Ok(answer),
        }
    }
}

fn activity_label(filter: &InstanceFilter, process: &Process) -> Option<String> {
    let wanted = filter.activity.as_ref()?;
    let by_id = wanted.parse::<usize>().ok().and_then(|id| process.nodes.get(id));
    Some(by_id.map_or_else(|| wanted.clone(), |node| node.label()))
}

/// Each `activity` with which a job that has this filter would fire a timer of the instance. `None` is to name none.
pub fn timer_choices(filter: &InstanceFilter, process: &Process, state: &State) -> BTreeSet<Option<String>> {
    let labels = state.timer_labels(process);
    let needs_no_name = activity_label(filter, process).map_or(!labels.is_empty(), |aimed| labels.contains(&aimed));
    labels.into_iter().map(Some).chain(needs_no_name.then_some(None)).collect()
}

/// How the report of a failure begins. Only a command that moves an instance on can lead to one.
fn failure_prefix(command: &Command) -> Option<&'static str> {
    match command {
        Command::Retry => Some("it was retried, and"),
        Command::Skip { .. } => Some("its step was skipped, and it"),
        Command::Resume => Some("it was resumed, and"),
        Command::FireTimer(_) => Some("its timer was fired, and it"),
        Command::Terminate { compensate: true } => Some("its compensation was started, and it"),
        Command::Terminate { compensate: false }
        | Command::Suspend
        | Command::SetVariables(_)
        | Command::Migrate(_) => None,
    }
}

/// A job's command has succeeded once the instance has come to rest without failing: it is in no call, has no work left,
/// and has no timer that was due when the job was `created`.
///
/// `process` is absent if the instance's version is no longer in use.
pub fn job_outcome(command: &Command, created: Timestamp, process: Option<&Process>, state: &State) -> Result<Answer> {
    let Some(done) = failure_prefix(command) else { return Ok(Answer::Done) };
    let failure = match state.status() {
        Status::Incident if matches!(command, Command::Retry | Command::Skip { .. }) => "has an incident again",
        Status::Incident => "has an incident",
        Status::Faulted => "has ended with a fault",
        Status::Terminated if !matches!(command, Command::Terminate { .. }) => "has been terminated",
        Status::Terminated if state.problem().is_some() => "has ended with a fault",
        Status::Terminated | Status::Completed => return Ok(Answer::Done),
        Status::Running | Status::Suspended => {
            let call = process.and_then(|process| state.calling_at(process));
            let goes_on = call.is_some() || state.is_busy() || state.wake_at().is_some_and(|due| due <= created);
            return Ok(if goes_on { Answer::Unfinished(call) } else { Answer::Done });
        }
    };
    let cause = state.problem().map(|problem| format!(": {}: {}", problem.fault.name.local, problem.fault.message));
    Err(ErrorKind::Conflict.because(format!("{done} {failure}{}", cause.unwrap_or_default())))
}
