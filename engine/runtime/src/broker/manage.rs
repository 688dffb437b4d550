//! What operators do to queues: set policies and subscriptions, and remove, move, resubmit or replay messages.
//!
//! Work on many messages goes a batch to a transaction, and covers those that were there when it began.

use std::collections::HashSet;

use baton_model::{Destination, Message, MessageId, Timestamp, selector::Selector, topic::TopicPattern};

use super::{Policy, QueueName, Subscription};
use crate::{
    Envelope, ErrorKind, QueuedMessage, Result, Runtime,
    access::Names,
    outbox::{DEAD_LETTER_PROPERTIES, Outbox},
    signals::Signal,
    store::{self, counters::Place},
    work::Work,
};

const BATCH: usize = 500;

/// Messages that meet every condition given; without any, all.
#[derive(Clone, Debug, Default)]
pub struct MessageFilter {
    pub ids: Option<HashSet<MessageId>>,
    pub selector: Option<Selector>,
}

impl MessageFilter {
    pub(super) fn matches(&self, message: &Message) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.contains(&message.id))
            && self.selector.as_ref().is_none_or(|selector| selector.matches(message))
    }

    /// For matching a page of messages. A condition on bodies may take long, so other tasks move to another thread.
    pub(super) fn sifting<T>(&self, sift: impl FnOnce() -> T) -> T {
        if self.selector.as_ref().is_some_and(Selector::reads_body) {
            tokio::task::block_in_place(sift)
        } else {
            sift()
        }
    }
}

#[derive(Clone, Debug)]
pub enum Disposal {
    Delete,
    Move(QueueName),
    /// Back to where each dead letter died, as it was before. Other messages stay, and so do those that died beyond
    /// these names.
    Resubmit(Names),
}

/// Which entries of a journal to send again.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    pub filter: MessageFilter,
    /// Of the time at which the message left the queue, both included.
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Instead of the queue itself.
    pub to: Option<QueueName>,
}

impl Runtime {
    /// Replaces the whole policy.
    pub async fn set_policy(&self, queue: &QueueName, policy: &Policy) -> Result<()> {
        policy.check()?;
        let mut work = Work::on_broker(&self.node).await?;
        store::topology::set_policy(&mut work.db, queue.as_str(), policy).await?;
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
        work.commit().await
    }

    /// Creates or changes a durable subscription, and says whether it is new. What a changed one holds stays.
    ///
    /// A new one cannot have the name of a queue with messages, which ending the subscription would delete.
    pub async fn subscribe(&self, subscription: &Subscription) -> Result<bool> {
        let name = subscription.queue.as_str();
        match self.queue(&subscription.queue).await {
            Ok(queue) if queue.subscription.is_none() && queue.counts.waiting + queue.counts.leased > 0 => {
                let cause = format!("{name:?} is a queue that holds messages; give the subscription another name");
                Err(ErrorKind::Conflict.because(cause))
            }
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => self.feed_queue(subscription).await,
        }
    }

    /// Like [`Self::subscribe`], for a queue that is meant to have other messages too.
    pub async fn feed_queue(&self, subscription: &Subscription) -> Result<bool> {
        let Subscription { queue, topic, selector } = subscription;
        check_topic(topic)?;
        let selector = selector.as_ref().map(Selector::text);
        let mut work = Work::on_broker(&self.node).await?;
        let earlier = work.view.topology.subscription(queue).cloned();
        if !earlier
            .as_ref()
            .is_some_and(|old| old.topic == *topic && old.selector.as_ref().map(Selector::text) == selector)
        {
            store::topology::subscribe(&mut work.db, queue.as_str(), &topic.to_string(), selector).await?;
            work.commit().await?;
        }
        Ok(earlier.is_none())
    }

    /// Ends a durable subscription, and deletes the messages that wait in its queue.
    pub async fn unsubscribe(&self, queue: &QueueName) -> Result<()> {
        let mut work = Work::on_broker(&self.node).await?;
        if !store::topology::unsubscribe(&mut work.db, &[queue.as_str()]).await? {
            return Err(ErrorKind::NotFound.because(format!("there is no subscription named {:?}", queue.as_str())));
        }
        work.commit().await?;
        self.dispose(queue, &MessageFilter::default(), &Disposal::Delete).await.map(drop)
    }

    /// Says how many messages it took from the queue. Leased ones are left to their consumers.
    pub async fn dispose(&self, queue: &QueueName, filter: &MessageFilter, disposal: &Disposal) -> Result<u64> {
        let last = store::messages::last(&mut *self.node.connection().await?, queue).await?;
        let (mut after, mut count) = (0, 0);
        while after < last {
            let mut work = Work::on_broker(&self.node).await?;
            let mut page = store::messages::page(&mut work.db, queue, after, BATCH).await?;
            after = page.last().map_or(last, |message| message.seq);
            let is_chosen = |message: &QueuedMessage| {
                let applies = match disposal {
                    Disposal::Resubmit(names) => {
                        message.envelope.origin.as_ref().is_some_and(|at| names.has_address(at))
                    }
                    Disposal::Delete | Disposal::Move(_) => true,
                };
                message.seq <= last && applies && filter.matches(&message.envelope.message)
            };
            filter.sifting(|| page.retain(is_chosen));
            let seqs: Vec<i64> = page.iter().map(|message| message.seq).collect();
            let removed: HashSet<i64> =
                HashSet::from_iter(store::messages::remove_waiting(&mut work.db, queue, &seqs).await?);
            for message in page.into_iter().filter(|message| removed.contains(&message.seq)) {
                forward(&mut work.outbox, message.envelope, disposal);
            }
            if !removed.is_empty() {
                work.outbox.tally.moved(queue, Place::Waiting, Place::Removed, removed.len());
                work.outbox.signals.insert(Signal::Queue(queue.clone()));
                work.commit().await?;
                count += removed.len() as u64;
            }
        }
        Ok(count)
    }

    /// Says how many copies it sent. They keep their ids, and lose their expiry.
    pub async fn replay(&self, queue: &QueueName, replay: &Replay) -> Result<u64> {
        let last = store::journal::last(&mut *self.node.connection().await?, queue).await?;
        let period = replay.from.unwrap_or(Timestamp::MIN)..=replay.until.unwrap_or(Timestamp::MAX);
        let (mut after, mut count) = (0, 0);
        while after < last {
            let mut work = Work::on_broker(&self.node).await?;
            let mut page = store::journal::page(&mut work.db, queue, after, BATCH).await?;
            after = page.last().map_or(last, |(seq, _)| *seq);
            page.retain(|(seq, entry)| *seq <= last && period.contains(&entry.at));
            replay.filter.sifting(|| page.retain(|(_, entry)| replay.filter.matches(&entry.envelope.message)));
            for (_, mut entry) in page {
                entry.envelope.message.expires_at = None;
                work.outbox.enqueue(replay.to.as_ref().unwrap_or(queue).clone(), entry.envelope, None);
                count += 1;
            }
            work.commit().await?;
        }
        Ok(count)
    }
}

fn forward(outbox: &mut Outbox, mut envelope: Envelope, disposal: &Disposal) {
    match disposal {
        Disposal::Delete => {}
        Disposal::Move(to) => outbox.enqueue(to.clone(), envelope, None),
        Disposal::Resubmit(_) => {
            let Some(origin) = envelope.origin.take() else { return };
            let message = &mut envelope.message;
            message.fields.properties.retain(|name, _| !DEAD_LETTER_PROPERTIES.contains(&name.as_str()));
            (message.delivery_count, message.expires_at) = (1, None);
            outbox.hand_to(origin, envelope, None);
        }
    }
}

pub(super) fn check_topic(topic: &Destination) -> Result<()> {
    let problem = match topic {
        Destination::Topic(pattern) => TopicPattern::parse(pattern).err().map(|error| error.to_string()),
        Destination::TemporaryTopic(name) => baton_model::destination::check_name(name).err().map(|e| e.to_string()),
        queue => Some(format!("expected a topic, found {queue}")),
    };
    problem.map_or(Ok(()), |problem| Err(ErrorKind::Invalid.because(problem)))
}
