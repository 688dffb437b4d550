//! Keeps one request outstanding for each `invoke`, and none once it has ended.
//!
//! What nobody has taken goes in the turn that ends the call. What needs locks that the turn lacks, such as a parked
//! message or a called instance, is left to a later turn, as an internal message.

use std::collections::{BTreeMap, BTreeSet};

use baton_interpreter::{Ownership, Withdrawal};
use baton_model::{InstanceId, MessageId};

/// What a turn has decided about the requests of calls.
#[derive(Default)]
pub struct CallRequests {
    pub withdrawn: BTreeMap<MessageId, Withdrawal>,
    /// Calls that send their request again, and may have left an earlier copy.
    pub repeated: Vec<MessageId>,
    pub new_callees: BTreeSet<(MessageId, InstanceId)>,
    pub former_callees: Vec<(MessageId, InstanceId)>,
}

impl CallRequests {
    pub(crate) fn withdraw(&mut self, withdrawal: Withdrawal) {
        if !(withdrawal.spares_callee && self.withdrawn.contains_key(&withdrawal.key)) {
            self.withdrawn.insert(withdrawal.key, withdrawal);
        }
    }

    pub(crate) fn follow(&mut self, instance: InstanceId, change: Ownership) {
        match change {
            Ownership::Began(call) => _ = self.new_callees.insert((call, instance)),
            // Most reply in the turn that starts them, and so never get a row.
            Ownership::Ended(call) if self.new_callees.remove(&(call, instance)) => {}
            Ownership::Ended(call) => self.former_callees.push((call, instance)),
        }
    }
}
