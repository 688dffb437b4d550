//! What becomes of the tasks of a process that cannot run: stored work is kept, and whoever asks is told to come back.

use std::sync::Arc;

use baton_core::{Command, Holder, InternalMessage, Result};
use baton_model::InstanceId;

use super::Decision;
use crate::{answer::Answer, route::RoutedMessage, task::Task};

impl Decision<'_> {
    /// `None` if the task is to be handled as usual. Queued and parked messages are left to [`Self::must_wait`].
    pub(super) fn defer(&mut self, task: &Task) -> Option<Result<Answer>> {
        if !self.view.catalog.has_waiting() {
            return None;
        }
        let process = match task {
            Task::Command { instance, order } => {
                let process = self.waiting_process_of(*instance)?;
                let is_way_out = matches!(order.command, Command::Terminate { compensate: false });
                if is_way_out && !self.view.catalog.is_resuming(&process) {
                    return None;
                }
                return self.view.catalog.check_running(&process).err().map(Err);
            }
            // It becomes an internal message, which the next turn puts aside.
            Task::CallResult { instance, call, outcome, from_outbox: true, .. } => {
                self.waiting_process_of(*instance)?;
                self.changes.ended_calls.push((*instance, *call));
                let answer = InternalMessage::Answer { instance: *instance, call: *call, outcome: (*outcome).clone() };
                self.changes.outbox.send_internal(answer, None);
                return Some(Ok(Answer::Done));
            }
            Task::CallResult { instance, .. }
            | Task::Wake { instance, .. }
            | Task::Withdrawal { holder: Holder::Instance(instance), .. } => self.waiting_process_of(*instance),
            Task::Internal(incoming) => {
                incoming.address.process().filter(|name| self.view.catalog.waits(name)).cloned()
            }
            Task::Reroute { key, after } => self.waiting_process_under(*key, *after),
            _ => None,
        }?;
        self.changes.deferred.processes.insert(process.clone());
        self.changes.deferred.inputs.push((self.changes.answers.len(), process));
        Some(Ok(Answer::Done))
    }

    /// Whether the message may be for a process that waits, and so must stay where it is.
    pub(super) fn must_wait(&mut self, incoming: &RoutedMessage) -> bool {
        let Some(process) = self.view.catalog.waiting_for(&incoming.address, &incoming.envelope.message) else {
            return false;
        };
        self.changes.deferred.processes.insert(process.clone());
        true
    }

    /// Of a live instance.
    fn waiting_process_of(&mut self, id: InstanceId) -> Option<Arc<str>> {
        let summary = &self.stored(id)?.summary;
        (!summary.status.is_ended() && self.view.catalog.waits(&summary.process)).then(|| (*summary.process).into())
    }
}
