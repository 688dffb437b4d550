//! Ending an instance whose stored state is of no use, so that its keys come free.

use std::panic::{AssertUnwindSafe, catch_unwind};

use baton_core::Result;
use baton_interpreter::{Event, State, Withdrawal};
use baton_model::{Fault, FaultName, InstanceId, Response, ReturnAddress};

use super::{Decision, run::Run};

impl Decision<'_> {
    /// Whether it is live and untouched by this turn, and its state cannot be read or does not fit its process. This
    /// costs more than a step, so it is for after a failure or an operator's command.
    pub(super) fn is_corrupt(&mut self, id: InstanceId) -> bool {
        let Some(stored) = self.stored(id).filter(|stored| !stored.summary.status.is_ended()) else { return false };
        let Some(version) = self.view.catalog.version(&stored.summary.process, stored.summary.version) else {
            return false;
        };
        let examine = || {
            let (state, process) = (State::decode(&stored.state, &stored.large).ok()?, &version.process);
            Some((state.keys(process), state.listeners(process), state.waiting_at(process), state.describe(process)))
        };
        !self.runs.contains_key(&id)
            && (version.unusable.is_some() || !matches!(catch_unwind(AssertUnwindSafe(examine)), Ok(Some(_))))
    }

    /// Terminates it with an empty state in place of its own, and gives up what the other tables say that it has. If
    /// those have not been read, that is noted.
    pub(super) fn write_off(&mut self, id: InstanceId) -> Result<()> {
        let (Some(stored), Some(remains)) = (self.stored(id), self.facts.remains.get(&id)) else {
            self.keys.needs.remains.insert(id);
            return Ok(());
        };
        let version = self.version_of(&stored.summary)?.clone();
        self.runs.insert(
            id,
            Run { buffers: remains.buffers.iter().copied().collect(), ..Run::new(version.clone(), State::new(), None) },
        );
        self.apply(id, Event::Terminate)?.ok();
        for key in &remains.keys {
            self.keys.set_owner(*key, None);
            self.released.insert(*key, 0);
            self.end_key(*key, id, &version.process, None);
        }
        for key in &remains.listening {
            self.keys.require(*key);
            self.listening.insert(id);
        }
        self.changes.ended_calls.extend(remains.calls.iter().map(|call| (id, *call)));
        self.withdraw(id, &Vec::from_iter(remains.callees.iter().map(|key| Withdrawal::new(*key, false))));
        let fault = Fault::new(FaultName::plain("terminated"), "an operator terminated the instance");
        for request in &remains.requests {
            self.respond(&ReturnAddress::Caller(*request), Some(id), Response::failure(500, fault.clone()));
        }
        Ok(())
    }
}
