//! Consumers that have closed while an open transaction, or a step behind a full queue, has yet to settle their messages.
//!
//! An exclusive one keeps its place until then, or its successor would overtake a message that comes back. So does one
//! of a shared subscription, whose queue would end with it.

use std::collections::HashSet;

use baton_runtime::broker::{Enrolment, QueueName};

use super::{connection::Connection, error::Result, unsettled::SubscriptionId};

impl Connection {
    /// For a subscription that has ended, and has given back its unsettled messages.
    pub(super) async fn dismiss(&mut self, id: SubscriptionId, queue: QueueName, enrolment: Enrolment) -> Result<()> {
        if (enrolment.is_exclusive() || queue.is_temporary())
            && (self.held_up.contains(&queue) || self.transactions.sources().any(|source| source == id))
        {
            self.lingering.push((id, queue, enrolment));
            return Ok(());
        }
        Ok(self.session().await?.dismiss(enrolment).await?)
    }

    /// Those whose messages have all been settled by now.
    pub(super) async fn dismiss_lingering(&mut self) -> Result<()> {
        let sources: HashSet<_> = self.transactions.sources().collect();
        let done =
            self.lingering.extract_if(.., |(id, queue, _)| !sources.contains(id) && !self.held_up.contains(queue));
        for (.., enrolment) in Vec::from_iter(done) {
            self.session().await?.dismiss(enrolment).await?;
        }
        Ok(())
    }

    /// For one that has been discarded with its messages, so that nothing of it is left to settle.
    pub(super) fn forget_queue(&mut self, queue: &QueueName) {
        self.transactions.forget(queue);
        self.held_up.remove(queue);
    }
}
