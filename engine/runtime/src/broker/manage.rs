//! What operators do to queues: set policies and subscriptions, and remove, move, resubmit or replay messages.

use std::collections::HashSet;

use baton_core::{
    ErrorKind, Expected, MessageState, Party, Policy, QueueName, QueuedMessage, Result, Signal, Subscription,
    SubscriptionRow,
};
use baton_decide::Outbox;
use baton_model::{Destination, addressable, topic::TopicPattern};
use baton_store::{self as store, requests::Progress};

use super::{
    Broker,
    batches::{Batches, Unfinished},
    choice::{Counted, Disposal, MessageFilter, Replay, batch_size},
};
use crate::node::UnitOfWork;

/// For messages that are not read.
const LARGE_BATCH: usize = 5000;

impl Broker {
    /// Replaces the whole policy.
    pub async fn set_policy(&self, queue: &QueueName, policy: &Policy, expected: &Expected) -> Result<()> {
        policy.check()?;
        check_addressable(&queue.destination())?;
        let mut work = self.database.begin_unlocked().await?;
        if policy.order != work.view.topology.policy(queue).order {
            store::messages::impose_order(&mut work.db, queue, policy.order).await?;
        }
        let stored = store::topology::lock_policy(&mut work.db, queue.as_str()).await?;
        // A queue for which none was set shows the default policy, and that has a tag too.
        let found = stored.or_else(|| (*expected != Expected::Absent).then(Policy::default));
        expected.check("policy of", queue.as_str(), found.as_ref().map(Policy::etag))?;
        store::topology::set_policy(&mut work.db, queue.as_str(), policy).await?;
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
        work.commit().await
    }

    /// Creates or changes a durable subscription, and says whether it is new. What a changed one holds stays.
    ///
    /// A new one cannot have the name of a queue with messages of its own, which ending the subscription would delete.
    /// Copies from a topic do not count, since an earlier subscription leaves those that were leased when it ended.
    pub async fn subscribe(&self, subscription: &Subscription, expected: &Expected) -> Result<bool> {
        let name = subscription.queue.as_str();
        match self.queue(&subscription.queue).await {
            Ok(queue) if queue.subscription.is_none() && self.has_own_messages(&queue.name).await? => {
                let cause = format!("{name:?} is a queue that holds messages; give the subscription another name");
                Err(ErrorKind::Conflict.because(cause))
            }
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => self.save_subscription(subscription, expected).await,
        }
    }

    async fn has_own_messages(&self, queue: &QueueName) -> Result<bool> {
        let (mut db, mut after) = (self.database.connection().await?, 0);
        loop {
            let page = store::skips::page(&mut db, queue, after, LARGE_BATCH, false).await?;
            let Some((last, _)) = page.last() else { return Ok(false) };
            if page.iter().any(|(_, envelope)| envelope.topic.is_none() || envelope.origin.is_some()) {
                return Ok(true);
            }
            after = *last;
        }
    }

    /// Like [`Self::subscribe`], for a queue that is meant to have other messages too.
    pub async fn feed_queue(&self, subscription: &Subscription) -> Result<bool> {
        self.save_subscription(subscription, &Expected::Anything).await
    }

    async fn save_subscription(&self, subscription: &Subscription, expected: &Expected) -> Result<bool> {
        let Subscription { queue, topic, selector } = subscription;
        check_topic(topic)?;
        check_addressable(topic)?;
        check_addressable(&queue.destination())?;
        let _alone = self.setting_up.lock().await;
        let mut work = self.database.begin_unlocked().await?;
        let earlier = store::topology::lock_subscription(&mut work.db, queue.as_str()).await?;
        let found = earlier.as_ref().map(|row| Subscription::etag_of(&row.topic, row.selector.as_deref()));
        expected.check("subscription", queue.as_str(), found)?;
        if found != Some(subscription.etag()) {
            let selector = selector.as_ref().map(|selector| selector.text().to_owned());
            let row = SubscriptionRow { queue: queue.to_string(), topic: topic.to_string(), selector };
            store::topology::subscribe(&mut work.db, &[&row]).await?;
            work.commit().await?;
        }
        Ok(earlier.is_none())
    }

    /// Ends a durable subscription, and deletes the messages that wait in its queue: both, or neither.
    /// With `counted`, it deletes only those messages. Any others stay in the queue.
    pub async fn unsubscribe(&self, queue: &QueueName, counted: Option<&Counted>, expected: &Expected) -> Result<()> {
        unsubscribe(self.database.begin_unlocked().await?, queue, counted, expected).await
    }

    /// Says how many messages it took from the queue. Leased ones are left to their consumers.
    pub async fn dispose(
        &self,
        queue: &QueueName,
        filter: &MessageFilter,
        disposal: &Disposal,
    ) -> Result<u64, Unfinished> {
        let mut batches = Batches::default();
        let outcome = dispose(self, &mut batches, queue, filter, disposal).await;
        batches.end(outcome)
    }

    /// Says how many copies it sent. They keep their ids, and lose their expiry.
    pub async fn replay(&self, queue: &QueueName, choice: &Replay) -> Result<u64, Unfinished> {
        let mut batches = Batches::default();
        let outcome = replay(self, &mut batches, queue, choice).await;
        batches.end(outcome)
    }
}

pub(super) async fn unsubscribe(
    mut work: UnitOfWork<'_>,
    queue: &QueueName,
    counted: Option<&Counted>,
    expected: &Expected,
) -> Result<()> {
    let missing = || ErrorKind::NotFound.because(format!("there is no subscription named {:?}", queue.as_str()));
    work.view.topology.subscription(queue).ok_or_else(missing)?;
    let mut after = 0;
    loop {
        let mut waiting = store::messages::lock_next_waiting(&mut work.db, queue, after, LARGE_BATCH).await?;
        let next = waiting.last().copied().filter(|_| waiting.len() == LARGE_BATCH);
        waiting.retain(|number| counted.is_none_or(|counted| counted.includes(*number)));
        store::messages::remove(&mut work.db, queue, &waiting).await?;
        work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Removed, waiting.len());
        let Some(last) = next else { break };
        after = last;
    }
    // Last, because every other change of the broker's set-up waits from here to the commit.
    let row = store::topology::lock_subscription(&mut work.db, queue.as_str()).await?.ok_or_else(missing)?;
    expected.check("subscription", &row.queue, Some(Subscription::etag_of(&row.topic, row.selector.as_deref())))?;
    store::topology::unsubscribe(&mut work.db, &[queue.as_str()]).await?;
    work.commit().await
}

async fn dispose(
    broker: &Broker,
    batches: &mut Batches,
    queue: &QueueName,
    filter: &MessageFilter,
    disposal: &Disposal,
) -> Result<()> {
    if let Disposal::Move(to) = disposal {
        check_addressable(&to.destination())?;
        if to == queue {
            let cause = format!("expected another queue to move to, found {:?}, where they are", to.as_str());
            return Err(ErrorKind::Invalid.because(cause));
        }
    }
    let newest = store::messages::last(&mut *broker.database.connection().await?, queue).await?;
    (batches.progress.after, batches.progress.last) = filter.bounds(newest);
    while let Some(mut work) = batches.next(broker).await? {
        let Progress { after, last, count } = batches.progress;
        let mut page = store::messages::page(&mut work.db, queue, after, batch_size(after, last)).await?;
        batches.progress.after = page.last().map_or(last, |message| message.seq);
        page.retain(|message| message.seq <= last && disposal.obstacle(message).is_none());
        filter.matching(|| page.retain(|message| filter.matches(message.seq, &message.envelope.message)));
        if filter.limit(&mut page, count) {
            batches.progress.after = last;
        }
        let seqs: Vec<i64> = page.iter().map(|message| message.seq).collect();
        let removed: HashSet<i64> =
            HashSet::from_iter(store::messages::remove_waiting(&mut work.db, queue, &seqs).await?);
        for mut message in page.into_iter().filter(|message| removed.contains(&message.seq)) {
            message.hidden_until = message.hidden_until.filter(|until| *until > work.view.now);
            forward(&mut work.outbox, message, disposal);
        }
        work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Removed, removed.len());
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
        batches.commit(work, removed.len()).await?;
    }
    Ok(())
}

async fn replay(broker: &Broker, batches: &mut Batches, queue: &QueueName, replay: &Replay) -> Result<()> {
    let to = replay.to.as_ref().unwrap_or(queue);
    check_addressable(&to.destination())?;
    let newest = store::journal::last(&mut *broker.database.connection().await?, queue).await?;
    (batches.progress.after, batches.progress.last) = replay.filter.bounds(newest);
    while let Some(mut work) = batches.next(broker).await? {
        let Progress { after, last, count } = batches.progress;
        let mut page = store::journal::page(&mut work.db, queue, after, batch_size(after, last)).await?;
        batches.progress.after = page.last().map_or(last, |(seq, _)| *seq);
        replay.keep_chosen(&mut page, last);
        if replay.filter.limit(&mut page, count) {
            batches.progress.after = last;
        }
        let sent = page.len();
        if to != queue {
            work.outbox.observed.route(Party::queue(queue), Party::queue(to), sent);
        }
        for (_, mut entry) in page {
            entry.envelope.message.expires_at = None;
            work.outbox.enqueue(to.clone(), entry.envelope, None);
        }
        batches.commit(work, sent).await?;
    }
    Ok(())
}

fn forward(outbox: &mut Outbox, message: QueuedMessage, disposal: &Disposal) {
    let QueuedMessage { queue, mut envelope, hidden_until, .. } = message;
    match disposal {
        Disposal::Delete => {}
        Disposal::Move(to) => {
            outbox.observed.route(Party::queue(&queue), Party::queue(to), 1);
            outbox.enqueue(to.clone(), envelope, hidden_until);
        }
        Disposal::Resubmit(_) => {
            let Some(origin) = envelope.revive() else { return };
            outbox.observed.route(Party::queue(&queue), Some(Party::at(&origin)), 1);
            outbox.hand_to(origin, envelope, None);
        }
    }
}

pub(super) fn check_addressable(destination: &Destination) -> Result<()> {
    addressable::check_destination(destination).map_err(|cause| ErrorKind::Invalid.because(cause))
}

pub(super) fn check_topic(topic: &Destination) -> Result<()> {
    let problem = match topic {
        Destination::Topic(pattern) => TopicPattern::parse(pattern).err().map(|error| error.to_string()),
        Destination::TemporaryTopic(name) => baton_model::destination::check_name(name).err().map(|e| e.to_string()),
        queue => Some(format!("expected a topic, found {queue}")),
    };
    problem.map_or(Ok(()), |problem| Err(ErrorKind::Invalid.because(problem)))
}
