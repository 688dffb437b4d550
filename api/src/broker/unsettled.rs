//! The deliveries that a client has yet to settle. Their bodies are not kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use baton_model::MessageId;
use baton_runtime::broker::{QueueName, Receipt, Settlement, Verdict};
use tokio::sync::OwnedSemaphorePermit;

/// No two subscriptions of one connection ever have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(pub u64);

impl SubscriptionId {
    /// Of no subscription.
    pub const NONE: Self = Self(0);
}

/// Names a delivery within its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub subscription: SubscriptionId,
    /// From 1, in the order of delivery.
    pub number: u64,
}

impl Tag {
    const FIRST: Self = Self { subscription: SubscriptionId::NONE, number: 0 };
    const LAST: Self = Self { subscription: SubscriptionId(u64::MAX), number: u64::MAX };
}

/// How a client names a delivery that it settles.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    Tag(Tag),
    Message(MessageId),
}

pub struct Delivery {
    pub tag: Tag,
    pub message: MessageId,
    pub queue: QueueName,
    pub receipt: Receipt,
    /// Settling it also settles the subscription's earlier deliveries.
    pub cumulative: bool,
    /// Its share of the subscription's credit.
    pub credit: Option<OwnedSemaphorePermit>,
}

impl Delivery {
    pub fn settlement(&self, verdict: Verdict) -> Settlement {
        Settlement { queue: self.queue.clone(), receipt: self.receipt, verdict, cause: None }
    }
}

#[derive(Default)]
pub struct Unsettled(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_tag: BTreeMap<Tag, Delivery>,
    by_message: BTreeSet<(MessageId, Tag)>,
}

impl Unsettled {
    pub fn add(&self, delivery: Delivery) {
        let mut entries = self.entries();
        entries.by_message.insert((delivery.message, delivery.tag));
        entries.by_tag.insert(delivery.tag, delivery);
    }

    /// Removes what a settlement covers.
    pub fn take(&self, reference: Reference, subscription: Option<SubscriptionId>) -> Vec<Delivery> {
        let mut entries = self.entries();
        let tag = match reference {
            Reference::Tag(tag) => Some(tag),
            Reference::Message(id) => (entries.by_message.range((id, Tag::FIRST)..=(id, Tag::LAST)))
                .map(|(_, tag)| *tag)
                .find(|tag| subscription.is_none_or(|wanted| tag.subscription == wanted)),
        };
        let Some(&Delivery { tag, cumulative, .. }) = tag.and_then(|tag| entries.by_tag.get(&tag)) else {
            return Vec::new();
        };
        entries.remove(if cumulative { Tag { number: 0, ..tag } } else { tag }, tag)
    }

    /// `first` and `last` are of one subscription.
    pub fn take_range(&self, first: Tag, last: Tag) -> Vec<Delivery> {
        if first <= last { self.entries().remove(first, last) } else { Vec::new() }
    }

    pub fn take_all(&self, subscription: SubscriptionId) -> Vec<Delivery> {
        self.entries().remove(Tag { subscription, ..Tag::FIRST }, Tag { subscription, ..Tag::LAST })
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entries {
    fn remove(&mut self, first: Tag, last: Tag) -> Vec<Delivery> {
        let removed: Vec<_> = self.by_tag.extract_if(first..=last, |_, _| true).map(|(_, one)| one).collect();
        for delivery in &removed {
            self.by_message.remove(&(delivery.message, delivery.tag));
        }
        removed
    }
}
