//! The changes that one transaction makes to the exact counts of instances and messages.

use std::{collections::HashMap, sync::Arc};

use baton_interpreter::Status;

use crate::{location::WaitLocation, queue::QueueName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum CounterKind {
    Process,
    /// Instances that wait at too many activities for their location to name, counted once more at each.
    Branch,
    Queue,
    Topic,
}

/// Where a message that has entered a queue is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum MessageState {
    Waiting,
    Leased,
    Consumed,
    DeadLettered,
    Removed,
}

/// The counter of all that entered a queue, or was published to a topic.
pub const IN: &str = "in";

/// Sent to a temporary destination that had gone, or published to a topic that nobody wanted it from.
pub const DISCARDED: &str = "discarded";

/// Temporary destinations come and go, so they are counted together, under a name that nothing else can have.
pub const TEMPORARY: &str = "*";

#[derive(PartialEq, Eq, Hash)]
pub struct CounterKey {
    pub kind: CounterKind,
    pub name: Arc<str>,
    pub version: u32,
    pub counter: &'static str,
    pub location: String,
}

#[derive(Default)]
pub struct CounterDeltas(HashMap<CounterKey, i64>);

impl CounterDeltas {
    /// Counts an instance in, with an `amount` of 1, or out, with -1.
    pub fn instance(&mut self, process: &Arc<str>, version: u32, status: Status, location: &WaitLocation, amount: i64) {
        let branches =
            location.unnamed().iter().map(|node| (CounterKind::Branch, WaitLocation::Waiting(vec![*node]).to_string()));
        for (kind, location) in branches.chain([(CounterKind::Process, location.to_string())]) {
            let counter = CounterKey { kind, name: process.clone(), version, counter: status.as_str(), location };
            *self.0.entry(counter).or_default() += amount;
        }
    }

    pub fn entered(&mut self, queue: &QueueName) {
        self.queue(queue, IN, 1);
        self.queue(queue, MessageState::Waiting.into(), 1);
    }

    /// The only other way to change a queue's counts, which is why they always add up.
    pub fn moved(&mut self, queue: &QueueName, from: MessageState, to: MessageState, count: usize) {
        self.queue(queue, from.into(), -(count as i64));
        self.queue(queue, to.into(), count as i64);
    }

    pub fn discarded(&mut self, count: usize) {
        self.add(CounterKind::Queue, TEMPORARY.into(), DISCARDED, count as i64);
    }

    pub fn published(&mut self, topic: &Arc<str>, copies: usize) {
        self.add(CounterKind::Topic, topic.clone(), IN, 1);
        self.add(CounterKind::Topic, topic.clone(), DISCARDED, i64::from(copies == 0));
    }

    /// The counters that it changes.
    pub fn changed(&self) -> impl Iterator<Item = (&CounterKey, i64)> {
        self.0.iter().map(|(counter, amount)| (counter, *amount)).filter(|(_, amount)| *amount != 0)
    }

    pub fn absorb(&mut self, other: Self) {
        for (counter, amount) in other.0 {
            *self.0.entry(counter).or_default() += amount;
        }
    }

    fn queue(&mut self, queue: &QueueName, counter: &'static str, amount: i64) {
        let name = if queue.is_temporary() { TEMPORARY.into() } else { queue.stored().clone() };
        self.add(CounterKind::Queue, name, counter, amount);
    }

    fn add(&mut self, kind: CounterKind, name: Arc<str>, counter: &'static str, amount: i64) {
        *self.0.entry(CounterKey { kind, name, version: 0, counter, location: String::new() }).or_default() += amount;
    }
}
