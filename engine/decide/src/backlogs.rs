//! What a turn knows of the input that has not been routed yet. Only a race needs that, so it is read once a decision
//! has found itself lacking it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use baton_core::{envelope::Backlog, key::KeyId};
use baton_model::Timestamp;

use crate::catalog::Catalog;

/// A decision assumes that nothing in each of these arrived before that time.
pub type WantedBacklogs = BTreeMap<Backlog, Timestamp>;

#[derive(Default)]
pub struct KnownBacklogs {
    /// The numbers of the queued messages that are this turn's own inputs.
    pub in_hand: Vec<i64>,
    /// Nothing in the backlog arrived before then. `None` if it is empty.
    pub oldest: HashMap<Backlog, Option<Timestamp>>,
    pub surveys: HashMap<Arc<str>, Arc<Survey>>,
}

/// The queues that have kept an alarm waiting for a while, each with the keys for whose messages one is known to wait,
/// and the time before which those arrived. Instances that listen without a key all share one.
#[derive(Default)]
pub struct SlowQueues(pub BTreeMap<Arc<str>, BTreeMap<KeyId, Timestamp>>);

/// The keys of the messages in a queue.
pub struct Survey {
    /// Of the catalog that gave the keys.
    pub generation: Option<i64>,
    /// It has every message that had arrived by then.
    pub as_of: Timestamp,
    /// A key's lock number, with the arrival and the number of a message that has the key. Sorted.
    pub keys: Vec<(i64, Timestamp, i64)>,
}

impl Survey {
    pub fn covers(&self, before: Timestamp, catalog: &Catalog) -> bool {
        before <= self.as_of && self.generation == catalog.generation
    }

    /// The numbers of the messages with this key that arrived before that time.
    pub fn messages(&self, key: KeyId, before: Timestamp) -> impl Iterator<Item = i64> {
        let key = key.lock_number();
        let first = self.keys.partition_point(|(found, ..)| *found < key);
        self.keys[first..].iter().take_while(move |(found, at, _)| *found == key && *at < before).map(|(.., seq)| *seq)
    }
}
