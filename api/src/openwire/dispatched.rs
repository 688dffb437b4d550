//! The messages that a consumer has been sent and has not settled, in the order in which they were written.
//!
//! A client acknowledges a run of messages by its first, its last and their count. After a failover it may name
//! messages that came over its last socket, and they may have come again in another order. So a run is believed only if
//! it is as long here as the client says: a message that the program has not seen is never consumed.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use baton_model::Destination;
use baton_openwire_codec::{MessageId, command::MessageAck};

use crate::broker::{SubscriptionId, Tag};

/// The broker's number for a delivery, which the client repeats. It grows with time, also from one socket to the next.
pub type Number = i64;

pub struct Delivery {
    pub number: Number,
    pub tag: Tag,
    /// Stands for the message's id.
    pub identity: u64,
    /// Keeps the client from being told that it is gone.
    pub _reply_to: Option<Arc<Destination>>,
}

pub fn identity(id: &MessageId) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&id.producer, id.sequence).hash(&mut hasher);
    hasher.finish()
}

/// What an acknowledgement covers.
pub struct Covered {
    pub deliveries: Vec<Delivery>,
    /// They are all that the client means.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Dispatched {
    open: BTreeMap<Number, Delivery>,
    /// Of the first that was ever added.
    first: Option<Number>,
    /// The program has been given all up to this one.
    seen: Number,
    /// How many of the open ones come after that, and so wait in the client.
    prefetched: usize,
}

impl Dispatched {
    pub fn prefetched(&self) -> usize {
        self.prefetched
    }

    /// A new delivery, or one that a transaction gives back.
    pub fn add(&mut self, delivery: Delivery) {
        self.first.get_or_insert(delivery.number);
        self.prefetched += usize::from(delivery.number > self.seen);
        self.open.insert(delivery.number, delivery);
    }

    pub fn find(&self, id: &MessageId) -> Option<Number> {
        let (number, identity) = (id.broker_sequence, identity(id));
        match self.open.get(&number) {
            Some(delivery) if delivery.identity == identity => Some(number),
            // It has been settled on this socket.
            None if self.first.is_some_and(|first| number >= first) && number <= self.seen => None,
            _ => self.open.values().find(|delivery| delivery.identity == identity).map(|delivery| delivery.number),
        }
    }

    /// Notes that the program has been given all up to `number`.
    pub fn see(&mut self, number: Number) {
        if number > self.seen {
            self.prefetched -= self.open.range(self.seen + 1..=number).count();
            self.seen = number;
        }
    }

    /// Removes what the acknowledgement is sure to cover.
    pub fn take(&mut self, ack: &MessageAck) -> Covered {
        let count = usize::try_from(ack.count).unwrap_or(0).max(1);
        let last = ack.last.as_ref().and_then(|id| self.find(id));
        let first = match &ack.first {
            _ if count == 1 => last,
            Some(id) => self.find(id),
            None => last.and(self.open.keys().next().copied()),
        };
        let run = first.zip(last).filter(|(first, last)| first <= last);
        let run = run.map(|(first, last)| {
            Vec::from_iter(self.open.range(first..=last).map(|(number, _)| *number).take(count + 1))
        });
        let named = || [first.filter(|_| ack.first.is_some()), last].into_iter().flatten().collect();
        let numbers = run.filter(|run| run.len() <= count).unwrap_or_else(named);
        let deliveries = Vec::from_iter(numbers.into_iter().filter_map(|number| self.remove(number)));
        Covered { is_whole: deliveries.len() == count, deliveries }
    }

    pub fn remove(&mut self, number: Number) -> Option<Delivery> {
        let delivery = self.open.remove(&number)?;
        self.prefetched -= usize::from(number > self.seen);
        Some(delivery)
    }

    /// For a browser, which never settles.
    pub fn forget_seen(&mut self) {
        self.open.extract_if(..=self.seen, |_, _| true).for_each(drop);
    }

    /// The last of a subscription's open deliveries that the program has been given, or else the tag before all.
    pub fn last_seen(&self, subscription: SubscriptionId) -> Tag {
        let mut seen = self.open.range(..=self.seen).rev().map(|(_, delivery)| delivery.tag);
        seen.find(|tag| tag.subscription == subscription).unwrap_or(Tag { subscription, number: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The producer's message `sequence`, as it was numbered on an earlier socket.
    fn id(sequence: i64) -> MessageId {
        MessageId { sequence, broker_sequence: sequence, ..MessageId::default() }
    }

    fn dispatched(sequences: &[i64]) -> Dispatched {
        let mut dispatched = Dispatched::default();
        for (number, sequence) in (100..).zip(sequences) {
            let tag = Tag { subscription: SubscriptionId(1), number: *sequence as u64 };
            dispatched.add(Delivery { number, tag, identity: identity(&id(*sequence)), _reply_to: None });
        }
        dispatched
    }

    fn acknowledged(sequences: &[i64], first: i64, last: i64, count: i32) -> (Vec<u64>, bool) {
        let ack = MessageAck { first: Some(id(first)), last: Some(id(last)), count, ..MessageAck::default() };
        let covered = dispatched(sequences).take(&ack);
        (covered.deliveries.iter().map(|delivery| delivery.tag.number).collect(), covered.is_whole)
    }

    #[test]
    fn a_run_from_an_earlier_socket_covers_the_same_messages() {
        assert_eq!(acknowledged(&[9, 1, 2, 3, 4], 1, 3, 3), (vec![1, 2, 3], true));
    }

    #[test]
    fn a_message_that_has_come_between_is_not_consumed() {
        assert_eq!(acknowledged(&[1, 9, 2, 3], 1, 3, 3), (vec![1, 3], false));
        assert_eq!(acknowledged(&[3, 9, 1, 2], 1, 3, 3), (vec![1, 3], false));
        assert_eq!(acknowledged(&[9, 2, 3], 1, 3, 3), (vec![3], false));
    }

    #[test]
    fn only_what_the_program_has_not_been_given_counts_as_prefetched() {
        let mut dispatched = dispatched(&[1, 2, 3, 4, 5]);
        dispatched.see(101);
        dispatched.remove(100);
        dispatched.remove(104);
        assert_eq!(dispatched.prefetched(), 2);
        assert_eq!(dispatched.last_seen(SubscriptionId(1)).number, 2);
    }
}
