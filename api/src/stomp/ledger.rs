//! The deliveries that a client has yet to acknowledge. Their bodies are not kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
};

use baton_model::MessageId;
use baton_runtime::broker::{QueueName, Receipt, Settlement, Verdict};
use tokio::sync::OwnedSemaphorePermit;

use super::refusal::{Refusal, Result};

/// Names a delivery within its connection. It is the `ack` header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub subscription: u64,
    pub number: u64,
}

impl Tag {
    const FIRST: Self = Self { subscription: 0, number: 0 };
    const LAST: Self = Self { subscription: u64::MAX, number: u64::MAX };
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.subscription, self.number)
    }
}

/// How an ACK or NACK names a delivery. Clients mix up the versions' ways, so either is taken in any.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    Tag(Tag),
    Message(MessageId),
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let tag = |(subscription, number): (&str, &str)| {
            Some(Self::Tag(Tag { subscription: subscription.parse().ok()?, number: number.parse().ok()? }))
        };
        let reference = text.split_once('.').and_then(tag).or_else(|| text.parse().ok().map(Self::Message));
        reference.ok_or_else(|| Refusal::expected("the `ack` or `message-id` header of a MESSAGE", text))
    }
}

pub struct Delivery {
    pub tag: Tag,
    pub message: MessageId,
    pub queue: QueueName,
    pub receipt: Receipt,
    /// Settling it also settles the subscription's earlier deliveries.
    pub cumulative: bool,
    /// Its place in the subscription's prefetch.
    pub credit: Option<OwnedSemaphorePermit>,
}

impl Delivery {
    pub fn settlement(&self, verdict: Verdict) -> Settlement {
        Settlement { queue: self.queue.clone(), receipt: self.receipt, verdict }
    }
}

#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_tag: BTreeMap<Tag, Delivery>,
    by_message: BTreeSet<(MessageId, Tag)>,
}

impl Ledger {
    pub fn add(&self, deliveries: Vec<Delivery>) {
        let mut entries = self.entries();
        for delivery in deliveries {
            entries.by_message.insert((delivery.message, delivery.tag));
            entries.by_tag.insert(delivery.tag, delivery);
        }
    }

    /// Removes what an ACK or NACK covers. Several subscriptions may have had the message, so it may say which.
    pub fn take(&self, reference: Reference, subscription: Option<u64>) -> Vec<Delivery> {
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

    pub fn take_all(&self, subscription: u64) -> Vec<Delivery> {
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
