//! The broker's set-up as of one generation: queues' policies and exclusive consumers, and which queues a topic feeds.
//!
//! Generations share all that they have in common, so making the next one costs only what has changed.

use std::{
    collections::BTreeSet,
    ops::Bound::{Excluded, Unbounded},
    sync::LazyLock,
};

use baton_model::{
    Destination, Message,
    selector::Selector,
    topic::{TopicIndex, TopicPattern},
};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use uuid::Uuid;

use crate::{
    Error, Result,
    etag::Etag,
    policy::{Order, Policy},
    queue::QueueName,
};

#[derive(Clone, Debug)]
pub struct Subscription {
    pub queue: QueueName,
    /// A topic's name here may have wildcards.
    pub topic: Destination,
    pub selector: Option<Selector>,
}

impl Subscription {
    pub fn etag(&self) -> Etag {
        Self::etag_of(&self.topic.to_string(), self.selector.as_ref().map(Selector::text))
    }

    pub fn etag_of(topic: &str, selector: Option<&str>) -> Etag {
        Etag::of(&(topic, selector))
    }
}

type Subscriptions = RedBlackTreeMapSync<QueueName, Subscription>;

#[derive(Clone, Default)]
pub struct Topology {
    pub generation: Option<i64>,
    /// Tells it from another that has had the same number.
    pub token: Uuid,
    policies: RedBlackTreeMapSync<QueueName, Policy>,
    /// The one consumer that gets a queue's messages.
    exclusive: HashTrieMapSync<QueueName, Uuid>,
    subscriptions: Subscriptions,
    /// By their pattern, or their temporary topic.
    by_topic: HashTrieMapSync<Destination, Subscriptions>,
    /// The keys of `by_topic` that are patterns.
    patterns: TopicIndex<Destination>,
    /// How many policies have one.
    depth_limits: usize,
}

impl Topology {
    /// The one that follows this.
    pub fn next(&self, rows: TopologyRows) -> Result<Self> {
        let mut next = if rows.only.is_some() { self.clone() } else { Self::default() };
        (next.generation, next.token) = (Some(rows.generation), rows.token);
        for queue in rows.only.iter().flatten() {
            next.forget(&QueueName::from_stored(queue))?;
        }
        for (queue, policy) in rows.policies {
            next.depth_limits += usize::from(policy.max_depth.is_some());
            next.policies.insert_mut(QueueName::from_stored(&queue), policy);
        }
        for (queue, consumer) in rows.exclusive {
            next.exclusive.insert_mut(QueueName::from_stored(&queue), consumer);
        }
        for row in rows.subscriptions {
            next.add(self.parse(row)?)?;
        }
        Ok(next)
    }

    /// One in which `queue` subscribes to every topic.
    pub fn tapped(queue: QueueName) -> Result<Self> {
        let mut topology = Self::default();
        topology.add(Subscription { queue, topic: Destination::Topic(">".into()), selector: None }).map(|()| topology)
    }

    /// Reuses the compiled selector of a subscription that has not changed.
    fn parse(&self, row: SubscriptionRow) -> Result<Subscription> {
        let queue = QueueName::from_stored(&row.queue);
        let known = self.subscriptions.get(&queue).and_then(|known| known.selector.as_ref());
        let selector = row.selector.map(|text| match known.filter(|known| known.text() == text) {
            Some(known) => Ok(known.clone()),
            None => Selector::reparse(&text).map_err(|error| Error::corrupt("selector", error)),
        });
        let topic = match row.topic.strip_prefix("/topic/") {
            Some(pattern) => Destination::Topic(pattern.into()),
            None => row.topic.parse().map_err(|error| Error::corrupt("subscription", error))?,
        };
        Ok(Subscription { queue, topic, selector: selector.transpose()? })
    }

    fn add(&mut self, subscription: Subscription) -> Result<()> {
        let Subscription { queue, topic, .. } = subscription.clone();
        let mut sharing = self.by_topic.get(&topic).cloned().unwrap_or_default();
        if sharing.is_empty()
            && let Some(pattern) = pattern_of(&topic)?
        {
            self.patterns.insert(&pattern, topic.clone());
        }
        sharing.insert_mut(queue.clone(), subscription.clone());
        self.by_topic.insert_mut(topic, sharing);
        self.subscriptions.insert_mut(queue, subscription);
        Ok(())
    }

    /// Drops the queue's policy, its exclusive consumer and its subscription.
    fn forget(&mut self, queue: &QueueName) -> Result<()> {
        self.depth_limits -= usize::from(self.policy(queue).max_depth.is_some());
        self.policies.remove_mut(queue);
        self.exclusive.remove_mut(queue);
        let Some(Subscription { topic, .. }) = self.subscriptions.get(queue).cloned() else { return Ok(()) };
        self.subscriptions.remove_mut(queue);
        match self.by_topic.get(&topic).map(|sharing| sharing.remove(queue)).filter(|others| !others.is_empty()) {
            Some(others) => self.by_topic.insert_mut(topic, others),
            None => {
                self.by_topic.remove_mut(&topic);
                pattern_of(&topic)?.inspect(|pattern| self.patterns.remove(pattern));
            }
        }
        Ok(())
    }

    pub fn exclusive_consumer(&self, queue: &QueueName) -> Option<Uuid> {
        self.exclusive.get(queue).copied()
    }

    pub fn policy(&self, queue: &QueueName) -> &Policy {
        static DEFAULT: LazyLock<Policy> = LazyLock::new(Policy::default);
        // Only its owner reads it, in the order of arrival.
        static TEMPORARY: LazyLock<Policy> = LazyLock::new(|| Policy { order: Order::Concurrent, ..Policy::default() });
        if queue.is_temporary() { &TEMPORARY } else { self.policies.get(queue).unwrap_or(&DEFAULT) }
    }

    pub fn limits_depth(&self) -> bool {
        self.depth_limits > 0
    }

    pub fn subscription(&self, queue: &QueueName) -> Option<&Subscription> {
        self.subscriptions.get(queue)
    }

    pub fn durable_subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.durable_subscriptions_after("")
    }

    /// By name.
    pub fn durable_subscriptions_after(&self, name: &str) -> impl Iterator<Item = &Subscription> + use<'_> {
        let later = self.subscriptions.range((Excluded(QueueName::from_stored(name)), Unbounded));
        later.map(|(_, subscription)| subscription).filter(|subscription| !subscription.queue.is_temporary())
    }

    /// Whether the queue exists because somebody has set it up.
    pub fn declares(&self, queue: &QueueName) -> bool {
        self.policies.contains_key(queue) || (!queue.is_temporary() && self.subscriptions.contains_key(queue))
    }

    /// The next such queues, and at least `count` of them if there are as many.
    pub fn declared_after(&self, name: &str, count: usize) -> BTreeSet<&str> {
        let with_policies = self.policies.range((Excluded(QueueName::from_stored(name)), Unbounded));
        let subscribed = self.durable_subscriptions_after(name).map(|subscription| &subscription.queue);
        with_policies.map(|(queue, _)| queue).take(count).chain(subscribed.take(count)).map(QueueName::as_str).collect()
    }

    /// The queues that get a copy of the message.
    pub fn queues_for(&self, to: &Destination, message: &Message) -> Vec<QueueName> {
        let subscriptions = self.subscribed_to(to).flat_map(Subscriptions::values);
        let wanting = subscriptions.filter(|one| one.selector.as_ref().is_none_or(|s| s.matches(message)));
        wanting.map(|subscription| subscription.queue.clone()).chain(QueueName::of(to)).collect()
    }

    pub fn feeds(&self, to: &Destination, queue: &QueueName) -> bool {
        QueueName::of(to).as_ref() == Some(queue) || self.subscribed_to(to).any(|sharing| sharing.contains_key(queue))
    }

    fn subscribed_to<'a>(&'a self, to: &'a Destination) -> impl Iterator<Item = &'a Subscriptions> {
        let topics = match to {
            Destination::Topic(name) => self.patterns.matching(name),
            Destination::TemporaryTopic(_) => vec![to],
            Destination::Queue(_) | Destination::TemporaryQueue(_) => Vec::new(),
        };
        topics.into_iter().filter_map(|topic| self.by_topic.get(topic))
    }
}

/// A temporary topic has none.
fn pattern_of(topic: &Destination) -> Result<Option<TopicPattern>> {
    match topic {
        Destination::Topic(pattern) => {
            TopicPattern::parse(pattern).map(Some).map_err(|error| Error::corrupt("subscription", error))
        }
        Destination::TemporaryTopic(_) => Ok(None),
        queue => Err(Error::corrupt("subscription", queue)),
    }
}

#[derive(Clone)]
pub struct SubscriptionRow {
    pub queue: String,
    pub topic: String,
    pub selector: Option<String>,
}

#[derive(Default)]
pub struct TopologyRows {
    pub generation: i64,
    pub token: Uuid,
    /// The queues that the rows are about, if all others are as in the topology that these follow.
    pub only: Option<Vec<String>>,
    pub policies: Vec<(String, Policy)>,
    pub subscriptions: Vec<SubscriptionRow>,
    pub exclusive: Vec<(String, Uuid)>,
}
