//! Taking back the requests of calls that have ended, wherever nobody has taken them.

use std::collections::BTreeMap;

use baton_core::{Holder, InternalMessage, MessageState, Result, Signal};
use baton_interpreter::Withdrawal;
use baton_model::{MessageId, Span};
use baton_store::{self as store, withdrawals::Found};

use crate::node::UnitOfWork;

/// The pause before another try at a request that was locked.
const CONTENDED: Span = Span::from_millis(20);

/// `withdrawals` are by their keys. What needs other locks is left to a later turn.
pub async fn withdraw(work: &mut UnitOfWork<'_>, withdrawals: &BTreeMap<MessageId, Withdrawal>) -> Result<()> {
    if withdrawals.is_empty() {
        return Ok(());
    }
    let calls = Vec::from_iter(withdrawals.keys().copied());
    for (key, found) in store::withdrawals::withdraw(&mut work.db, &calls).await? {
        let withdrawal = withdrawals[&key];
        let (holder, not_before) = match found {
            Found::Removed(queue) => {
                work.outbox.deltas.moved(&queue, MessageState::Waiting, MessageState::Removed, 1);
                // It may have held up its group.
                work.outbox.signals.insert(Signal::Queue(queue));
                continue;
            }
            Found::Locked => (Holder::Unknown, Some(work.view.now.plus(CONTENDED))),
            Found::Parked(seq, keys) => (Holder::Parked { seq, keys }, None),
            Found::Callee(_) if withdrawal.spares_callee => continue,
            Found::Callee(instance) => (Holder::Instance(instance), None),
        };
        work.outbox.send_internal(InternalMessage::Withdrawal { withdrawal, holder }, not_before);
    }
    Ok(())
}
