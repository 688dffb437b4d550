//! Sending and settling, in a transaction or outside one.
//!
//! These methods mostly change nothing in the database. They give a [`Step`], which is committed in order.

use std::collections::HashSet;

use baton_model::{Destination, Outgoing};
use baton_runtime::{
    access::Right,
    broker::{KeyId, Post, Verdict},
};

use super::{
    connection::Connection,
    error::{Error, Result},
    pipeline::settle,
    step::{Bodies, Step},
    unsettled::{Delivery, Reference, SubscriptionId, Tag, Unsettled},
};

/// A message's number among those of its producer, which may send it again after a failover.
#[derive(Clone, Copy)]
pub struct Sequence<'a> {
    pub producer: &'a str,
    pub number: u64,
}

impl Connection {
    pub fn may_send(&self, to: &Destination) -> Result<()> {
        self.caller.may(Right::Send)?;
        Ok(self.caller.may_reach(to)?)
    }

    /// All are sent, or none. Their destinations have public names, and each takes about `bytes` of memory.
    pub fn send(
        &mut self,
        mut sends: Vec<(Destination, Outgoing)>,
        bytes: usize,
        transaction: Option<&str>,
    ) -> Result<Step> {
        let authorized = self.authorize(&mut sends);
        match transaction {
            Some(name) => {
                authorized.inspect_err(|error| self.doom(name, error.to_string()))?;
                self.transactions.send(name, sends, bytes).map(|()| Step::default())
            }
            None => authorized.map(|()| Post { sends, ..Post::default() }.into()),
        }
    }

    /// As [`Self::send`], outside a transaction. If the producer has come this far before, the step stores nothing.
    pub fn send_once(&mut self, sends: Vec<(Destination, Outgoing)>, bytes: usize, sequence: Sequence) -> Result<Step> {
        let mut step = self.send(sends, bytes, None)?;
        let producer = KeyId::producer(sequence.producer, self.caller.name());
        step.post.sequences.extend(i64::try_from(sequence.number).ok().map(|number| (producer, number)));
        Ok(step)
    }

    fn authorize(&self, sends: &mut [(Destination, Outgoing)]) -> Result<()> {
        self.caller.may(Right::Send)?;
        for (to, message) in sends {
            self.runtime.access.authorize_send(&self.caller, Some(to), message)?;
            let is_published = matches!(to, Destination::Topic(_) | Destination::TemporaryTopic(_));
            message.fields.connection = is_published.then(|| self.identity.clone());
        }
        Ok(())
    }

    /// Several subscriptions may have had one message, so `within` may say which is meant.
    ///
    /// Outside a transaction, a delivery that has ended is no error: a client may settle it just after unsubscribing.
    pub fn settle(
        &mut self,
        named: Reference,
        within: Option<SubscriptionId>,
        verdict: Verdict,
        transaction: Option<&str>,
    ) -> Result<Step> {
        self.settle_with(named, verdict, transaction, |unsettled| unsettled.take(named, within))
    }

    /// As [`Self::settle`], for the deliveries of one subscription from `first` to `last`.
    pub fn settle_range(&mut self, first: Tag, last: Tag, verdict: Verdict, transaction: Option<&str>) -> Result<Step> {
        self.settle_with(Reference::Tag(last), verdict, transaction, |unsettled| unsettled.take_range(first, last))
    }

    fn settle_with(
        &mut self,
        named: Reference,
        verdict: Verdict,
        transaction: Option<&str>,
        take: impl FnOnce(&Unsettled) -> Vec<Delivery>,
    ) -> Result<Step> {
        let mut step = Step::default();
        if let Some(name) = transaction {
            self.transactions.open(name)?;
            let settled = self.transactions.settle(name, named, take(&self.unsettled), verdict);
            return settled.map(|()| step).inspect_err(|error| self.doom(name, error.to_string()));
        }
        for delivery in take(&self.unsettled) {
            step.post.settlements.push(delivery.settlement(verdict));
            step.credit.extend(delivery.credit);
        }
        Ok(step)
    }

    pub fn begin(&mut self, transaction: &str) -> Result<Step> {
        self.transactions.begin(transaction).map(|()| Step::default())
    }

    /// Makes the transaction's commit fail, for that cause.
    pub fn doom(&mut self, transaction: &str, cause: impl Into<String>) {
        self.transactions.doom(transaction, cause.into());
    }

    /// A transaction that is doomed stays open, to be aborted.
    pub fn commit(&mut self, transaction: &str) -> Result<Step> {
        if let Some(cause) = &self.transactions.open(transaction)?.failure {
            return Err(Error::Invalid(format!("the transaction cannot commit, since a part of it failed: {cause}")));
        }
        let before = self.transactions.counted();
        let ended = self.transactions.end(transaction)?;
        let settlements = ended.settlements.iter().map(|(delivery, verdict)| delivery.settlement(*verdict)).collect();
        let post = Post { sends: ended.sends, settlements, ..Post::default() };
        // It may yet have to wait for room in a queue.
        let share = self.budget().transactions.take_anyway(before - self.transactions.counted());
        let received = ended.settlements.into_iter().map(|(delivery, _)| delivery).collect();
        Ok(Step { bodies: Bodies::Committing { _share: share }, received, ..post.into() })
    }

    /// The sends are forgotten, and what was received gets the verdict `then`. Without one it is unsettled again, or
    /// goes back to its queue if its subscription has ended.
    pub fn abort(&mut self, transaction: &str, then: Option<Verdict>) -> Result<Step> {
        let mut step = Step::default();
        for (delivery, _) in self.transactions.end(transaction)?.settlements {
            match then {
                None if self.subscriptions.contains_key(&delivery.tag.subscription) => self.unsettled.add(delivery),
                _ => step.post.settlements.push(delivery.settlement(then.unwrap_or(Verdict::Return))),
            }
        }
        Ok(step)
    }

    /// Commits a step that only settles, without waiting for its turn.
    pub async fn perform(&self, step: Step) -> Result<()> {
        Ok(Box::pin(settle(&self.runtime, &step.post.settlements)).await?)
    }

    /// For a step that has been refused: what it was to settle comes again. If the client `keeps` what a transaction has
    /// received, that is unsettled again instead.
    pub(super) async fn release(&self, step: Step, keeps: bool) -> Result<()> {
        let (mut settlements, mut kept) = (step.post.settlements, HashSet::new());
        for delivery in step.received.into_iter().filter(|one| keeps && self.is_subscribed(one.tag.subscription)) {
            kept.insert((delivery.queue.clone(), delivery.receipt));
            self.unsettled.add(delivery);
        }
        settlements.retain(|settlement| !kept.contains(&(settlement.queue.clone(), settlement.receipt)));
        settlements.iter_mut().for_each(|settlement| settlement.verdict = Verdict::Nack);
        Ok(settle(&self.runtime, &settlements).await?)
    }
}
