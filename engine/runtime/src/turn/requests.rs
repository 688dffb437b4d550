//! Keeps one request outstanding for each `invoke`, and none once it has ended.
//!
//! What nobody has taken goes in the turn that ends the call. What needs locks that the turn lacks, such as a parked
//! message or a called instance, is left to a later turn, as mail.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use baton_interpreter::{Ownership, Withdrawal};
use baton_model::{InstanceId, MessageId, Span};

use crate::{
    Result,
    envelope::{Holder, Mail},
    outbox::Outbox,
    signals::Signal,
    store::{self, counters::Place, withdrawals::Found},
    work::Work,
};

/// The pause before another try at a request that was locked.
const CONTENDED: Span = Span::from_millis(20);

/// What a turn has decided about the requests of calls.
#[derive(Default)]
pub struct Requests {
    pub withdrawn: BTreeMap<MessageId, Withdrawal>,
    /// Calls that send their request again, and may have left an earlier copy.
    pub repeated: Vec<MessageId>,
    pub new_callees: BTreeSet<(MessageId, InstanceId)>,
    pub former_callees: Vec<(MessageId, InstanceId)>,
}

impl Requests {
    pub fn withdraw(&mut self, withdrawal: Withdrawal) {
        if !(withdrawal.spares_callee && self.withdrawn.contains_key(&withdrawal.key)) {
            self.withdrawn.insert(withdrawal.key, withdrawal);
        }
    }

    pub fn follow(&mut self, instance: InstanceId, change: Ownership) {
        match change {
            Ownership::Began(call) => _ = self.new_callees.insert((call, instance)),
            // Most reply in the turn that starts them, and so never get a row.
            Ownership::Ended(call) if self.new_callees.remove(&(call, instance)) => {}
            Ownership::Ended(call) => self.former_callees.push((call, instance)),
        }
    }

    /// After the turn's parked messages and writes are stored, and before what it has `sent` is.
    pub async fn write(self, work: &mut Work<'_>, sent: &mut Outbox) -> Result<()> {
        let now = work.view.now;
        store::withdrawals::change_callees(&mut work.db, &Vec::from_iter(self.new_callees), &self.former_callees)
            .await?;
        if !self.withdrawn.is_empty() {
            let calls = Vec::from_iter(self.withdrawn.keys().copied());
            for (key, found) in store::withdrawals::withdraw(&mut work.db, &calls).await? {
                let withdrawal = self.withdrawn[&key];
                let (holder, not_before) = match found {
                    Found::Removed(queue) => {
                        work.outbox.tally.moved(&queue, Place::Waiting, Place::Removed, 1);
                        // It may have held up its group.
                        work.outbox.signals.insert(Signal::Queue(queue));
                        continue;
                    }
                    Found::Locked => (Holder::Unknown, Some(now.plus(CONTENDED))),
                    Found::Parked(seq, keys) => (Holder::Parked { seq, keys }, None),
                    Found::Callee(_) if withdrawal.spares_callee => continue,
                    Found::Callee(instance) => (Holder::Instance(instance), None),
                };
                work.outbox.mail(Mail::Withdrawal { withdrawal, holder }, not_before);
            }
        }
        if !self.repeated.is_empty() {
            let rows = store::withdrawals::outstanding(&mut work.db, &self.repeated, now).await?;
            let places: HashSet<_> =
                rows.iter().map(|(call, queue, process)| (*call, queue.as_deref(), process.as_deref())).collect();
            sent.drop_requests(|call, queue, process| {
                places.contains(&(call.0, queue, process)) || places.contains(&(call.0, None, None))
            });
        }
        Ok(())
    }
}
