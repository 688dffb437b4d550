//! Withdrawing the requests of calls that have ended: from this turn's own output, and from whoever holds one.

use std::collections::HashSet;

use baton_core::{Holder, Result};
use baton_interpreter::{Event, Withdrawal};
use baton_model::InstanceId;

use super::Decision;

impl Decision<'_> {
    pub(super) fn withdraw(&mut self, by: InstanceId, withdrawals: &[Withdrawal]) {
        if withdrawals.is_empty() {
            return;
        }
        let keys: HashSet<_> = withdrawals.iter().map(|withdrawal| withdrawal.key).collect();
        let changes = &mut self.changes;
        changes.outbox.drop_requests(|call, _, _| keys.contains(&call));
        withdrawals.iter().for_each(|withdrawal| changes.requests.withdraw(Withdrawal { by: Some(by), ..*withdrawal }));
    }

    /// Finishes what an earlier turn lacked the locks for.
    pub(super) fn withdraw_from(&mut self, holder: &Holder, withdrawal: Withdrawal) -> Result<()> {
        match holder {
            Holder::Instance(id) => {
                if self.open(*id)? {
                    self.apply(*id, Event::Withdrawn(withdrawal))?.ok();
                } else {
                    // One that was written off as damaged could not say whose it was.
                    self.changes.requests.former_callees.push((withdrawal.key, *id));
                }
            }
            Holder::Parked { seq, .. } if self.keys.message(*seq).is_some() => self.keys.unpark(*seq),
            // It has moved on, so it is sought again.
            Holder::Parked { .. } | Holder::Unknown => self.changes.requests.withdraw(withdrawal),
        }
        Ok(())
    }
}
