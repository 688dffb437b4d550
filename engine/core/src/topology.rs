//! The broker's set-up as of one generation: queues' policies, and which queues a topic feeds.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use baton_model::{
    Destination, Message,
    selector::Selector,
    topic::{TopicIndex, TopicPattern},
};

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

#[derive(Default)]
pub struct Topology {
    pub generation: Option<i64>,
    policies: BTreeMap<QueueName, Policy>,
    subscriptions: BTreeMap<QueueName, Subscription>,
    topics: TopicIndex<Subscription>,
    temporary_topics: HashMap<Arc<str>, Vec<Subscription>>,
    limits_depth: bool,
}

impl Topology {
    /// The one that follows this.
    pub fn next(&self, rows: TopologyRows) -> Result<Self> {
        let mut topology = Self { generation: Some(rows.generation), ..Self::default() };
        for (queue, policy) in rows.policies {
            topology.limits_depth |= policy.max_depth.is_some();
            topology.policies.insert(QueueName::from_stored(&queue), policy);
        }
        for row in rows.subscriptions {
            topology.add(self.parse(row)?)?;
        }
        Ok(topology)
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
        match &subscription.topic {
            Destination::Topic(pattern) => {
                let pattern = TopicPattern::parse(pattern).map_err(|error| Error::corrupt("subscription", error))?;
                self.topics.insert(&pattern, subscription.clone());
            }
            Destination::TemporaryTopic(name) => {
                self.temporary_topics.entry(name.clone()).or_default().push(subscription.clone());
            }
            queue => return Err(Error::corrupt("subscription", queue)),
        }
        self.subscriptions.insert(subscription.queue.clone(), subscription);
        Ok(())
    }

    pub fn policy(&self, queue: &QueueName) -> &Policy {
        static DEFAULT: LazyLock<Policy> = LazyLock::new(Policy::default);
        // Only its owner reads it, in the order of arrival.
        static TEMPORARY: LazyLock<Policy> = LazyLock::new(|| Policy { order: Order::Concurrent, ..Policy::default() });
        if queue.is_temporary() { &TEMPORARY } else { self.policies.get(queue).unwrap_or(&DEFAULT) }
    }

    pub fn limits_depth(&self) -> bool {
        self.limits_depth
    }

    pub fn subscription(&self, queue: &QueueName) -> Option<&Subscription> {
        self.subscriptions.get(queue)
    }

    pub fn durable_subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.subscriptions.values().filter(|subscription| !subscription.queue.is_temporary())
    }

    /// The queues that exist because somebody has set them up.
    pub fn declared_queues(&self) -> impl Iterator<Item = &QueueName> {
        self.policies.keys().chain(self.durable_subscriptions().map(|subscription| &subscription.queue))
    }

    /// The queues that get a copy of the message.
    pub fn queues_for(&self, to: &Destination, message: &Message) -> Vec<QueueName> {
        let subscriptions = self.subscribed_to(to).into_iter();
        let wanting = subscriptions.filter(|one| one.selector.as_ref().is_none_or(|s| s.matches(message)));
        wanting.map(|subscription| subscription.queue.clone()).chain(QueueName::of(to)).collect()
    }

    pub fn feeds(&self, to: &Destination, queue: &QueueName) -> bool {
        QueueName::of(to).as_ref() == Some(queue) || self.subscribed_to(to).iter().any(|one| one.queue == *queue)
    }

    fn subscribed_to(&self, to: &Destination) -> Vec<&Subscription> {
        match to {
            Destination::Topic(name) => self.topics.matching(name),
            Destination::TemporaryTopic(name) => self.temporary_topics.get(name).into_iter().flatten().collect(),
            Destination::Queue(_) | Destination::TemporaryQueue(_) => Vec::new(),
        }
    }
}

pub struct SubscriptionRow {
    pub queue: String,
    pub topic: String,
    pub selector: Option<String>,
}

pub struct TopologyRows {
    pub generation: i64,
    pub policies: Vec<(String, Policy)>,
    pub subscriptions: Vec<SubscriptionRow>,
}
